//! One leased task's turn: make the call, and write the result if the lease still holds.

use std::rc::Rc;

use futures::future::LocalBoxFuture;
use serde_json::json;

use super::{BackOff, Next, Setback, Task, task::TaskRow};
use crate::{Command, Node, Stop, Tx};

/// A turn, to be run once its lease is on disk.
pub type Job = Box<dyn FnOnce(&Node) -> LocalBoxFuture<'static, Result<(), Stop>>>;

pub fn start<T: Task>(tx: &mut Tx, leases: Vec<TaskRow>) -> Vec<Job> {
    let tasks: Vec<_> = leases.iter().map(|lease| serde_json::from_str::<T>(&lease.payload)).collect();
    tasks.iter().flatten().for_each(|task| task.prefetch(tx));
    let job = |(task, lease): (Result<T, serde_json::Error>, TaskRow)| {
        let task = task.map_err(|cause| Setback::Park(format!("its payload cannot be read: {cause}")));
        let prepare = |mut task: T| tx.attempt(|tx| task.prepare(tx)).map(|()| task).map_err(Setback::from);
        let task = task.and_then(prepare);
        // Preparing may have shown that the task is no longer needed.
        tx.get::<TaskRow>(&lease.id).ok()??;
        Some(match task {
            Ok(task) => job_of(task, lease),
            Err(setback) => fail(lease, T::MAX_ATTEMPTS, setback),
        })
    };
    tasks.into_iter().zip(leases).filter_map(job).collect()
}

fn job_of(task: impl Task, lease: TaskRow) -> Job {
    Box::new(|node| Box::pin(run(node.traced(lease.trace.clone()), task, lease)))
}

pub fn fail(lease: TaskRow, max_attempts: i64, setback: Setback) -> Job {
    Box::new(move |node| {
        let node = node.traced(lease.trace.clone());
        Box::pin(finish(node, lease, max_attempts, |_| {}, move |_| Err(setback.clone())))
    })
}

async fn run<T: Task>(node: Rc<Node>, task: T, lease: TaskRow) -> Result<(), Stop> {
    let outcome = task.call(&node, lease.attempts).await;
    let task = Rc::new(task);
    let same_task = task.clone();
    let settle = move |tx: &mut Tx| Ok(task.settle(outcome.as_ref().map_err(Setback::clone)?, tx)?);
    finish(node, lease, T::MAX_ATTEMPTS, move |tx| same_task.prefetch(tx), settle).await
}

async fn finish(
    node: Rc<Node>,
    lease: TaskRow,
    max_attempts: i64,
    prefetch: impl Fn(&mut Tx) + 'static,
    settle: impl Fn(&mut Tx) -> Result<Next, Setback> + 'static,
) -> Result<(), Stop> {
    let (id, back_off) = (lease.id.clone(), node.configured()?);
    match node.commit(Fenced { lease, max_attempts, back_off, prefetch, settle }).await? {
        Ending::Settled => {}
        Ending::LeaseLost => node.log("warn", "lease_lost", json!({"task": id})),
        Ending::Failed(row) => {
            let (level, event) = if row.due_at.is_some() { ("warn", "task_failed") } else { ("error", "dead_letter") };
            node.log(level, event, json!({"task": id, "attempts": row.attempts, "cause": row.last_error}));
        }
    }
    Ok(())
}

struct Fenced<P, S> {
    lease: TaskRow,
    max_attempts: i64,
    back_off: Rc<BackOff>,
    prefetch: P,
    settle: S,
}

enum Ending {
    Settled,
    /// The task was called off, or its lease lapsed and the result is another worker's to write.
    LeaseLost,
    Failed(TaskRow),
}

impl<P: Fn(&mut Tx) + 'static, S: Fn(&mut Tx) -> Result<Next, Setback> + 'static> Command for Fenced<P, S> {
    type Output = Ending;

    fn prefetch(&self, tx: &mut Tx) {
        tx.want::<TaskRow>(&self.lease.id);
        (self.prefetch)(tx);
    }

    fn decide(&self, tx: &mut Tx) -> Result<Ending, Stop> {
        if tx.get::<TaskRow>(&self.lease.id)?.is_none_or(|row| row.fence != self.lease.fence) {
            return Ok(Ending::LeaseLost);
        }
        let next = tx.attempt(&self.settle).unwrap_or_else(Next::Failed);
        // Read again, since settling may have called the task off or asked for another run.
        let Some(row) = tx.get::<TaskRow>(&self.lease.id)? else { return Ok(Ending::Settled) };
        let row = TaskRow { fence: None, ..row };
        let (due_at, cause) = match next {
            Next::Failed(Setback::Retry(cause)) if row.attempts < self.max_attempts => {
                (Some(tx.now().plus_ms(self.back_off.delay_ms(row.attempts, tx.random()))), cause)
            }
            Next::Failed(Setback::Retry(cause) | Setback::Park(cause)) => (None, cause),
            Next::Done | Next::Again(_) => {
                match row.again_at.into_iter().chain(if let Next::Again(due) = next { Some(due) } else { None }).min() {
                    None => tx.remove_task(&row.id)?,
                    due_at => tx.put_task(TaskRow { due_at, attempts: 0, last_error: None, again_at: None, ..row })?,
                }
                return Ok(Ending::Settled);
            }
        };
        let failed = TaskRow { due_at, last_error: Some(cause), ..row };
        tx.put_task(failed.clone())?;
        Ok(Ending::Failed(failed))
    }
}
