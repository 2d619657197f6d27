//! The systems we are measured against. Their scripts are kept outside the project, in `../shared/peers`.

pub mod apple;
pub mod empty;
mod npm;
pub mod postgres;
pub mod restate;

use std::{fmt, path::PathBuf, process::Command};

use anyhow::Context;

use crate::{Options, report};

/// Something that a peer needs is not on this machine. Unlike any other error, it skips the peer and the run goes on.
#[derive(Debug)]
pub struct Absent(String);

impl fmt::Display for Absent {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::error::Error for Absent {}

/// `None` if the peer is skipped.
pub fn measure<T>(options: &Options, name: &str, run: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    if options.no_peers {
        return Ok(None);
    }
    match run() {
        Err(absent) if absent.is::<Absent>() => {
            report::note(format!("skipped {name}: {absent}"));
            Ok(None)
        }
        outcome => outcome.map(Some).with_context(|| format!("measuring {name}")),
    }
}

pub fn script(name: &str) -> Result<PathBuf, Absent> {
    let path = format!("../shared/peers/{name}");
    harness::project_dir().join(&path).canonicalize().map_err(|_| Absent(format!("{path} is missing")))
}

pub fn program(name: &str) -> Result<(), Absent> {
    Command::new(name).arg("--version").output().map(drop).map_err(|_| Absent(format!("{name} is not installed")))
}
