//! Each way of mistreating the app.

mod checkpoints;
mod full_disk;
mod kills;
mod overload;
mod slow_bodies;
mod syncs;

use std::process::ExitStatus;

use harness::{MEMORY_CAP_MIB, Server};

use crate::Options;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Job {
    /// `kill -9` under a mixed load, again and again on one state folder.
    Kills,
    /// A disk that fills, and then has room again.
    FullDisk,
    /// No 2xx leaves before its sync, by the system calls.
    Syncs,
    /// Checkpoints against commits.
    Checkpoints,
    /// Ten times the load that it can serve.
    Overload,
    /// Many uploads that trickle or stall.
    SlowBodies,
}

pub enum Outcome {
    Passed,
    /// What it needs.
    Skipped(&'static str),
    /// A copy of this program ran it, and has printed the outcome.
    ToldByChild(ExitStatus),
}

impl Job {
    pub fn run(self, options: &Options) -> anyhow::Result<Outcome> {
        match self {
            Self::Kills => kills::run(options),
            Self::FullDisk => full_disk::run(options),
            Self::Syncs => syncs::run(options),
            Self::Checkpoints => checkpoints::run(options),
            Self::Overload => overload::run(options),
            Self::SlowBodies => slow_bodies::run(options),
        }
    }
}

fn check_memory(server: &Server) -> anyhow::Result<()> {
    match server.check_memory()? {
        Some(peak_mib) => println!("  the host's memory peaked at {peak_mib} MiB, under a cap of {MEMORY_CAP_MIB}"),
        None => println!("SKIPPED: the cap on memory, which is measured on Linux only."),
    }
    Ok(())
}
