//! Transfers in batches, each item under a random key of its own.

use crate::{
    Options,
    books::{Batches, Books, LARGEST_BATCH},
    peers::{self, postgres},
    report::{self, Figure},
};

/// One batch can be read and answered while the other is being written.
const CONNECTIONS: usize = 2;

pub fn run(options: &Options) -> anyhow::Result<()> {
    let (large, small) = (ours(options, LARGEST_BATCH)?, ours(options, 100)?);
    let peer = peers::measure(options, postgres::NAME, || postgres::transfers(options))?;
    let peer = peer.map(|per_second| (postgres::NAME, per_second));
    report::rate("Transfers in batches of 5,000", large, peer);
    report::rate("Transfers in batches of 100", small, peer);
    Ok(())
}

/// On books of its own, since one run stores more transfers than it starts with.
fn ours(options: &Options, size: usize) -> anyhow::Result<Figure> {
    let mut books = Books::open(options)?;
    let batches = books.load(CONNECTIONS).measure(options, &mut Batches::new(&mut books, size))?;
    books.check(0)?;
    Ok(Figure { per_second: batches.per_second * size as f64, ..batches })
}
