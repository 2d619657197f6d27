//! A backup is a tar file of SQLite databases, whichever kind the deployment uses.

use std::{
    fs::File,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, ensure};
use rusqlite::OpenFlags;
use sha2::{Digest, Sha256};

use super::{Deployment, MAIN_FILE, MOVED_FILE, Store, connection::Place, copy::copy};

/// In the form that `sha256sum --check` reads.
pub const SUMS_FILE: &str = "SHA256SUMS";

#[derive(clap::Args)]
pub struct Backup {
    /// The file to make.
    file: PathBuf,
    #[command(flatten)]
    deployment: Deployment,
}

impl Backup {
    pub fn run(self) -> anyhow::Result<()> {
        self.deployment.check()?;
        let file = path::absolute(&self.file)?;
        ensure!(!file.exists(), "{} is there already; choose another name", file.display());
        let folder = file.parent().context("the backup needs a file's name")?;
        let scratch = tempfile::tempdir_in(folder).with_context(|| format!("cannot write in {}", folder.display()))?;
        let (mut archive, mut sums) = (tar::Builder::new(tempfile::NamedTempFile::new_in(folder)?), String::new());
        for store in self.deployment.stores() {
            let taken = scratch.path().join(store.file);
            match self.take(&store, &taken) {
                // The books are worth more than the proof of them, which a restored app makes afresh.
                Err(cause) if store.file != MAIN_FILE => {
                    eprintln!("Warning: this backup has no audit ledger: {cause:#}");
                    let _ = std::fs::remove_file(&taken);
                    Place::file(&taken).migrate(store.migrations)?;
                }
                outcome => outcome?,
            }
            sums += &sum_line(&taken, store.file)?;
            archive.append_path_with_name(&taken, store.file)?;
        }
        std::fs::write(scratch.path().join(SUMS_FILE), sums)?;
        archive.append_path_with_name(scratch.path().join(SUMS_FILE), SUMS_FILE)?;
        let written = archive.into_inner()?;
        written.as_file().sync_all()?;
        written.persist_noclobber(&file)?;
        File::open(folder)?.sync_all()?;
        println!(
            "The backup is in {}. It holds the secrets of webhooks and participants, so keep it private.",
            file.display()
        );
        Ok(())
    }

    fn take(&self, store: &Store, taken: &Path) -> anyhow::Result<()> {
        if let Some(url) = store.url {
            return copy(&Place::Url(url.into()), &Place::file(taken), store.migrations);
        }
        let live = self.deployment.state_dir.join(store.file);
        let is_stale = store.file == MAIN_FILE && live.with_file_name(MOVED_FILE).exists();
        ensure!(!is_stale, "this deployment was moved to PostgreSQL; set SPIN_VARIABLE_DATABASE_URL");
        ensure!(live.exists(), "there is no {}; set STATE_DIR", live.display());
        snapshot(&live, taken).with_context(|| format!("cannot read {}", live.display()))
    }
}

/// One read transaction, so writers go on. Being read-only, the connection can never run a checkpoint.
fn snapshot(live: &Path, taken: &Path) -> anyhow::Result<()> {
    let database = rusqlite::Connection::open_with_flags(live, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    Ok(database.execute("VACUUM INTO ?1", [taken.to_string_lossy()]).map(drop)?)
}

pub fn sum_line(path: &Path, name: &str) -> anyhow::Result<String> {
    let mut hasher = digest_io::IoWrapper(Sha256::new());
    std::io::copy(&mut File::open(path).with_context(|| format!("it has no {name}"))?, &mut hasher)?;
    Ok(format!("{}  {name}\n", hasher.0.finalize().iter().map(|byte| format!("{byte:02x}")).collect::<String>()))
}
