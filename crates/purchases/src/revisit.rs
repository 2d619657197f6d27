//! Tasks that look at purchases again with no new evidence, because the clock or the catalogue has moved.

use std::rc::Rc;

use once::{
    Node, Stop, Tx,
    outbox::{Next, Setback, Task},
    params,
    store::Value,
};
use serde::{Deserialize, Serialize};

use crate::{purchase::Purchase, record::Recording, settings::Rules};

/// Small, so that live requests never wait long for the lock.
const STEP: usize = 200;

/// Returns whether more may be waiting.
fn revisit(tx: &mut Tx, rules: &Rules, clause: &str, parameters: Vec<Value>) -> Result<bool, Stop> {
    let purchases = tx.select::<Purchase>(&format!("{clause} LIMIT {STEP}"), parameters)?;
    let full = purchases.len() == STEP;
    purchases
        .iter()
        .filter_map(|purchase| purchase.owner)
        .for_each(|owner| crate::view::prefetch_entitlements(tx, owner));
    purchases.into_iter().try_for_each(|purchase| Recording::open(tx, purchase.id, rules)?.save(tx).map(drop))?;
    Ok(full)
}

fn rules(node: &Node) -> Result<Rules, Setback> {
    Ok(*node.configured().map_err(|problem| Setback::Retry(problem.detail))?)
}

/// Credits the purchases that were made before their product was defined.
#[derive(Serialize, Deserialize)]
pub struct CreditBacklog {
    pub product_id: String,
}

impl CreditBacklog {
    /// Returns whether more may be waiting.
    pub fn step(&self, tx: &mut Tx, rules: &Rules) -> Result<bool, Stop> {
        revisit(tx, rules, "WHERE awaits_product = ?1 ORDER BY id", params![self.product_id])
    }
}

impl Task for CreditBacklog {
    const KIND: &'static str = "credit_backlog";
    const MAX_IN_FLIGHT: i64 = 1;
    const MAX_ATTEMPTS: i64 = 20;
    type Outcome = Rules;

    fn name(&self) -> String {
        self.product_id.clone()
    }

    async fn call(&self, node: &Rc<Node>, _: i64) -> Result<Rules, Setback> {
        rules(node)
    }

    fn settle(&self, rules: &Rules, tx: &mut Tx) -> Result<Next, Stop> {
        Ok(if self.step(tx, rules)? { Next::Again(tx.now()) } else { Next::Done })
    }
}

/// Sends the events that only the clock causes. One task serves all purchases, and access never depends on it.
#[derive(Serialize, Deserialize)]
pub struct WatchClock;

impl Task for WatchClock {
    const KIND: &'static str = "watch_purchases";
    const MAX_IN_FLIGHT: i64 = 1;
    const MAX_ATTEMPTS: i64 = i64::MAX;
    type Outcome = Rules;

    fn name(&self) -> String {
        "all".into()
    }

    async fn call(&self, node: &Rc<Node>, _: i64) -> Result<Rules, Setback> {
        rules(node)
    }

    fn settle(&self, rules: &Rules, tx: &mut Tx) -> Result<Next, Stop> {
        if revisit(tx, rules, "WHERE changes_at <= ?1 ORDER BY changes_at, id", params![tx.now()])? {
            return Ok(Next::Again(tx.now()));
        }
        let next = tx.scalar("SELECT min(changes_at) FROM purchases WHERE changes_at > ?1", params![tx.now()])?;
        Ok(next.map_or(Next::Done, Next::Again))
    }
}
