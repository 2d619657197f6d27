//! The commands that read and replace a deployment's databases.

mod backup;
mod connection;
mod copy;
mod move_up;
mod restore;

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::Context;
pub use backup::Backup;
pub use move_up::{MOVED_FILE, MoveUp};
use once::store::Migration;
pub use restore::Restore;

use crate::manifest::AUDIT_FILE;

const MAIN_FILE: &str = "sqlite_db.db";
const LOCK_FILE: &str = "in-use.lock";

/// Where the data is, told as it is to `onceward up`.
#[derive(clap::Args)]
pub struct Deployment {
    #[arg(long, env = "STATE_DIR", default_value = ".onceward")]
    state_dir: PathBuf,
    #[arg(long, env = "SPIN_VARIABLE_DATABASE_URL", hide_env_values = true)]
    database_url: Option<String>,
    #[arg(long, env = "SPIN_VARIABLE_AUDIT_DATABASE_URL", hide_env_values = true)]
    audit_database_url: Option<String>,
}

struct Store<'a> {
    /// In the state folder, and in a backup.
    file: &'static str,
    /// If it is in PostgreSQL instead.
    url: Option<&'a str>,
    migrations: &'static [Migration],
}

impl Deployment {
    /// The audit ledger comes first, so that a copy of it is never ahead of the copy of the journal.
    fn stores(&self) -> [Store<'_>; 2] {
        let [audit, main] = [&self.audit_database_url, &self.database_url]
            .map(|url| url.as_deref().filter(|url| !url.trim().is_empty()));
        [
            Store { file: AUDIT_FILE, url: audit, migrations: app::AUDIT_MIGRATIONS },
            Store { file: MAIN_FILE, url: main, migrations: app::MIGRATIONS },
        ]
    }

    fn check(&self) -> anyhow::Result<()> {
        let [audit, main] = self.stores();
        anyhow::ensure!(main.url.is_none() || main.url != audit.url, "the audit ledger needs a database of its own");
        Ok(())
    }

    /// Keeps the app from running until the file is dropped.
    fn take_over(&self) -> anyhow::Result<File> {
        self.check()?;
        let lock = lock_file(&self.state_dir)?;
        lock.try_lock()
            .ok()
            .with_context(|| format!("Onceward is running on {}; stop it first", self.state_dir.display()))?;
        Ok(lock)
    }
}

/// Makes the state folder if need be.
pub fn lock_file(state_dir: &Path) -> anyhow::Result<File> {
    use std::os::unix::fs::DirBuilderExt;
    let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(state_dir);
    let open = made.and_then(|()| File::options().create(true).append(true).open(state_dir.join(LOCK_FILE)));
    open.with_context(|| format!("cannot use the state folder {}", state_dir.display()))
}
