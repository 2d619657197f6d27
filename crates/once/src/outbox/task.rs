//! What a subject writes to add a kind of task.

use std::rc::Rc;

use serde::{Serialize, de::DeserializeOwned};

use super::{
    Kinds, Terms,
    lease::{self, Job},
};
use crate::{Fault, Node, Problem, Stop, Timestamp, Trace, Tx, limits::LEASE_MS, ports::Unknown};

crate::row! {
    pub struct TaskRow in "tasks" {
        id: String,
        /// Its lane: the kind, and after a slash the destination if it has one.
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
        trace: Option<Trace>,
    }
}

pub trait Task: Serialize + DeserializeOwned + 'static {
    const KIND: &'static str;
    /// Each lane has its own share, so a slow destination holds up no other.
    const MAX_IN_FLIGHT: i64;
    const MAX_ATTEMPTS: i64;
    /// False for a task that serves many requests, and so belongs to no one trace.
    const TRACED: bool = true;
    type Outcome: 'static;

    /// Tells this task from others of its kind. Scheduling the same one twice makes one task.
    fn name(&self) -> String;

    /// Gives each destination a lane of its own.
    fn destination(&self) -> Option<&str> {
        None
    }

    /// A destination's own terms, in place of the kind's.
    fn terms(_tx: &mut Tx, _destination: &str) -> Result<Option<Terms>, Fault> {
        Ok(None)
    }

    /// For a kind that follows a cursor: when the drainer should next ask. If that is now, [`Self::feed`] runs.
    fn watch(_node: &Node, _tx: &mut Tx) -> Result<Option<Timestamp>, Stop> {
        Ok(None)
    }

    /// Makes tasks from the cursor.
    fn feed(_tx: &mut Tx) -> Result<(), Stop> {
        Ok(())
    }

    /// Names the rows that preparing and settling will read.
    fn prefetch(&self, _tx: &mut Tx) {}

    /// Runs in the transaction that takes the lease, to read what the call needs or to note that it may be made.
    fn prepare(&mut self, _tx: &mut Tx) -> Result<(), Stop> {
        Ok(())
    }

    /// Makes the outside call. It may run again after a crash or a lapsed lease.
    fn call(&self, node: &Rc<Node>, attempt: i64) -> impl Future<Output = Result<Self::Outcome, Setback>>;

    /// Writes the result. It takes effect only while the lease is still this worker's.
    fn settle(&self, outcome: &Self::Outcome, tx: &mut Tx) -> Result<Next, Stop>;
}

pub enum Next {
    Done,
    Again(Timestamp),
    /// The attempt failed, and what settling wrote about it is kept.
    Failed(Setback),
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
    name: &'static str,
    max_in_flight: i64,
    terms: fn(&mut Tx, &str) -> Result<Option<Terms>, Fault>,
    pub(super) watch: fn(&Node, &mut Tx) -> Result<Option<Timestamp>, Stop>,
    pub(super) feed: fn(&mut Tx) -> Result<(), Stop>,
    pub(super) start: fn(&mut Tx, Vec<TaskRow>) -> Vec<Job>,
}

impl TaskKind {
    pub(super) const UNKNOWN: Self = Self {
        name: "",
        max_in_flight: 1,
        terms: |_, _| Ok(None),
        watch: |_, _| Ok(None),
        feed: |_| Ok(()),
        start: |_, leases| {
            let setback = Setback::Park("this build knows no task of its kind".into());
            leases.into_iter().map(|lease| lease::fail(lease, 0, setback.clone())).collect()
        },
    };

    pub const fn of<T: Task>() -> Self {
        Self {
            name: T::KIND,
            max_in_flight: T::MAX_IN_FLIGHT,
            terms: T::terms,
            watch: T::watch,
            feed: T::feed,
            start: lease::start::<T>,
        }
    }

    pub(super) fn find(kinds: Kinds, lane: &str) -> Option<&'static Self> {
        let name = lane.split_once('/').map_or(lane, |(name, _)| name);
        kinds.iter().copied().flatten().find(|kind| kind.name == name)
    }

    /// A destination that cannot be read gets the kind's terms, so that its tasks run and report the fault.
    pub(super) fn terms(&self, tx: &mut Tx, lane: &str) -> Terms {
        let own = lane.split_once('/').and_then(|(_, destination)| (self.terms)(tx, destination).ok()?);
        own.unwrap_or(Terms { max_in_flight: self.max_in_flight, lease_ms: LEASE_MS })
    }
}
