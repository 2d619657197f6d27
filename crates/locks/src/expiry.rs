//! Passes a lock on when a lease or a wait runs out and no request touches it. One task serves them all.

use std::rc::Rc;

use once::{
    Node, Stop, Tx,
    outbox::{Next, Setback, Task},
    params,
};
use serde::{Deserialize, Serialize};

use crate::lock::Lock;

const LOCKS_A_STEP: i64 = 500;

#[derive(Serialize, Deserialize)]
pub struct ExpireLocks;

impl Task for ExpireLocks {
    const KIND: &'static str = "expire_locks";
    const MAX_IN_FLIGHT: i64 = 1;
    const MAX_ATTEMPTS: i64 = i64::MAX;
    const TRACED: bool = false;
    type Outcome = ();

    fn name(&self) -> String {
        "all".into()
    }

    async fn call(&self, _: &Rc<Node>, _: i64) -> Result<(), Setback> {
        Ok(())
    }

    fn settle(&self, (): &(), tx: &mut Tx) -> Result<Next, Stop> {
        let due = tx.select::<Lock>("WHERE due_at <= ?1 ORDER BY due_at LIMIT ?2", params![tx.now(), LOCKS_A_STEP])?;
        due.iter().try_for_each(|lock| Lock::current(tx, &lock.name).map(drop))?;
        if due.len() as i64 == LOCKS_A_STEP {
            return Ok(Next::Again(tx.now()));
        }
        let next = tx.scalar("SELECT min(due_at) FROM locks WHERE due_at > ?1", params![tx.now()])?;
        Ok(next.map_or(Next::Done, Next::Again))
    }
}
