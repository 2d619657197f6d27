//! One task's turn: take a lease, make the call, and write the result if the lease still holds.

use std::rc::Rc;

use serde_json::json;

use super::{BackOff, Kinds, Next, Setback, Task, task::TaskRow};
use crate::{Fault, Node, Stop, Timestamp, Tx, limits::LEASE_MS, params};

#[derive(Default)]
pub struct Round {
    pub leased: Vec<TaskRow>,
    /// When a task that is not due yet will be, or a lease will lapse.
    pub next_due: Option<Timestamp>,
}

/// Leases what is due, as far as each kind has room.
pub fn take(tx: &mut Tx, kinds: Kinds) -> Result<Round, Fault> {
    let (mut round, now) = (Round::default(), tx.now());
    let mut name = String::new();
    // Stepping through the index costs the same whatever the backlog.
    while let Some(next) =
        tx.scalar("SELECT min(kind) FROM tasks WHERE due_at IS NOT NULL AND kind > ?1", params![name])?
    {
        name = next;
        let kind = kinds.iter().copied().flatten().find(|kind| kind.name == name);
        let in_flight = "SELECT count(*) FROM tasks WHERE fence IS NOT NULL AND kind = ?1 AND due_at > ?2";
        let room = kind.map_or(1, |kind| kind.max_in_flight) - tx.scalar(in_flight, params![name, now])?.unwrap_or(0);
        let due = "WHERE kind = ?1 AND due_at <= ?2 ORDER BY due_at LIMIT ?3";
        for row in tx.select::<TaskRow>(due, params![name, now, room.max(0)])? {
            // Another command of this group may have settled or leased it.
            if row.due_at.is_some_and(|due_at| due_at <= now) {
                let (due_at, fence) = (Some(now.plus_ms(LEASE_MS)), Some(tx.next_number()));
                let row = TaskRow { due_at, fence, attempts: row.attempts + 1, ..row };
                tx.put(row.clone());
                round.leased.push(row);
            }
        }
        let later = tx.scalar("SELECT min(due_at) FROM tasks WHERE kind = ?1 AND due_at > ?2", params![name, now])?;
        round.next_due = round.next_due.into_iter().chain(later).min();
    }
    Ok(round)
}

pub async fn run<T: Task>(node: Rc<Node>, lease: TaskRow) -> Result<(), Stop> {
    let task: T = match serde_json::from_str(&lease.payload) {
        Ok(task) => task,
        Err(cause) => return park(node, lease, format!("its payload cannot be read: {cause}")).await,
    };
    let outcome = task.call(&node, lease.attempts).await;
    finish(node, lease, T::MAX_ATTEMPTS, move |tx| Ok(task.settle(outcome.as_ref().map_err(Setback::clone)?, tx)?))
        .await
}

pub async fn park(node: Rc<Node>, lease: TaskRow, cause: String) -> Result<(), Stop> {
    finish(node, lease, 0, move |_| Err(Setback::Park(cause.clone()))).await
}

async fn finish(
    node: Rc<Node>,
    lease: TaskRow,
    max_attempts: i64,
    settle: impl Fn(&mut Tx) -> Result<Next, Setback> + 'static,
) -> Result<(), Stop> {
    let back_off = node.configured::<BackOff>()?;
    let id = lease.id.clone();
    let fenced = move |tx: &mut Tx| {
        let Some(row) = tx.get::<TaskRow>(&lease.id)?.filter(|row| row.fence == lease.fence) else {
            return Ok(Ending::LeaseLost);
        };
        let row = TaskRow { fence: None, ..row };
        let (due_at, cause) = match tx.attempt(&settle) {
            Ok(next) => {
                // Read again, since settling may itself have asked for another run.
                let again_at = tx.require::<TaskRow>(&row.id)?.again_at;
                match again_at.into_iter().chain(if let Next::Again(due) = next { Some(due) } else { None }).min() {
                    None => tx.delete::<TaskRow>(row.id),
                    due_at => tx.put(TaskRow { due_at, attempts: 0, last_error: None, again_at: None, ..row }),
                }
                return Ok(Ending::Settled);
            }
            Err(Setback::Retry(cause)) if row.attempts < max_attempts => {
                (Some(tx.now().plus_ms(back_off.delay_ms(row.attempts, tx.random()))), cause)
            }
            Err(Setback::Retry(cause) | Setback::Park(cause)) => (None, cause),
        };
        let failed = TaskRow { due_at, last_error: Some(cause), ..row };
        tx.put(failed.clone());
        Ok(Ending::Failed(failed))
    };
    match node.commit(fenced).await? {
        Ending::Settled => {}
        Ending::LeaseLost => node.log("warn", "lease_lost", json!({"task": id})),
        Ending::Failed(row) => {
            let (level, event) = if row.due_at.is_some() { ("warn", "task_failed") } else { ("error", "dead_letter") };
            node.log(level, event, json!({"task": id, "attempts": row.attempts, "cause": row.last_error}));
        }
    }
    Ok(())
}

enum Ending {
    Settled,
    /// It lapsed and another worker took it, so the result is that worker's to write.
    LeaseLost,
    Failed(TaskRow),
}
