//! Holds the app and its neighbours against what the clients were told.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use harness::{Server, at_once, eventually};
use sandbox::{Receiver, now_ms};
use serde_json::{Value, json};

use crate::{
    load::{Pot, Record},
    stage::{DATABASE_FILES, MAIN_FILE, Neighbours, PLENTY, Stage},
};

const READERS: usize = 16;

pub fn everything_happened_once(stage: &Stage, record: &Record) -> anyhow::Result<()> {
    let (Stage { server, neighbours }, app) = (stage, stage.server.app());
    // Until the replays this only reads, so that it neither helps the app along nor makes up for a loss.
    dwindles("the outbox", || open_tasks(server))?;
    each(&record.endings, |(path, ending)| {
        let status = app.get(path)?.with_status(200)?["status"].take();
        ensure!(status == *ending, "{path} is {status}, and not {ending}");
        Ok(())
    })?;
    check_pots(stage, record)?;
    let events = app.list("/v1/events?limit=1000")?;
    check_feed(&events)?;
    let webhook = neighbours.receiver.as_ref().map(|receiver| check_webhook(server, receiver, &events)).transpose()?;

    each(&record.exchanges, |exchange| exchange.replay(&app))?;
    let later = app.get(&format!("/v1/events?after={}", events.len()))?.with_status(200)?["data"].take();
    ensure!(later == json!([]), "the replays caused events: {later}");
    check_pots(stage, record)?;
    storage_is_sound(server)?;
    let (requests, flows, events) = (record.exchanges.len(), record.endings.len(), events.len());
    let webhook = webhook.map(|repeats| format!(", all delivered ({repeats} repeats)")).unwrap_or_default();
    println!(
        "  {requests} requests each took effect once and replay alike; {flows} flows and receipts ended as they should; \
         {events} events with no gap{webhook}; the books verify"
    );
    Ok(())
}

/// The audit finds nothing wrong, nor does SQLite, and no component has trapped.
pub fn storage_is_sound(server: &Server) -> anyhow::Result<()> {
    let admin = server.admin().with("prefer", "wait=60");
    let mut answer = admin.post("/v1/admin/audit/verify", &json!({}))?;
    while answer.status == 202 {
        let path = format!("/v1/admin/audit/verifications/{}", answer.json["id"].as_str().context("it has no id")?);
        answer = eventually("the verification", || admin.get(&path).ok().filter(|it| it.json["ok"].is_boolean()))?;
    }
    let report = answer.with_status(200)?;
    ensure!(report["ok"] == true, "the books do not verify: {report}");
    for file in DATABASE_FILES {
        let verdict: String = server.open_sqlite(file)?.query_row("PRAGMA integrity_check", [], |row| row.get(0))?;
        ensure!(verdict == "ok", "{file} is damaged: {verdict}");
    }
    server.check_log()
}

/// Tasks that are not just waiting for a far-off time.
fn open_tasks(server: &Server) -> anyhow::Result<usize> {
    let query = "SELECT count(*) FROM tasks WHERE due_at IS NULL OR fence IS NOT NULL OR attempts > 0 OR due_at <= ?1";
    Ok(server.open_sqlite(MAIN_FILE)?.query_row(query, [now_ms()], |row| row.get(0))?)
}

/// Waits for a count to reach zero, for as long as it keeps falling.
fn dwindles(what: &str, count: impl Fn() -> anyhow::Result<usize>) -> anyhow::Result<()> {
    let mut least = count()?;
    while least > 0 {
        let lower = || Some(count()).filter(|count| !count.as_ref().is_ok_and(|count| *count >= least));
        least = eventually(&format!("{what} to fall below {least}"), lower)??;
    }
    Ok(())
}

fn each<T: Sync>(items: &[T], check: impl Fn(&T) -> anyhow::Result<()> + Sync) -> anyhow::Result<()> {
    at_once(READERS, |reader| items.iter().skip(reader).step_by(READERS).try_for_each(&check)).into_iter().collect()
}

fn check_pots(stage: &Stage, record: &Record) -> anyhow::Result<()> {
    let Neighbours { cards, depot, north, south, .. } = &stage.neighbours;
    let (card, mugs, north, south) =
        (cards.funds("alice"), depot.level("mug"), north.funds("alice"), south.funds("bob"));
    // How much each has changed, and how much of it is still set aside.
    let mut found = BTreeMap::from([
        (Pot::Card, (card.balance - i64::from(PLENTY), card.frozen)),
        (Pot::MugsSold, (mugs.sold, mugs.reserved)),
        (Pot::NorthBank, (north.balance - i64::from(PLENTY), north.frozen)),
        (Pot::SouthBank, (south.balance, south.frozen)),
    ]);
    for account in stage.server.app().list("/v1/balances?limit=1000")? {
        let id = account["id"].as_str().context("an account has no id")?;
        let funds = account["balance"].as_i64().zip(account["held"].as_i64()).context("an account has no balance")?;
        found.extend((!id.starts_with("system:")).then(|| (Pot::Ledger(id.into()), funds)));
    }
    for pot in found.keys().chain(record.changes.keys()) {
        let ((change, set_aside), wanted) =
            (found.get(pot).copied().unwrap_or_default(), record.changes.get(pot).copied().unwrap_or_default());
        ensure!(change == wanted, "{pot:?} has changed by {change}, and the clients make it {wanted}");
        ensure!(set_aside == 0, "{pot:?} still has {set_aside} set aside");
    }
    Ok(())
}

fn check_feed(events: &[Value]) -> anyhow::Result<()> {
    let mut told = BTreeSet::new();
    for (event, sequence) in events.iter().zip(1..) {
        ensure!(event["sequence"] == sequence, "the feed has a gap at {sequence}");
        let subject = event["data"]["id"].as_str().or(event["data"]["customer_id"].as_str());
        ensure!(subject.is_none() || told.insert((event["type"].as_str(), subject)), "told twice: {event}");
    }
    Ok(())
}

/// Returns how many deliveries were repeats, which a kill may cause.
fn check_webhook(server: &Server, receiver: &Receiver, events: &[Value]) -> anyhow::Result<usize> {
    // The outbox can be empty for a moment between two of the webhook's readings of the journal.
    dwindles("the webhook's backlog", || Ok(events.len().saturating_sub(receiver.count())))?;
    let missing = || {
        let deliveries = receiver.deliveries();
        let mut sequences = BTreeSet::new();
        for delivery in &deliveries {
            let sequence = delivery.event["sequence"].as_u64().context("a delivery has no sequence")? as usize;
            ensure!(events.get(sequence - 1) == Some(&delivery.event), "not in the feed: {}", delivery.event);
            sequences.insert(sequence);
        }
        Ok(events.len() - sequences.len())
    };
    dwindles("the events that the webhook lacks", missing)?;
    dwindles("the outbox", || open_tasks(server))?;
    Ok(receiver.count() - events.len())
}
