//! Two-step sagas, each held until it has ended. Both sides call the same participant, which answers at once.

use std::time::Duration;

use anyhow::ensure;
use serde_json::json;

use crate::{
    Options,
    books::Books,
    load::{CONNECTIONS, wrk::Wrk},
    peers::{self, restate},
    report::{Row, ms, note},
    responder::Responder,
};

pub fn run(options: &Options) -> anyhow::Result<Vec<Row>> {
    let Ok(wrk) = Wrk::find("sagas.lua").inspect_err(|absent| note(format!("skipped sagas: {absent}"))) else {
        return Ok(Vec::new());
    };
    let (books, participant) = (Books::open(options.stored_transfers())?, Responder::start(Duration::ZERO)?);
    let admin = books.nodes[0].admin();
    admin.put("/v1/admin/participants/p", &json!({"url": participant.url}))?.with_status(200)?;
    let mut answered = 0;
    let mut measure = |connections| {
        answered += wrk.run(&books.load(connections), options.warm_up_seconds(), 200, &[])?.answered;
        wrk.run(&books.load(connections), options.seconds, 200, &[])
            .inspect(|run| answered += run.answered)
            .map(|run| run.figure)
    };
    let (busy, alone) = (measure(CONNECTIONS)?, measure(1)?);
    let events = harness::eventually("the last sagas", || {
        admin
            .get("/v1/admin/overview")
            .ok()
            .filter(|it| it.json["pending_flows"] == 0)
            .map(|it| it.json["events"].clone())
    })?;
    let committed = events["transaction.committed"].as_u64().unwrap_or(0) as usize;
    let is_right =
        committed >= answered && participant.calls() == 2 * committed && events["transaction.rolled_back"].is_null();
    ensure!(is_right, "{answered} sagas were answered, with {} calls and the events {events}", participant.calls());
    drop(books);

    let peer = peers::measure(options, restate::NAME, || restate::sagas(options, &wrk, &participant.url))?;
    Ok(vec![
        Row::rate("Two-step sagas", busy.per_second)
            .against(restate::NAME, peer.map(|it| it.busy.per_second))
            .aiming_at(2.0),
        Row::time("A saga on one connection, median", alone.p50)
            .against(restate::NAME, peer.map(|it| ms(it.alone.p50)))
            .aiming_at(2.0),
    ])
}
