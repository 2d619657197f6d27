//! How closely the journal's readers follow a steady load.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use harness::{ClickHouse, Server, eventually, free_address};
use serde_json::json;

use crate::{
    Options,
    books::{Books, Singles},
    load::{CONNECTIONS, Load},
    report::{Row, Unit, note},
    responder::Responder,
};

const PER_SECOND: usize = 1_000;
const GOAL_MS: f64 = 1_000.0;

pub fn run(options: &Options) -> anyhow::Result<Vec<Row>> {
    let clickhouse = ClickHouse::start()?;
    if clickhouse.is_none() {
        note("skipped the archive: clickhouse-server is not installed");
    }
    let server = Server::start(free_address(), clickhouse.iter().map(|it| ("archive_url".into(), it.url())))?;
    let (admin, mut books, count) =
        (server.admin(), Books::on(vec![server], 0)?, 2 * PER_SECOND * options.seconds as usize);
    let followers = [("The audit ledger's", "audit"), ("The archive's", "archive")];
    let followers = &followers[..1 + clickhouse.iter().count()];
    let lags = || -> anyhow::Result<Vec<i64>> {
        followers
            .iter()
            .map(|(_, route)| admin.get(&format!("/v1/admin/{route}"))?.json["lag_ms"].as_i64().context("no lag"))
            .collect()
    };
    admin.post("/v1/drain", &json!({}))?;
    eventually("the followers", || lags().ok().filter(|lags| lags.iter().all(|lag| *lag == 0)))?;
    let steady = |books: &mut Books| {
        let (began, load) = (Instant::now(), Load { pace: Some(PER_SECOND), ..books.load(CONNECTIONS) });
        load.complete(&mut Singles::new(books, None), count)?;
        anyhow::Ok(count as f64 / began.elapsed().as_secs_f64())
    };
    let samples = thread::scope(|scope| {
        let (load, mut samples) = (scope.spawn(|| steady(&mut books)), Vec::new());
        while !load.is_finished() {
            samples.push(lags()?);
            thread::sleep(Duration::from_millis(20));
        }
        let rate = load.join().expect("the load does not panic")?;
        ensure!(rate > 0.9 * PER_SECOND as f64, "the load reached only {rate:.0} a second");
        Ok(samples)
    })?;
    let p99 = |(index, (name, _)): (usize, &(&str, &str))| {
        let mut lags: Vec<_> = samples.iter().map(|sample| sample[index]).collect();
        lags.sort_unstable();
        let row = Row::new(
            format!("{name} lag at 1,000/s, 99th percentile"),
            Unit::Milliseconds,
            lags[lags.len() * 99 / 100] as f64,
        );
        row.against("The goal", Some(GOAL_MS)).aiming_at(1.0)
    };
    let mut rows: Vec<_> = followers.iter().enumerate().map(p99).collect();

    let receiver = Responder::start(Duration::from_millis(50))?;
    admin.put("/v1/admin/webhooks/w", &json!({"url": receiver.url}))?.with_status(200)?;
    let delivered = |count| eventually("the webhooks", || (receiver.calls() >= count).then(Instant::now));
    steady(&mut books)?;
    let load_ended = Instant::now();
    let behind =
        Row::time("Webhooks to a 50 ms receiver at 1,000/s: behind at the end", delivered(count)? - load_ended);
    let last = admin.get("/v1/admin/webhooks/w")?.json["position"].as_u64().context("no position")?;
    admin.post("/v1/admin/webhooks/w/replay", &json!({"after": last - count as u64}))?.with_status(200)?;
    let replay_began = Instant::now();
    let rate = count as f64 / (delivered(2 * count)? - replay_began).as_secs_f64();
    rows.push(behind.against("The goal", Some(GOAL_MS)).aiming_at(1.0));
    rows.push(
        Row::rate("Webhooks to a 50 ms receiver, from a backlog", rate)
            .against("The goal", Some(PER_SECOND as f64))
            .aiming_at(1.0),
    );
    books.verify().map(|()| rows)
}
