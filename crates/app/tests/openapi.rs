//! Holds `openapi.json` to the code, and both to `spin.toml`.

use std::{env, fs, path::PathBuf};

fn project_file(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..").join(name)
}

#[test]
fn the_checked_in_document_is_what_the_routes_describe() {
    let generated = format!("{:#}\n", app::openapi());
    if env::var_os("UPDATE_OPENAPI").is_some() {
        fs::write(project_file("openapi.json"), &generated).unwrap();
    }
    assert!(fs::read_to_string(project_file("openapi.json")).unwrap() == generated, "run `make openapi`");
}

#[test]
fn spin_sends_each_documented_path_to_the_component_that_serves_it() {
    let manifest: toml::Table = fs::read_to_string(project_file("spin.toml")).unwrap().parse().unwrap();
    let triggers = manifest["trigger"]["http"].as_array().unwrap();
    let triggers: Vec<_> =
        triggers.iter().map(|it| (it["route"].as_str().unwrap(), it["component"].as_str().unwrap())).collect();
    let covers = |route: &str, path: &str| match route.strip_suffix("...") {
        Some(prefix) => format!("{path}/").starts_with(prefix),
        None => route == path,
    };
    let (document, mut used) = (app::openapi(), Vec::new());
    for (component, routes) in app::COMPONENTS {
        for route in routes.iter().copied().flatten() {
            let trigger = triggers.iter().filter(|(it, _)| covers(it, route.path)).max_by_key(|(it, _)| it.len());
            assert_eq!(trigger.map(|(_, name)| name), Some(component), "{}", route.path);
            let operation = &document["paths"][route.path][route.method.as_str().to_lowercase()];
            assert!(
                operation["operationId"].is_string() || route.path.starts_with("/console"),
                "{} is not described",
                route.path
            );
            used.extend(trigger);
        }
    }
    let unused: Vec<_> = triggers.iter().filter(|trigger| !used.contains(trigger)).collect();
    assert!(unused.is_empty(), "spin.toml has routes that nothing serves: {unused:?}");
}
