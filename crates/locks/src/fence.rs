//! Keeps out the write of a holder whose lease has ended, however long it paused.

use once::{Id, Problem, Stop, Tx};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::lock::{Lock, Mode};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fence {
    lock: Id,
    token: i64,
}

impl Fence {
    pub fn prefetch(&self, tx: &mut Tx) {
        tx.want::<Lock>(&self.lock);
    }

    pub fn check(&self, tx: &mut Tx) -> Result<(), Stop> {
        if Lock::load(tx, &self.lock)?
            .holders
            .iter()
            .any(|holder| holder.token == self.token && holder.mode == Mode::Exclusive)
        {
            return Ok(());
        }
        let cause = format!(
            "The token {} does not hold {:?} exclusively. Acquire the lock and read again.",
            self.token, *self.lock
        );
        Err(Problem::new(422, "stale_fence", cause).into())
    }
}
