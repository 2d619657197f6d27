//! Keys, settings and the log.

use std::{fs, os::unix::fs::PermissionsExt};

use harness::{ADMIN_KEY, API_KEY};
use sandbox::purchase;
use serde_json::{Value, json};

use crate::world::{World, expect, refused};

#[test]
fn each_documented_route_asks_for_the_key_that_it_documents() {
    let world = World::bare(&[("public_key", "public")]);
    let anyone = world.server.anyone();
    let served = anyone.get("/openapi.json").unwrap();
    assert!(served.text == fs::read_to_string(harness::project_dir().join("openapi.json")).unwrap());
    for (path, operations) in served.json["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let (method, path) = (method.to_uppercase(), path.replace('{', &"x".repeat(32)).replace('}', ""));
            let callers = [&anyone, &anyone.bearer("wrong"), &anyone.bearer("public"), &world.app, &world.admin];
            let statuses = callers.map(|caller| caller.send(&method, &path, ()).unwrap().status);
            let denials = statuses.map(|status| if [401, 403].contains(&status) { status } else { 0 });
            let operators_only = path.starts_with("/v1/admin") || path == "/v1/drain" || path == "/metrics";
            let for_devices =
                path.starts_with("/v1/receipts") || (method == "GET" && path.starts_with("/v1/customers"));
            let (expected, schemes) = match &*path {
                "/console/" | "/healthz" | "/openapi.json" | "/v1/apple/notifications" => ([0; 5], 0),
                _ if path.starts_with("/v1/participants") => ([401; 5], 1),
                _ if operators_only => ([401, 401, 403, 403, 0], 1),
                _ if for_devices => ([401, 401, 0, 0, 0], 3),
                _ => ([401, 401, 403, 0, 0], 2),
            };
            assert_eq!(
                (denials, operation["security"].as_array().unwrap().len()),
                (expected, schemes),
                "{method} {path}"
            );
        }
    }
}

#[test]
fn several_keys_work_during_a_rotation() {
    let world = World::bare(&[("api_key", "old, new")]);
    for (key, status) in [("old", 200), ("new", 200), ("old, new", 401), ("", 401)] {
        expect(world.server.anyone().bearer(key).get("/v1/events"), status);
    }
}

#[test]
fn keys_that_are_not_set_are_made_once_and_kept_private() {
    let mut world = World::bare(&[("api_key", ""), ("admin_key", "")]);
    let file = world.server.state_dir().join("admin_key");
    let key = fs::read_to_string(&file).unwrap();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    world.restart();
    expect(world.server.anyone().bearer(key.trim()).get("/v1/admin/dead-letters"), 200);
    assert!(world.server.log().contains(file.to_str().unwrap()) && !world.server.log().contains(key.trim()));
}

#[test]
fn a_missing_or_malformed_setting_is_named() {
    let mut world = World::new();
    let (sound, transaction) = (world.server.settings.clone(), purchase::subscription("pro"));
    world.server.settings.remove("bundle_id");
    world.restart();
    assert!(refused(world.try_submit("c", &transaction), 503, "setting_missing").contains("bundle_id"));
    assert!(expect(world.app.get("/healthz"), 200)["apple"].as_str().unwrap().contains("bundle_id"));
    world.sign_up("c");

    for name in ["app_apple_id", "apple_root", "restore_policy", "credits_since", "retry_base_ms", "apple_receipt_url"]
    {
        world.server.settings = sound.clone();
        world.server.settings.insert(name.into(), "nonsense".into());
        world.restart();
        assert!(refused(world.app.get("/healthz"), 503, "setting_malformed").contains(name));
    }
}

#[test]
fn each_request_logs_one_json_line_with_no_secret_and_no_customer() {
    let world = World::new();
    world.submit("private-name", &purchase::subscription("pro"));
    world.submit_legacy("private-name", &[purchase::subscription("pro")]);
    world.customer("private-name");
    refused(world.app.post("/v1/receipts", &json!({"private-name": 1})), 400, "malformed_request");
    let logged = || Some(world.server.log()).filter(|log| log.contains("malformed_request"));
    let log = harness::eventually("the last line", logged).unwrap();
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let statuses: Vec<_> =
        lines.filter(|line| line["route"] == "/v1/receipts").map(|line| line["status"].clone()).collect();
    assert_eq!(statuses, [200, 200, 400]);
    for secret in [API_KEY, ADMIN_KEY, sandbox::SHARED_SECRET, "private-name", "eyJ"] {
        assert!(!log.contains(secret), "{secret} is in the log");
    }
}
