//! Clients that keep the app busy, send each request until it is answered, and keep their own books.

mod caller;
mod errands;

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
    time::Duration,
};

use anyhow::ensure;
pub use caller::{Exchange, MARKER_END, MARKER_START};
use harness::{Client, at_once, eventually};

use crate::stage::Neighbours;
use caller::Caller;

#[derive(Clone, Copy)]
pub struct Load {
    pub seed: u64,
    pub clients: usize,
    pub batch_size: usize,
    /// Of each transfer in a batch.
    pub metadata_bytes: usize,
}

/// What the clients were told, and what must follow from it.
#[derive(Default)]
pub struct Record {
    pub exchanges: Vec<Exchange>,
    pub changes: BTreeMap<Pot, i64>,
    /// The path of each flow or receipt, and the status that it must reach.
    pub endings: Vec<(String, &'static str)>,
}

/// Somewhere that holds money or goods.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pot {
    Ledger(String),
    Card,
    MugsSold,
    NorthBank,
    SouthBank,
}

/// How the clients are faring, while they run.
#[derive(Default)]
pub struct Progress {
    pub answered: AtomicUsize,
    /// Requests that needed more than one try.
    pub retried: AtomicUsize,
    /// Those of them that had taken effect though no answer said so.
    pub landed_unheard: AtomicUsize,
    /// Replies with the code `storage_unavailable`.
    pub storage_failures: AtomicUsize,
    is_ending: AtomicBool,
    has_failed: AtomicBool,
}

impl Progress {
    /// Gives up at once if a client has failed.
    pub fn wait_for(&self, what: &str, mut is_so: impl FnMut() -> bool) -> anyhow::Result<()> {
        eventually(what, || (self.has_failed.load(Relaxed) || is_so()).then_some(()))?;
        ensure!(!self.has_failed.load(Relaxed), "a client failed");
        Ok(())
    }

    pub fn wait_for_answers(&self, more: usize) -> anyhow::Result<()> {
        let wanted = self.answered.load(Relaxed) + more;
        self.wait_for("answers", || self.answered.load(Relaxed) >= wanted)
    }

    pub fn is_ending(&self) -> bool {
        self.is_ending.load(Relaxed) || self.has_failed.load(Relaxed)
    }
}

impl Load {
    pub fn mixed(seed: u64) -> Self {
        Self { seed, clients: 24, batch_size: 10, metadata_bytes: 0 }
    }

    /// Runs the clients while `meanwhile` runs, and then until each has its last answer.
    pub fn run<T>(
        self,
        app: &Client,
        neighbours: &Neighbours,
        meanwhile: impl FnOnce(&Progress) -> anyhow::Result<T>,
    ) -> anyhow::Result<(Record, T)> {
        let progress = Progress::default();
        let client = |number| {
            let mut caller = Caller::new(app.clone(), number, self.seed, &progress);
            while !progress.is_ending() {
                if let Err(cause) = errands::run_one(&mut caller, &self, &neighbours.store) {
                    // Only the first failure is a cause. The others follow from it.
                    return if progress.has_failed.swap(true, Relaxed) { Ok(Record::default()) } else { Err(cause) };
                }
            }
            Ok(caller.record)
        };
        let (records, output) = thread::scope(|scope| {
            let clients = scope.spawn(|| at_once(self.clients, client));
            let output = meanwhile(&progress);
            progress.has_failed.fetch_or(output.is_err(), Relaxed);
            progress.is_ending.store(true, Relaxed);
            (clients.join().expect("no client panics"), output)
        });
        let mut whole = Record::default();
        for record in records {
            let Record { exchanges, changes, endings } = record?;
            whole.exchanges.extend(exchanges);
            whole.endings.extend(endings);
            changes.into_iter().for_each(|(pot, change)| whole.add(pot, change));
        }
        Ok((whole, output?))
    }
}

impl Record {
    fn add(&mut self, pot: Pot, change: i64) {
        *self.changes.entry(pot).or_default() += change;
    }
}

pub fn pause_ms(ms: u64) {
    thread::sleep(Duration::from_millis(ms));
}
