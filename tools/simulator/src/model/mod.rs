//! What the docs promise, as plainly as it can be put: one request at a time, no storage and no failures.
//!
//! It uses no code of the product's. Replies and events are [patterns](crate::pattern).

mod events;
mod keys;
mod ledger;
mod purchases;

use serde_json::{Value, json};

use self::{keys::Keys, ledger::Ledger, purchases::Purchases};
use crate::{
    message::{ANSWER, Reply, Request},
    pattern::{ANY, Names},
    world::Setup,
};

/// An error is a refusal, which has changed nothing.
type Outcome<T = Reply> = Result<T, Reply>;

#[derive(Clone, PartialEq, Eq)]
pub struct Model {
    // Stories mostly differ in their purchases, so those are compared first.
    purchases: Purchases,
    ledger: Ledger,
    keys: Keys,
}

/// What surrounds one request.
pub struct Turn<'a> {
    now_ms: i64,
    names: &'a Names,
    feed: &'a [Value],
    /// Those that the request must bring about.
    pub events: Vec<Value>,
    /// Why the request cannot have been decided here, whatever its reply.
    pub objection: Option<String>,
}

impl<'a> Turn<'a> {
    pub fn new(now_ms: i64, names: &'a Names, feed: &'a [Value]) -> Self {
        Self { now_ms, names, feed, events: Vec::new(), objection: None }
    }

    fn emit(&mut self, kind: &str, data: Value) {
        let timestamp = time(self.now_ms);
        self.events.push(json!({"id": ANY, "sequence": ANY, "type": kind, "timestamp": timestamp, "data": data}));
    }
}

impl Model {
    pub fn new(setup: &Setup) -> Self {
        Self { keys: Keys::default(), ledger: Ledger::default(), purchases: Purchases::new(setup) }
    }

    /// A client may send anything, but an outside service answers only what the product had reason to ask.
    pub fn can_receive(&self, request: &Request) -> bool {
        request.method != ANSWER || self.purchases.waiting(&request.body).is_some()
    }

    pub fn read(&self, request: &Request, turn: &Turn) -> Reply {
        let body = match request.segments()[..] {
            ["accounts" | "transfers" | "balances", ..] => ledger::read(self, request, turn),
            ["customers" | "receipts", ..] => purchases::read(self, request, turn),
            ["events"] => Ok(events::read(request, turn)),
            // No fault here lasts long enough to use up a task's attempts.
            ["admin", "dead-letters"] => Ok(json!({"data": [], "next": null})),
            _ => panic!("the model cannot read {request}"),
        };
        body.map_or_else(|refusal| refusal, |body| Reply::new(200, body))
    }

    pub fn write(&mut self, request: &Request, turn: &mut Turn) -> Reply {
        let outcome = match request.segments()[..] {
            ["verifyReceipt"] if request.method == ANSWER => purchases::hear_apple(self, request, turn),
            ["accounts" | "transfers", ..] => ledger::write(self, request, turn),
            ["customers" | "receipts" | "apple", ..] | ["admin", "products", _] => {
                purchases::write(self, request, turn)
            }
            _ => panic!("the model cannot write {request}"),
        };
        outcome.unwrap_or_else(|refusal| refusal)
    }

    /// What a request that was accepted with a 202 gets when it is replayed, or has waited.
    pub fn as_it_stands(&self, accepted: &Reply, turn: &Turn) -> Reply {
        Reply { replayed: accepted.replayed, ..purchases::as_it_stands(self, accepted, turn) }
    }

    /// Whether any commit may hold this event, with no request behind it.
    pub fn is_by_the_clock(event: &Value) -> bool {
        event["type"] == "transfer.rolled_back" && event["data"]["expired"] == true
    }

    /// Whether the clock may have sent this event, though a request that touches its purchase would as well.
    pub fn may_be_by_the_clock(event: &Value) -> bool {
        event["type"] == "purchase.expired"
    }

    /// Brings about an event of either sort, if its time has come.
    pub fn pass_time(&mut self, event: &Value, turn: &mut Turn) {
        match event["data"]["original_transaction_id"].as_str() {
            Some(id) => self.purchases.expire(id, turn),
            None => self.ledger.expire(&event["data"]["id"], turn),
        }
    }

    pub fn unfinished(&self, now_ms: i64) -> Option<String> {
        self.ledger.unfinished(now_ms).or_else(|| self.purchases.unfinished(now_ms))
    }
}

fn refusal(status: u16, code: &str) -> Reply {
    Reply::new(status, json!({"title": ANY, "status": status, "code": code, "detail": ANY}))
}

fn refuse_if(broken: bool, status: u16, code: &str) -> Outcome<()> {
    if broken { Err(refusal(status, code)) } else { Ok(()) }
}

fn time(ms: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(ms).expect("the clock stays in this century"))
}

/// A page of a list that grows only at its end. `list` names it, so that its cursors can be told from others.
fn page<T>(list: &str, all: &[T], show: impl Fn(&T) -> Value, request: &Request, turn: &Turn) -> Value {
    let cursor = format!("~{list} after ");
    let place = |after| turn.names.find(&cursor, after)?.parse().ok();
    let start = request.query("after").and_then(place).unwrap_or(0);
    let end = all.len().min(start + limit(request));
    let next = (end < all.len()).then(|| format!("{cursor}{end}"));
    json!({"data": all[start..end].iter().map(show).collect::<Value>(), "next": next})
}

fn limit(request: &Request) -> usize {
    request.query("limit").and_then(|limit| limit.parse().ok()).unwrap_or(100)
}
