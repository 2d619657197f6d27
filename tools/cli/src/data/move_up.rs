//! From SQLite to PostgreSQL. It is the same deployment afterwards, so no new epoch begins.

use anyhow::{Context, ensure};
use once::store::Mode;

use super::{
    Deployment,
    connection::Place,
    copy::{copy, has_data},
};

/// Keeps the app from being started on the SQLite file by mistake.
pub const MOVED_FILE: &str = "moved-to-postgres";

#[derive(clap::Args)]
pub struct MoveUp {
    /// Replace the data that PostgreSQL has.
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    deployment: Deployment,
}

impl MoveUp {
    pub fn run(self) -> anyhow::Result<()> {
        let ([audit, main], state_dir) = (self.deployment.stores(), &self.deployment.state_dir);
        main.url.context("give --database-url, or set SPIN_VARIABLE_DATABASE_URL")?;
        ensure!(state_dir.join(main.file).exists(), "there is no database in {}; set STATE_DIR", state_dir.display());
        let (_lock, marker) = (self.deployment.take_over()?, state_dir.join(MOVED_FILE));
        ensure!(
            !marker.exists(),
            "this deployment was moved already, and its SQLite copy is stale; use backup and restore"
        );
        let target = Place::Url(main.url.unwrap_or_default().into());
        let advice = "PostgreSQL has Onceward's data already, and nothing was changed; give --replace to replace it";
        ensure!(self.replace || !has_data(&target, main.migrations)?, advice);
        if let Some(url) = audit.url.filter(|_| !self.replace && state_dir.join(audit.file).exists()) {
            let advice = "PostgreSQL's audit ledger has entries that audit.db lacks, and nothing was changed; to keep it, \
                          take audit.db out of the state folder";
            ensure!(is_copy_of(&Place::Url(url.into()), &Place::file(&state_dir.join(audit.file)))?, advice);
        }
        // The main database goes last, so that after any failure the command can be run again.
        for store in [audit, main].into_iter().filter(|store| state_dir.join(store.file).exists()) {
            let (Some(url), file) = (store.url, Place::file(&state_dir.join(store.file))) else { continue };
            println!("Copying {}", store.file);
            file.migrate(store.migrations)?;
            copy(&file, &Place::Url(url.into()), store.migrations)?;
        }
        std::fs::write(&marker, "The data is in PostgreSQL now. Delete this file to serve the old SQLite copy.\n")?;
        println!("Every row was copied and read back. Start Onceward with `database_url` set.");
        Ok(())
    }
}

/// Whether an audit ledger is empty, or ends in a block of the other's. An earlier try may have copied it.
fn is_copy_of(ledger: &Place, other: &Place) -> anyhow::Result<bool> {
    let sql = ledger.begin(Mode::Read)?;
    if !sql.dialect().has_table(&*sql, "blocks")? {
        return Ok(true);
    }
    let Some(last) = sql.execute("SELECT last, hash FROM blocks ORDER BY last DESC LIMIT 1", vec![])?.pop() else {
        return Ok(true);
    };
    Ok(!other.begin(Mode::Read)?.execute("SELECT last FROM blocks WHERE last = ?1 AND hash = ?2", last)?.is_empty())
}
