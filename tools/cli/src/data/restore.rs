//! Checks a backup, starts a new epoch in it, and only then puts it in place.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use once::{
    Problem,
    ports::Storage,
    store::{Database, Mode},
};

use super::{
    Deployment, MAIN_FILE, MOVED_FILE,
    backup::{SUMS_FILE, sum_line},
    connection::Place,
    copy::{copy, has_data},
};

#[derive(clap::Args)]
pub struct Restore {
    /// Made by `onceward backup`.
    file: PathBuf,
    /// Replace the data that is there. SQLite files are set aside; PostgreSQL's rows are deleted.
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    deployment: Deployment,
}

impl Restore {
    pub fn run(self) -> anyhow::Result<()> {
        let (_lock, state_dir, stores) =
            (self.deployment.take_over()?, &self.deployment.state_dir, self.deployment.stores());
        // This also shows that each server can be reached, before either is changed.
        for store in &stores {
            let is_taken = match store.url {
                Some(url) => has_data(&Place::Url(url.into()), store.migrations)?,
                None => state_dir.join(store.file).exists(),
            };
            ensure!(
                self.replace || !is_taken,
                "there is data here already, and nothing was changed; give --replace to replace it"
            );
        }
        let scratch = tempfile::tempdir_in(state_dir)?;
        self.unpack(scratch.path()).with_context(|| format!("{} is not a whole backup", self.file.display()))?;
        let main = Place::file(&scratch.path().join(MAIN_FILE));
        let begun = Database::new(main.clone(), app::MIGRATIONS).transact(Mode::Write, &|_| {}, app::begin_epoch)?;
        let restored = begun.map_err(|stop| anyhow::anyhow!(Problem::from(stop).detail))?;

        let aside = state_dir.join(format!("replaced-{}", main.now().ms()));
        // The main database goes first: if that fails, its audit ledger is still its own.
        for store in stores.into_iter().rev() {
            let unpacked = scratch.path().join(store.file);
            Place::file(&unpacked).migrate(store.migrations)?;
            match store.url {
                Some(url) => copy(&Place::file(&unpacked), &Place::Url(url.into()), store.migrations)?,
                None => install(&unpacked, state_dir, store.file, &aside)?,
            }
        }
        println!(
            "Restored up to event {}. Undecided flows that now wait for an operator: {}.",
            restored.last_sequence, restored.flows_in_doubt
        );
        if aside.exists() {
            println!("What was there is in {}.", aside.display());
        }
        Ok(())
    }

    /// Only the files that we know are taken, and only as plain files.
    fn unpack(&self, folder: &Path) -> anyhow::Result<()> {
        let databases = self.deployment.stores().map(|store| store.file);
        for entry in tar::Archive::new(File::open(&self.file)?).entries()? {
            let mut entry = entry?;
            if let Some(name) =
                databases.iter().chain(&[SUMS_FILE]).find(|name| *entry.path_bytes() == *name.as_bytes())
            {
                std::io::copy(&mut entry, &mut File::create(folder.join(name))?)?;
            }
        }
        let sums =
            databases.iter().map(|name| sum_line(&folder.join(name), name)).collect::<anyhow::Result<String>>()?;
        ensure!(
            fs::read_to_string(folder.join(SUMS_FILE)).is_ok_and(|stated| stated == sums),
            "its checksums do not match"
        );
        Ok(())
    }
}

fn install(unpacked: &Path, state_dir: &Path, name: &str, aside: &Path) -> anyhow::Result<()> {
    // A log that stayed behind would be played into the new file.
    let olds = ["", "-wal", "-shm"].map(|ending| format!("{name}{ending}"));
    for old in olds
        .iter()
        .map(String::as_str)
        .chain((name == MAIN_FILE).then_some(MOVED_FILE))
        .filter(|old| state_dir.join(old).exists())
    {
        fs::create_dir_all(aside)?;
        fs::rename(state_dir.join(old), aside.join(old))?;
    }
    File::open(unpacked)?.sync_all()?;
    fs::rename(unpacked, state_dir.join(name))?;
    Ok(File::open(state_dir)?.sync_all()?)
}
