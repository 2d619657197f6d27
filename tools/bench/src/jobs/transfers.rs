//! Single transfers, each under a fresh key. The peers' own wrk script drives both sides.

use crate::{
    Options,
    books::{Books, HOT_ACCOUNT},
    load::CONNECTIONS,
    peers::{self, postgres, restate},
    report::{Row, Unit, megabytes, ms},
};

pub fn run(options: &Options) -> anyhow::Result<Vec<Row>> {
    let mut books = Books::open(options.stored_transfers())?;
    // So that the peak of memory is that of this load, and not of storing the history or of compiling.
    books.nodes[0].restart()?;
    let busy = books.singles(options, CONNECTIONS, None)?;
    let memory = books.peak_memory_bytes();
    let (alone, hot) = (books.singles(options, 1, None)?, books.singles(options, CONNECTIONS, Some(HOT_ACCOUNT))?);
    let crowd = books.singles(options, 256, None)?;
    books.verify()?;
    drop(books);

    let peer = peers::measure(options, restate::NAME, || restate::transfers(options))?;
    let function = peers::measure(options, postgres::NAME, || postgres::transfers(options, true))?;
    let restate = |row: Row, pick: fn(restate::Figures) -> f64| row.against(restate::NAME, peer.map(pick));
    let mut rows = vec![
        restate(Row::rate("Single transfers", busy.per_second), |it| it.busy.per_second).aiming_at(4.0),
        restate(Row::time("Single transfers, 99th percentile", busy.p99), |it| ms(it.busy.p99)).aiming_at(2.0),
        restate(Row::time("A transfer on one connection, median", alone.p50), |it| ms(it.alone.p50)).aiming_at(2.0),
        Row::rate("Single transfers from one account", hot.per_second).against(postgres::NAME, function).aiming_at(2.0),
        Row::rate("Single transfers at 256 connections", crowd.per_second)
            .against("Onceward at 64", Some(busy.per_second))
            .aiming_at(0.8),
    ];
    let memory = memory.map(|bytes| Row::new("Peak memory under single transfers", Unit::Megabytes, megabytes(bytes)));
    rows.extend(memory.map(|row| restate(row, |it| megabytes(it.peak_bytes)).aiming_at(2.0)));
    Ok(rows)
}
