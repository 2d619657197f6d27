//! Gives the app its audit database.
//!
//! Spin refuses a manifest that names a database which no runtime config defines, and a runtime config cannot name the
//! state folder. So the project's two files, which plain `spin up` must accept, leave it out, and the ones that we run
//! are made from them at each start.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Context;
use toml::{Table, Value, toml};

pub const AUDIT_FILE: &str = "audit.db";

/// Returns the paths of the manifest and of the runtime config.
pub fn derive(project: &Path, runtime_config: Option<&Path>, state_dir: &Path) -> anyhow::Result<[PathBuf; 2]> {
    let mut manifest = read(&project.join("spin.toml"))?;
    let components =
        manifest.get_mut("component").and_then(Value::as_table_mut).context("spin.toml has no components")?;
    for component in components.iter_mut().filter_map(|(_, component)| component.as_table_mut()) {
        if let Some(Value::String(source)) = component.get_mut("source") {
            *source = project.join(&source).display().to_string();
        }
        let audits = component.get("variables").is_some_and(|variables| variables.get("audit_database_url").is_some());
        if let Some(Value::Array(labels)) = component.get_mut("sqlite_databases").filter(|_| audits) {
            labels.push("audit".into());
        }
    }
    let mut config = read(runtime_config.unwrap_or(&project.join("runtime-config.toml")))?;
    let (databases, path) =
        (config.entry("sqlite_database").or_insert(Table::new().into()), state_dir.join(AUDIT_FILE));
    let path = path.display().to_string();
    databases
        .as_table_mut()
        .context("`sqlite_database` must be a table")?
        .entry("audit")
        .or_insert(toml! { type = "spin" path = path }.into());
    Ok([write(state_dir, "spin.toml", &manifest)?, write(state_dir, "runtime-config.toml", &config)?])
}

fn read(path: &Path) -> anyhow::Result<Table> {
    let parse = || anyhow::Ok(fs::read_to_string(path)?.parse()?);
    parse().with_context(|| format!("cannot read {}", path.display()))
}

/// Private, since a runtime config may hold a password.
pub fn write(state_dir: &Path, name: &str, table: &Table) -> anyhow::Result<PathBuf> {
    let (path, text) = (state_dir.join(format!("generated-{name}")), format!("# Made by `onceward up`.\n{table}"));
    // On a full disk, the app must still start and serve reads.
    if fs::read_to_string(&path).ok().as_ref() != Some(&text) {
        let mut file = tempfile::NamedTempFile::new_in(state_dir)?;
        file.write_all(text.as_bytes())?;
        file.persist(&path)?;
    }
    Ok(path)
}
