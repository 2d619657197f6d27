//! Starts the built app as `make up` does, and calls it over HTTP.

mod clickhouse;
mod client;
mod cluster;
mod daemon;
mod postgres;
mod redis;
mod server;
mod wire;

use std::{
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

pub use clickhouse::ClickHouse;
pub use client::{Answer, Client};
pub use cluster::Cluster;
pub use daemon::Daemon;
pub use postgres::Postgres;
pub use redis::Redis;
pub use server::{ADMIN_KEY, API_KEY, MEMORY_CAP_MIB, Server, free_address};
pub use wire::{Framing, Wire, connect};

/// Far longer than anything should take. It only keeps a broken run from hanging.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn project_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is two folders down").into()
}

/// Asks until there is an answer.
pub fn eventually<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> anyhow::Result<T> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        if let Some(answer) = ask() {
            return Ok(answer);
        }
        thread::sleep(Duration::from_millis(20));
    }
    anyhow::bail!("gave up waiting for {what}")
}

/// Runs `work` for each number below `count`, on that many threads that start together.
pub fn at_once<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (start, work) = (&std::sync::Barrier::new(count), &work);
    thread::scope(|scope| {
        let spawn = |index| {
            scope.spawn(move || {
                start.wait();
                work(index)
            })
        };
        let threads: Vec<_> = (0..count).map(spawn).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
