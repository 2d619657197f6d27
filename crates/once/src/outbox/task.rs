//! What a subject writes to add a kind of task.

use std::rc::Rc;

use futures::future::LocalBoxFuture;
use serde::{Serialize, de::DeserializeOwned};

use super::lease;
use crate::{Fault, Node, Problem, Stop, Timestamp, Tx, ports::Unknown, store::to_json};

crate::row! {
    pub struct TaskRow in "tasks" {
        id: String,
        kind: String,
        payload: String,
        /// While the task is leased, the end of the lease. A dead letter has none.
        due_at: Option<Timestamp>,
        attempts: i64,
        /// Names the lease. Only the worker that holds this number may write a result.
        fence: Option<i64>,
        last_error: Option<String>,
        created_at: Timestamp,
    }
}

pub trait Task: Serialize + DeserializeOwned + 'static {
    const KIND: &'static str;
    /// Each kind has its own share, so a slow destination holds up no other.
    const MAX_IN_FLIGHT: i64;
    const MAX_ATTEMPTS: i64;
    type Outcome: 'static;

    /// Tells this task from others of its kind. Scheduling the same one twice makes one task.
    fn name(&self) -> String;

    /// Makes the outside call. It may run again after a crash or a lapsed lease.
    fn call(&self, node: &Rc<Node>, attempt: i64) -> impl Future<Output = Result<Self::Outcome, Setback>>;

    /// Writes the result. It takes effect only while the lease is still this worker's.
    fn settle(&self, outcome: &Self::Outcome, tx: &mut Tx) -> Result<Next, Stop>;
}

pub enum Next {
    Done,
    Again(Timestamp),
}

#[derive(Clone, Debug)]
pub enum Setback {
    /// Try again after a back-off.
    Retry(String),
    /// Trying again cannot help until an operator has acted.
    Park(String),
}

impl From<Unknown> for Setback {
    fn from(Unknown(cause): Unknown) -> Self {
        Self::Retry(cause)
    }
}

impl From<Stop> for Setback {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Fault(Fault::Unreadable(cause)) => Self::Park(cause),
            other => Self::Retry(Problem::from(other).detail),
        }
    }
}

/// A kind of task with its type erased, for the app's list.
pub struct TaskKind {
    pub(super) name: &'static str,
    pub(super) max_in_flight: i64,
    pub(super) run: fn(Rc<Node>, TaskRow) -> LocalBoxFuture<'static, Result<(), Stop>>,
}

impl TaskKind {
    pub const fn of<T: Task>() -> Self {
        Self { name: T::KIND, max_in_flight: T::MAX_IN_FLIGHT, run: |node, row| Box::pin(lease::run::<T>(node, row)) }
    }
}

impl Tx<'_> {
    /// Makes sure that the task runs by `due`. A dead letter comes back to life; a call in flight is left alone.
    pub fn schedule<T: Task>(&mut self, task: &T, due: Timestamp) -> Result<(), Fault> {
        let id = format!("{}:{}", T::KIND, task.name());
        let row = match self.get::<TaskRow>(&id)? {
            Some(row) if row.fence.is_some() || row.due_at.is_some_and(|due_at| due_at <= due) => return Ok(()),
            Some(row) => row,
            None => TaskRow {
                id,
                kind: T::KIND.into(),
                payload: to_json(task),
                due_at: None,
                attempts: 0,
                fence: None,
                last_error: None,
                created_at: self.now(),
            },
        };
        self.make_due(row, due);
        Ok(())
    }

    pub(super) fn make_due(&mut self, row: TaskRow, due: Timestamp) {
        let attempts = if row.due_at.is_some() { row.attempts } else { 0 };
        self.put(TaskRow { due_at: Some(due), attempts, ..row });
        self.wake_at = Some(self.wake_at.map_or(due, |earlier| earlier.min(due)));
    }
}
