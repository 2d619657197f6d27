//! From SQLite to PostgreSQL. It is the same deployment afterwards, so no new epoch begins.

use anyhow::{Context, ensure};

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
        let target = Place::Url(main.url.unwrap_or_default().into());
        let advice = "PostgreSQL has Onceward's data already, and nothing was changed; give --replace to replace it";
        ensure!(self.replace || !has_data(&target, main.migrations)?, advice);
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
