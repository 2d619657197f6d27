//! Runs tasks one at a time in an order drawn from the seed. Time passes only when none of them can run.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
    task::{Context, Wake, Waker},
};

use futures::{FutureExt, channel::oneshot, future::LocalBoxFuture};

use crate::random::Random;

/// Rises in the order in which tasks are spawned.
pub type TaskId = usize;
/// The instance that a task runs in. Clients and the outside world have none.
pub type Owner = Option<usize>;

/// A millisecond, and whether to wait for its end.
type Due = (i64, bool);
type Ready = Arc<Mutex<BTreeSet<TaskId>>>;

struct Task {
    owner: Owner,
    future: LocalBoxFuture<'static, ()>,
    waker: Waker,
}

struct Bell(TaskId, Ready);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.1.lock().expect("nothing panics under this lock").insert(self.0);
    }
}

pub enum Progress {
    Ran,
    Unwound(Owner, Box<dyn Any + Send>),
    /// No task can run, and no timer is set.
    Idle,
}

#[derive(Default)]
pub struct Executor {
    elapsed_ms: Cell<i64>,
    tasks: RefCell<BTreeMap<TaskId, Task>>,
    spawned: Cell<TaskId>,
    current: Cell<TaskId>,
    ready: Ready,
    timers: RefCell<BTreeMap<Due, Vec<oneshot::Sender<()>>>>,
    /// Paused instances, with the tasks that were woken meanwhile.
    paused: RefCell<BTreeMap<usize, Vec<Waker>>>,
}

impl Executor {
    /// Never jumps, unlike the clock that the product sees.
    pub fn elapsed_ms(&self) -> i64 {
        self.elapsed_ms.get()
    }

    pub fn current(&self) -> TaskId {
        self.current.get()
    }

    pub fn is_alive(&self, id: TaskId) -> bool {
        id == self.current() || self.tasks.borrow().contains_key(&id)
    }

    pub fn owners(&self) -> Vec<Owner> {
        self.tasks.borrow().values().map(|task| task.owner).collect()
    }

    pub fn spawn(&self, owner: Owner, future: impl Future<Output = ()> + 'static) {
        self.spawned.update(|count| count + 1);
        let id = self.spawned.get();
        let waker = Waker::from(Arc::new(Bell(id, self.ready.clone())));
        waker.wake_by_ref();
        self.tasks.borrow_mut().insert(id, Task { owner, future: Box::pin(future), waker });
    }

    pub fn sleep(&self, ms: i64) -> LocalBoxFuture<'static, ()> {
        self.timer(ms, false)
    }

    /// Ends once all else in that millisecond has run. Pauses and jumps of the clock start here, so none falls between
    /// a lease's commit and its worker's start, and workers start in the order of their leases.
    pub fn lull(&self, ms: i64) -> LocalBoxFuture<'static, ()> {
        self.timer(ms, true)
    }

    pub fn pause(&self, instance: usize) {
        self.paused.borrow_mut().entry(instance).or_default();
    }

    pub fn is_paused(&self, instance: usize) -> bool {
        self.paused.borrow().contains_key(&instance)
    }

    pub fn has_paused(&self) -> bool {
        !self.paused.borrow().is_empty()
    }

    pub fn resume(&self, instance: usize) {
        self.paused.borrow_mut().remove(&instance).into_iter().flatten().for_each(Waker::wake);
    }

    pub fn kill(&self, doomed: impl Fn(Owner) -> bool) {
        // Collected first, since a future may use the executor as it is dropped.
        let killed: Vec<_> = self.tasks.borrow_mut().extract_if(.., |_, task| doomed(task.owner)).collect();
        drop(killed);
    }

    pub fn step(&self, random: &Random) -> Progress {
        let Some(id) = self.take_ready(random) else { return self.advance() };
        let Some(mut task) = self.tasks.borrow_mut().remove(&id) else { return Progress::Ran };
        let paused = task
            .owner
            .and_then(|owner| self.paused.borrow_mut().get_mut(&owner).map(|woken| woken.push(task.waker.clone())));
        if paused.is_none() {
            self.current.set(id);
            match catch_unwind(AssertUnwindSafe(|| task.future.poll_unpin(&mut Context::from_waker(&task.waker)))) {
                Ok(poll) if poll.is_ready() => return Progress::Ran,
                Ok(_) => {}
                Err(cause) => return Progress::Unwound(task.owner, cause),
            }
        }
        self.tasks.borrow_mut().insert(id, task);
        Progress::Ran
    }

    fn take_ready(&self, random: &Random) -> Option<TaskId> {
        let mut ready = self.ready.lock().expect("nothing panics under this lock");
        let place = (!ready.is_empty()).then(|| random.below(ready.len()))?;
        let id = *ready.iter().nth(place)?;
        ready.take(&id)
    }

    fn advance(&self) -> Progress {
        let Some(((due_ms, _), sleepers)) = self.timers.borrow_mut().pop_first() else { return Progress::Idle };
        self.elapsed_ms.set(due_ms);
        for sleeper in sleepers {
            // A sleep may have been abandoned.
            let _ = sleeper.send(());
        }
        Progress::Ran
    }

    fn timer(&self, ms: i64, last: bool) -> LocalBoxFuture<'static, ()> {
        let (sender, receiver) = oneshot::channel();
        self.timers.borrow_mut().entry((self.elapsed_ms() + ms.max(0), last)).or_default().push(sender);
        Box::pin(receiver.map(drop))
    }
}
