//! Single transfers on PostgreSQL, which shares the cores with the nodes.

use std::time::Duration;

use harness::{Cluster, Postgres, free_address};

use crate::{
    Options,
    books::{Books, Singles},
    load::CONNECTIONS,
    peers::{self, restate},
    report::{Row, note},
    responder::slow_link,
};

pub fn run(options: &Options) -> anyhow::Result<Vec<Row>> {
    let Some(postgres) = Postgres::start()? else {
        note("skipped the cluster: postgresql is not installed");
        return Ok(Vec::new());
    };
    let (near, mut rows) = (postgres.port(), Vec::new());
    for (port, distance) in [(near, ""), (slow_link(near, Duration::from_millis(1))?, ", 1 ms away")] {
        for (count, nodes) in [(1, "one node"), (3, "three nodes")] {
            let addresses: Vec<_> = (0..count).map(|_| free_address()).collect();
            let url =
                |url: &str| vec![("database_url".into(), url.replace(&format!(":{near}/"), &format!(":{port}/")))];
            let mut books = Books::on(Cluster::start(&postgres, &addresses, url)?.nodes, 0)?;
            let figure = books.load(CONNECTIONS).measure(options, &mut Singles::new(&mut books, None))?;
            books.verify()?;
            rows.push(Row::rate(format!("Single transfers on PostgreSQL{distance}, {nodes}"), figure.per_second));
        }
    }
    drop(postgres);
    let peer = peers::measure(options, restate::NAME, || restate::transfers(options))?;
    rows[0] = rows[0].clone().against(restate::NAME, peer.map(|it| it.busy.per_second)).aiming_at(2.0);
    Ok(rows)
}
