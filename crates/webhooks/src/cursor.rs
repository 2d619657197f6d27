//! Moves each endpoint along the journal, as fast as its receiver takes events.

use once::{
    Fault, Stop, Timestamp, Tx,
    journal::{self, Entry},
    params,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Catalogue, Deliver, endpoint::Endpoint, queue};

pub const TEST: &str = "webhook.test";
/// The drainer looks for new events, so that those who emit them need not wake it.
const POLL_MS: i64 = 50;
const EVENTS_SCANNED: i64 = 5_000;
const EVENTS_TAKEN: usize = 250;
/// With this many deliveries due and waiting, the rest stay in the journal.
const BACKLOG: i64 = 1_000;

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "WebhookTestEvent")]
pub struct Test {
    /// The name of the endpoint, which alone is sent it.
    pub id: String,
}

/// None if no endpoint is active.
fn behind<C: Catalogue>(tx: &mut Tx) -> Result<Option<Vec<Endpoint>>, Fault> {
    let mut active = tx.all::<Endpoint>()?;
    active.retain(|endpoint| !endpoint.destination.paused);
    let mut behind = (!active.is_empty()).then(Vec::new);
    for endpoint in active {
        if endpoint.position < tx.last_sequence() && !tx.has_backlog::<Deliver<C>>(&endpoint.name, BACKLOG)? {
            behind.get_or_insert_default().push(endpoint);
        }
    }
    Ok(behind)
}

pub fn watch<C: Catalogue>(tx: &mut Tx) -> Result<Option<Timestamp>, Stop> {
    Ok(behind::<C>(tx)?.map(|behind| tx.now().plus_ms(if behind.is_empty() { POLL_MS } else { 0 })))
}

pub fn feed<C: Catalogue>(tx: &mut Tx) -> Result<(), Stop> {
    for mut endpoint in behind::<C>(tx)?.unwrap_or_default() {
        let entries = take(tx, &mut endpoint)?;
        journal::prefetch(tx, &entries, C::PRESENTERS);
        let delivery = |entry: Entry| {
            let (sequence, trace) = (entry.sequence, entry.trace.clone());
            // An event that cannot be read joins no queue, and becomes a dead letter.
            let event = journal::present(tx, entry, C::PRESENTERS);
            (Deliver::<C>::new(&endpoint, event.iter().flat_map(queue::about), sequence), trace)
        };
        let deliveries: Vec<_> = entries.into_iter().map(delivery).collect();
        deliveries.iter().for_each(|(delivery, _)| queue::prefetch(tx, delivery));
        for (delivery, trace) in deliveries {
            tx.trace = trace;
            endpoint.queued += i64::from(queue::join(tx, &delivery)?);
        }
        tx.put(endpoint);
    }
    Ok(())
}

/// The next events that the endpoint wants. Its position moves past them.
fn take(tx: &mut Tx, endpoint: &mut Endpoint) -> Result<Vec<Entry>, Fault> {
    let query = "SELECT sequence, kind FROM journal WHERE sequence > ?1 ORDER BY sequence LIMIT ?2";
    let limit = if endpoint.types.is_some() { EVENTS_SCANNED } else { EVENTS_TAKEN as i64 };
    let mut wanted = Vec::new();
    for mut row in tx.query(query, params![endpoint.position, limit])? {
        endpoint.position = row.take("sequence")?;
        let kind: String = row.take("kind")?;
        if kind == TEST || endpoint.wants(&kind) {
            tx.want::<Entry>(&endpoint.position);
            wanted.push(endpoint.position);
        }
        if wanted.len() == EVENTS_TAKEN {
            break;
        }
    }
    let mut entries = wanted.iter().map(|sequence| tx.require::<Entry>(sequence)).collect::<Result<Vec<_>, _>>()?;
    entries.retain(|entry| entry.kind != TEST || entry.parse().is_ok_and(|test: Test| test.id == endpoint.name));
    Ok(entries)
}
