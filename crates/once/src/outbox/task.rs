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
        /// Asked for while it was leased, by a change that the worker may not see.
        again_at: Option<Timestamp>,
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

fn id_of<T: Task>(task: &T) -> String {
    format!("{}:{}", T::KIND, task.name())
}

impl Tx<'_> {
    /// Makes sure that the task runs by `due`. A dead letter comes back to life; a call in flight is left alone.
    pub fn schedule<T: Task>(&mut self, task: &T, due: Timestamp) -> Result<(), Fault> {
        let id = id_of(task);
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
                again_at: None,
            },
        };
        self.make_due(row, due);
        Ok(())
    }

    /// Like [`Self::schedule`], but a run that is in flight does not count.
    pub fn schedule_again<T: Task>(&mut self, task: &T, due: Timestamp) -> Result<(), Fault> {
        match self.get::<TaskRow>(&id_of(task))?.filter(|row| row.fence.is_some()) {
            Some(row) if row.again_at.is_none_or(|again_at| due < again_at) => {
                self.put(TaskRow { again_at: Some(due), ..row })
            }
            Some(_) => {}
            None => self.schedule(task, due)?,
        }
        Ok(())
    }

    pub fn want_task(&mut self, task: &impl Task) {
        self.want::<TaskRow>(&id_of(task));
    }

    pub fn is_scheduled(&mut self, task: &impl Task) -> Result<bool, Fault> {
        Ok(self.get::<TaskRow>(&id_of(task))?.is_some())
    }

    pub(super) fn make_due(&mut self, row: TaskRow, due: Timestamp) {
        let attempts = if row.due_at.is_some() { row.attempts } else { 0 };
        self.put(TaskRow { due_at: Some(due), attempts, ..row });
        self.wake_at = Some(self.wake_at.map_or(due, |earlier| earlier.min(due)));
    }
}
