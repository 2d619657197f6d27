//! Many uploads that trickle or stall, beside ordinary requests.

use std::{
    iter,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use anyhow::ensure;
use harness::{Framing, Server, Wire, at_once};
use serde_json::json;

use super::{Outcome, check_memory};
use crate::{Options, load::pause_ms, proof, stage::Stage};

/// The limit of a batch. Together the stalled ones come to several times the cap.
const BATCH_BYTES: usize = 16 << 20;
const TRANSFER: &[u8] = br#"{"from": "a", "to": "b", "amount": 1}"#;

pub fn run(options: &Options) -> anyhow::Result<Outcome> {
    let (stalls, trickles) = options.size((16, 0), (256, 64));
    let stage = Stage::start()?;
    let (server, is_done) = (&stage.server, AtomicBool::new(false));
    let nearly_all = vec![b' '; BATCH_BYTES - 1];
    let (stalled, trickled, ordinary) = thread::scope(|scope| {
        let ordinary = scope.spawn(|| keep_paying(server, &is_done));
        let trickled = scope.spawn(|| at_once(trickles, |number| trickle(server, number)));
        let stalled = at_once(stalls, |number| stall(server, number, &nearly_all));
        let trickled = trickled.join().expect("no client panics");
        is_done.store(true, Relaxed);
        (stalled, trickled, ordinary.join().expect("no client panics"))
    });
    let timed_out = stalled.into_iter().sum::<anyhow::Result<usize>>()?;
    let (trickled, (served, shed)) = (trickled.into_iter().sum::<anyhow::Result<usize>>()?, ordinary?);
    println!("  of {stalls} batches that stalled a byte short of 16 MiB, {timed_out} got 408 and the rest 503");
    println!("  {trickled} of {trickles} transfers that trickled in over 18 s were served, and the rest got 503");
    println!("  meanwhile {served} ordinary transfers were served, and {shed} got 503");
    ensure!(trickled > 0 || trickles == 0, "no trickle was served");
    ensure!(timed_out > 0, "no stalled body was waited for");
    ensure!(served > shed, "the stalled bodies shut others out: {served} were served and {shed} were not");
    let balance = server.app().get("/v1/accounts/b")?.with_status(200)?["balance"].take();
    ensure!(balance == trickled + served, "{} transfers were acknowledged, and {balance} made", trickled + served);
    check_memory(server)?;
    proof::storage_is_sound(server).map(|()| Outcome::Passed)
}

fn framing(number: usize, bytes: usize) -> Framing {
    if number.is_multiple_of(2) { Framing::Length(bytes) } else { Framing::Chunked }
}

/// Counts 1 for the wanted status, and 0 if it was shed.
fn count(answer: &harness::Answer, wanted: u16) -> anyhow::Result<usize> {
    ensure!(answer.status == wanted || answer.json["code"] == "overloaded", "wanted {wanted}, got {answer:?}");
    Ok(usize::from(answer.status == wanted))
}

fn stall(server: &Server, number: usize, start: &[u8]) -> anyhow::Result<usize> {
    let (wire, framing) = (Wire::open(server.address)?, framing(number, BATCH_BYTES));
    count(&wire.upload("/v1/transfers/batch", &format!("stall-{number}"), framing, start.chunks(64 << 10))?, 408)
}

/// It takes longer than a body may be silent, and is never silent for long.
fn trickle(server: &Server, number: usize) -> anyhow::Result<usize> {
    let pieces = TRANSFER.chunks(1).inspect(|_| pause_ms(500)).chain(iter::once(&[][..]));
    let (wire, framing) = (Wire::open(server.address)?, framing(number, TRANSFER.len()));
    count(&wire.upload("/v1/transfers", &format!("trickle-{number}"), framing, pieces)?, 201)
}

/// Returns how many were served, and how many shed.
fn keep_paying(server: &Server, is_done: &AtomicBool) -> anyhow::Result<(usize, usize)> {
    let (app, mut served, mut sent) = (server.app(), 0, 0);
    while !is_done.load(Relaxed) {
        let answer =
            app.key(&format!("pay-{sent}")).post("/v1/transfers", &json!({"from": "a", "to": "b", "amount": 1}));
        served += count(&answer?, 201)?;
        sent += 1;
        pause_ms(50);
    }
    Ok((served, sent - served))
}
