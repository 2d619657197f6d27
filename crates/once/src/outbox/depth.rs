//! How much work is outstanding.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Fault, Timestamp, Tx, params};

#[derive(Serialize, JsonSchema)]
pub struct LaneDepth {
    /// A kind of task, and after a slash its destination.
    pub lane: String,
    /// Tasks that are due, running or backing off. Timers that are not due yet do not count.
    pub depth: i64,
    /// How long the most overdue has waited for its turn.
    pub overdue_ms: i64,
    pub dead_letters: i64,
}

/// Finished tasks leave no row, so this reads only what is outstanding.
pub fn depths(tx: &mut Tx) -> Result<Vec<LaneDepth>, Fault> {
    let query = "SELECT kind, count(CASE WHEN due_at <= ?1 OR attempts > 0 THEN due_at END), min(due_at), \
        count(*) - count(due_at) FROM tasks GROUP BY kind ORDER BY kind";
    let now = tx.now();
    let rows = tx.query(query, params![now])?.into_iter().map(|mut row| {
        let (lane, depth, first_due) =
            (row.take("kind")?, row.take("depth")?, row.take::<Option<Timestamp>>("due_at")?);
        let overdue_ms = first_due.map_or(0, |due| now.ms_since(due).max(0));
        Ok(LaneDepth { lane, depth, overdue_ms, dead_letters: row.take("dead")? })
    });
    rows.collect()
}
