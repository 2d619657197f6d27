//! The same loads on empty books and on large ones.

use crate::{
    Options,
    books::{Books, LARGEST_BATCH},
    load::{CONNECTIONS, Request, Work},
    report::Row,
};

/// Two entries each.
const TRANSFERS: usize = 5_000_000;

pub fn run(options: &Options) -> anyhow::Result<Vec<Row>> {
    let (mut large, mut rows) = (Books::open(0)?, Vec::new());
    for _ in 0..10 {
        large.store(TRANSFERS / 10 / LARGEST_BATCH, LARGEST_BATCH)?;
    }
    large.await_audit()?;
    let measure = |books: &mut Books| {
        anyhow::Ok([
            books.singles(options, CONNECTIONS, None)?.per_second,
            books.load(CONNECTIONS).measure(options, &mut Reads)?.per_second,
        ])
    };
    for _ in 0..options.rounds {
        let (empty, full) = (measure(&mut Books::open(0)?)?, measure(&mut large)?);
        for (index, work) in ["Single transfers", "Accounts read"].into_iter().enumerate() {
            let row = Row::rate(format!("{work} with 10,000,000 entries"), full[index]);
            rows.push(row.against("Onceward when empty", Some(empty[index])).aiming_at(0.7));
        }
    }
    Ok(rows)
}

struct Reads;

impl Work for Reads {
    const STATUS: u16 = 200;

    fn prepare(&mut self, count: usize) -> anyhow::Result<Vec<Request>> {
        Ok((0..count)
            .map(|_| Request::new("GET", &format!("/v1/accounts/a{}", fastrand::usize(..1_000)), None, ""))
            .collect())
    }

    fn answered(&mut self, _: &[Vec<u8>]) -> anyhow::Result<()> {
        Ok(())
    }
}
