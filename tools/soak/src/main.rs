//! Kills, starves and overloads the built app, and proves that each request took effect once.
//!
//! Each job starts a fresh app on SQLite. It prints what it sees, and then whether it passed.

mod jobs;
mod load;
mod proof;
mod stage;
mod trace;

use std::{process::ExitCode, time::Instant};

use clap::{Parser, ValueEnum};

use crate::jobs::{Job, Outcome};

/// Kills, starves and overloads the built app, and proves that each request took effect once.
#[derive(Parser)]
struct Options {
    /// All of them, if none is named.
    jobs: Vec<Job>,
    /// By default 200, or 5 with --quick.
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=2_000))]
    kills: Option<u16>,
    /// Chooses the requests, and the moments of the kills. The system's own timing still varies.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The same checks on a small load.
    #[arg(long)]
    quick: bool,
    /// For the copy of this program that `full-disk` starts in a mount namespace.
    #[arg(long, hide = true)]
    may_mount: bool,
}

impl Options {
    fn size<T>(&self, quick: T, full: T) -> T {
        if self.quick { quick } else { full }
    }
}

fn main() -> ExitCode {
    let options = Options::parse();
    let mut code = ExitCode::SUCCESS;
    for job in if options.jobs.is_empty() { Job::value_variants() } else { &options.jobs } {
        let (name, began) = (job.to_possible_value().expect("no job is hidden"), Instant::now());
        let name = name.get_name();
        match job.run(&options) {
            Ok(Outcome::Passed) => println!("{name}: passed in {:.0?}", began.elapsed()),
            Ok(Outcome::Skipped(need)) => println!("SKIPPED: {name}, which needs {need}."),
            Ok(Outcome::ToldByChild(status)) if status.success() => {}
            Ok(Outcome::ToldByChild(_)) => code = ExitCode::FAILURE,
            Err(cause) => {
                println!("{name}: FAILED with --seed {}: {cause:#}", options.seed);
                code = ExitCode::FAILURE;
            }
        }
    }
    code
}
