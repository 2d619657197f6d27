//! Which databases and key-value stores exist: `default` of each, and whatever the runtime config adds or redefines.
//!
//! A database is of the built-in kind, `type = "spin"`. A key-value store is in memory, or in Redis.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

const DEFAULT_LABEL: &str = "default";

pub struct Storage {
    pub databases: BTreeMap<String, Location>,
    /// Each with its URL, if it is in Redis.
    pub stores: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// A relative path starts at the working directory, as in Spin.
    File(PathBuf),
    /// Private to each `open`.
    Memory,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RuntimeConfig {
    sqlite_database: BTreeMap<String, Database>,
    key_value_store: BTreeMap<String, Store>,
    /// The runner logs to the terminal only.
    #[serde(rename = "log_dir")]
    _log_dir: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
enum Database {
    Spin { path: Option<PathBuf> },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
enum Store {
    // The braces make serde refuse a `path`, which the runner would not honour.
    Spin {},
    Redis { url: String },
}

impl Storage {
    pub fn new(config: RuntimeConfig, state_dir: &Path) -> Self {
        let mut databases =
            BTreeMap::from([(DEFAULT_LABEL.to_owned(), Location::File(state_dir.join("sqlite_db.db")))]);
        for (label, Database::Spin { path }) in config.sqlite_database {
            databases.insert(label, path.map_or(Location::Memory, Location::File));
        }
        let mut stores = BTreeMap::from([(DEFAULT_LABEL.to_owned(), None)]);
        for (label, store) in config.key_value_store {
            stores.insert(label, if let Store::Redis { url } = store { Some(url) } else { None });
        }
        Self { databases, stores }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn storage(config: &str) -> Option<Storage> {
        Some(Storage::new(toml::from_str(config).ok()?, Path::new("state")))
    }

    #[test]
    fn the_default_database_is_in_the_state_directory_unless_redefined() {
        let added = storage("sqlite_database.audit = { type = 'spin', path = 'audit.db' }").unwrap();
        assert_eq!(added.databases["default"], Location::File("state/sqlite_db.db".into()));
        assert_eq!(added.databases["audit"], Location::File("audit.db".into()));

        let redefined = storage("sqlite_database.default.type = 'spin'").unwrap();
        assert_eq!(redefined.databases["default"], Location::Memory);
    }

    #[test]
    fn what_is_not_implemented_is_refused() {
        assert!(storage("key_value_store.default.type = 'aws_dynamo'").is_none());
        assert!(storage("key_value_store.default = { type = 'spin', path = 'kv.db' }").is_none());
        assert!(storage("sqlite_database.default = { type = 'spin', allow_attach_file = true }").is_none());
    }
}
