//! A rebuild from a snapshot at its worst, which is just before the next is due, against a replay of everything.

use std::time::Instant;

use anyhow::{Context, ensure};
use serde_json::json;

use crate::{
    Options,
    books::{Books, LARGEST_BATCH},
    report::{Row, Unit, megabytes, ms},
};

const TRANSFERS: usize = 1_000_000;
/// The audit ledger takes one every 25,000 events.
const SINCE_SNAPSHOT: usize = 25_000 - 100;

pub fn run(options: &Options) -> anyhow::Result<Vec<Row>> {
    let mut books = Books::open(TRANSFERS / 10)?;
    let small = peak_of_checking(&mut books)?;
    books.store((TRANSFERS - TRANSFERS / 10 - SINCE_SNAPSHOT) / LARGEST_BATCH, LARGEST_BATCH)?;
    let large = peak_of_checking(&mut books)?;
    books.audit("snapshots", &json!({}))?;
    books.store(SINCE_SNAPSHOT / 100, 100)?;
    let mut rows = Vec::new();
    for _ in 0..options.rounds {
        let timed = |what, body| {
            let began = Instant::now();
            books.audit(what, &body).map(|report| (began.elapsed(), report["checked"].as_u64().unwrap_or(0) as usize))
        };
        let ((full, _), (quick, replayed)) = (timed("rebuild", json!({"full": true}))?, timed("rebuild", json!({}))?);
        ensure!(replayed >= SINCE_SNAPSHOT, "the rebuild replayed only {replayed} events");
        rows.push(
            Row::time("Rebuilding 1,000,000 transfers from a snapshot", quick)
                .against("A full replay", Some(ms(full)))
                .aiming_at(10.0),
        );
    }
    rows.push(
        Row::time("Verifying 1,000,000 transfers", large.0).against("Ten times 100,000", Some(10.0 * ms(small.0))),
    );
    rows.push(
        Row::new("Peak memory, verifying and rebuilding 1,000,000", Unit::Megabytes, large.1)
            .against("The same for 100,000", Some(small.1)),
    );
    Ok(rows)
}

/// The time of a verification, and the most memory of a fresh process that makes it and a rebuild.
fn peak_of_checking(books: &mut Books) -> anyhow::Result<(std::time::Duration, f64)> {
    books.await_audit()?;
    books.nodes[0].restart()?;
    let began = Instant::now();
    books.audit("verify", &json!({}))?;
    let time = began.elapsed();
    books.audit("rebuild", &json!({}))?;
    Ok((time, megabytes(books.peak_memory_bytes().context("memory is measured on Linux only")?)))
}
