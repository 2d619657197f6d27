//! An endpoint's latest attempts. Each overwrites the oldest, and failures have slots of their own, so that a busy
//! endpoint's successes do not push them out.

use std::ops::Range;

use once::{Fault, Json, Timestamp, Tx, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::endpoint::Endpoint;

const KEPT: i64 = 1_000;

once::row! {
    pub struct Slot in "webhook_attempts" {
        slot: i64,
        /// Rises with time.
        number: i64,
        attempt: Json<Attempt>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "WebhookAttempt")]
pub struct Attempt {
    pub at: Timestamp,
    pub event_id: String,
    pub sequence: i64,
    /// Empty if the event could not be read.
    #[serde(rename = "type")]
    pub kind: String,
    /// Counts from 1 for each event.
    pub attempt: i64,
    pub ms: i64,
    /// Null if no answer came.
    pub status: Option<u16>,
    /// Null if it was delivered.
    pub error: Option<String>,
}

/// Those of successes, and then those of failures.
fn slots(endpoint: &Endpoint) -> Range<i64> {
    endpoint.number * 2 * KEPT..(endpoint.number + 1) * 2 * KEPT
}

/// The slots of the success and the failure that come this many after the next.
fn next_slots(endpoint: &Endpoint, later: i64) -> [i64; 2] {
    let (first, place) = (slots(endpoint).start, |count: i64| (count + later).rem_euclid(KEPT));
    [first + place(endpoint.delivered), first + KEPT + place(endpoint.failed)]
}

pub fn record(tx: &mut Tx, endpoint: &mut Endpoint, attempt: &Attempt) {
    let [success, failure] = next_slots(endpoint, 0);
    let (slot, count, last_at) = match attempt.error {
        None => (success, &mut endpoint.delivered, &mut endpoint.last_delivered_at),
        Some(_) => (failure, &mut endpoint.failed, &mut endpoint.last_failed_at),
    };
    let number = tx.next_number();
    tx.put(Slot { slot, number, attempt: Json(attempt.clone()) });
    (*count, *last_at) = (*count + 1, Some(tx.now()));
}

/// By their numbers and not their times, since the clock may step back.
pub fn last_succeeded(tx: &mut Tx, endpoint: &Endpoint) -> Result<bool, Fault> {
    let last = next_slots(endpoint, -1);
    last.iter().for_each(|slot| tx.want::<Slot>(slot));
    let [success, failure] = last.map(|slot| tx.get::<Slot>(&slot).map(|slot| slot.map(|it| it.number)));
    Ok(success? > failure?)
}

/// Newest first.
pub fn latest(
    tx: &mut Tx,
    endpoint: &Endpoint,
    only_failed: bool,
    before: i64,
    count: i64,
) -> Result<Vec<Slot>, Fault> {
    let Range { start, end } = slots(endpoint);
    let clause = "WHERE slot >= ?1 AND slot < ?2 AND number < ?3 ORDER BY number DESC LIMIT ?4";
    tx.scan(clause, params![start + if only_failed { KEPT } else { 0 }, end, before, count])
}

pub fn forget(tx: &mut Tx, endpoint: &Endpoint) {
    slots(endpoint).for_each(|slot| tx.delete::<Slot>(slot));
}
