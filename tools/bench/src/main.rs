//! Measures the app beside its peers, in one run on one machine.
//!
//! Each job starts a fresh app, and stops it before its peer starts, so that neither takes cores from the other.
//! A figure is printed only if every answer was right and the effects were found afterwards.

mod books;
mod jobs;
mod load;
mod peers;
mod report;
mod shop;

use anyhow::Context;
use clap::{Parser, ValueEnum};

use crate::jobs::Job;

/// Measures Onceward beside its peers, in one run.
#[derive(Parser)]
struct Options {
    /// All of them, if none is named.
    jobs: Vec<Job>,
    /// How long each figure is measured, after a warm-up.
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=60))]
    seconds: u64,
    /// Measure Onceward alone.
    #[arg(long)]
    no_peers: bool,
    /// Store this many times the usual data first. Peers always start empty, which is their best case.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(0..=100))]
    scale: u16,
}

impl Options {
    fn warm_up_seconds(&self) -> u64 {
        self.seconds.div_ceil(3).min(5)
    }

    fn stored_transfers(&self) -> usize {
        100_000 * usize::from(self.scale)
    }

    fn stored_subscribers(&self) -> usize {
        2_000 * usize::from(self.scale)
    }
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    report::header(&options);
    for job in if options.jobs.is_empty() { Job::value_variants() } else { &options.jobs } {
        job.run(&options).with_context(|| format!("the {} job failed", format!("{job:?}").to_lowercase()))?;
    }
    Ok(())
}

/// Beside the build, since the usual place for temporary files may be memory, where a sync means nothing.
fn scratch_folder() -> anyhow::Result<tempfile::TempDir> {
    Ok(tempfile::Builder::new().prefix("bench-").tempdir_in(harness::project_dir().join("target"))?)
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
