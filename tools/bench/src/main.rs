//! Measures the app beside its peers, in one run on one machine.
//!
//! Each job starts a fresh app, and stops it before its peer starts, so that neither takes cores from the other.
//! A figure is printed only if every answer was right and the effects were found afterwards.

mod books;
mod chart;
mod jobs;
mod load;
mod peers;
mod report;
mod responder;
mod shop;

use anyhow::Context;
use clap::{Parser, ValueEnum};

use crate::{jobs::Job, report::Row};

/// Measures Onceward beside its peers, in one run.
#[derive(Parser)]
struct Options {
    /// All of them, if none is named.
    jobs: Vec<Job>,
    /// How long each figure is measured, after a warm-up.
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=60))]
    seconds: u64,
    /// Each figure is the median of this many.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=9))]
    rounds: u8,
    /// Make the survey on PostgreSQL.
    #[arg(long)]
    postgres: bool,
    /// Draw the ratios in this SVG file.
    #[arg(long)]
    chart: Option<std::path::PathBuf>,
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
    let mut measured = Vec::new();
    for round in 1..=options.rounds {
        let jobs = if options.jobs.is_empty() { Job::value_variants() } else { &options.jobs };
        for job in jobs.iter().filter(|job| round == options.rounds || !job.runs_once()) {
            let name = format!("{job:?}").to_lowercase();
            println!("Round {round}: {name}");
            let rows = job.run(&options).with_context(|| format!("the {name} job failed"))?;
            medians(&rows).iter().for_each(|row| println!("  {}", row.line()));
            measured.extend(rows);
        }
    }
    let rows = medians(&measured);
    report::table(&options, &rows);
    Ok(options.chart.iter().try_for_each(|path| std::fs::write(path, chart::svg(&rows)))?)
}

/// One for each kind of work, in the order that they first came.
fn medians(rows: &[Row]) -> Vec<Row> {
    let mut seen = std::collections::BTreeSet::new();
    let firsts = rows.iter().filter(|row| seen.insert(&row.work));
    firsts.map(|first| Row::median(&rows.iter().filter(|row| row.work == first.work).collect::<Vec<_>>())).collect()
}

/// Beside the build, since the usual place for temporary files may be memory, where a sync means nothing.
fn scratch_folder() -> anyhow::Result<tempfile::TempDir> {
    Ok(tempfile::Builder::new().prefix("bench-").tempdir_in(harness::project_dir().join("target"))?)
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
