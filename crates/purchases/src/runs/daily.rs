//! Starts a reconciliation once a day.

use std::{cell::Cell, rc::Rc};

use once::{
    DAY_MS, Node, Stop, Tx,
    outbox::{Next, Setback, Task},
};
use serde::{Deserialize, Serialize};

use super::reconcile;
use crate::settings::{Apple, ServerApi};

#[derive(Serialize, Deserialize)]
pub struct Daily;

#[derive(Default)]
struct Checked(Cell<bool>);

/// Called on each tick, so the first run comes a day after the key is first set.
pub async fn keep_daily_schedule(node: &Rc<Node>) -> Result<(), Stop> {
    let checked = node.state::<Checked>();
    if !checked.0.get()
        && node.configured::<ServerApi>().is_ok()
        && !node.read(|tx| Ok(tx.is_scheduled(&Daily)?)).await?
    {
        node.commit(|tx: &mut Tx| Ok(tx.schedule(&Daily, tx.now().plus_ms(DAY_MS))?)).await?;
    }
    checked.0.set(true);
    Ok(())
}

impl Task for Daily {
    const KIND: &'static str = "daily_reconciliation";
    const MAX_IN_FLIGHT: i64 = 1;
    const MAX_ATTEMPTS: i64 = i64::MAX;
    /// None if the key has been taken away.
    type Outcome = Option<Rc<Apple>>;

    fn name(&self) -> String {
        "apple".into()
    }

    async fn call(&self, node: &Rc<Node>, _: i64) -> Result<Self::Outcome, Setback> {
        Ok(node.configured::<ServerApi>().and_then(|_| node.configured()).ok())
    }

    fn settle(&self, apple: &Self::Outcome, tx: &mut Tx) -> Result<Next, Stop> {
        if let Some(apple) = apple {
            reconcile::start(tx, &apple.bundle_ids)?;
        }
        Ok(Next::Again(tx.now().plus_ms(DAY_MS)))
    }
}
