//! Passes a lock on when a lease or a wait runs out and no request touches it.

use once::{Stop, Tx, outbox::Expiry, params};
use serde::{Deserialize, Serialize};

use crate::lock::Lock;

const LOCKS_A_STEP: i64 = 500;

#[derive(Serialize, Deserialize)]
pub struct ExpireLocks;

impl Expiry for ExpireLocks {
    const KIND: &'static str = "expire_locks";
    const NEXT_DEADLINE: &'static str = "SELECT min(due_at) FROM locks WHERE due_at > ?1";

    fn end_due(tx: &mut Tx) -> Result<bool, Stop> {
        let due = tx.select::<Lock>("WHERE due_at <= ?1 ORDER BY due_at LIMIT ?2", params![tx.now(), LOCKS_A_STEP])?;
        due.iter().try_for_each(|lock| Lock::current(tx, &lock.name).map(drop))?;
        Ok(due.len() as i64 == LOCKS_A_STEP)
    }
}
