//! Transfers in batches, each item under a random key of its own.

use crate::{
    Options,
    books::{Batches, Books, LARGEST_BATCH},
    peers::{self, postgres},
    report::Row,
};

/// One batch can be read and answered while the other is being written.
const CONNECTIONS: usize = 2;

pub fn run(options: &Options) -> anyhow::Result<Vec<Row>> {
    let (large, small) = (ours(options, LARGEST_BATCH, CONNECTIONS)?, ours(options, 100, postgres::CLIENTS)?);
    let peer = peers::measure(options, postgres::NAME, || postgres::transfers(options, false))?;
    Ok(vec![
        Row::rate("Transfers in batches of 5,000", large).against(postgres::NAME, peer).aiming_at(10.0),
        Row::rate("Transfers in batches of 100", small).against(postgres::NAME, peer),
    ])
}

/// On books of its own, since one run stores more transfers than it starts with.
fn ours(options: &Options, size: usize, connections: usize) -> anyhow::Result<f64> {
    let mut books = Books::open(options.stored_transfers())?;
    let batches = books.load(connections).measure(options, &mut Batches::new(&mut books, size))?;
    books.verify().map(|()| batches.per_second * size as f64)
}
