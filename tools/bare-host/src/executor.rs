//! Runs tasks in the order of their spawning. Time passes only when all are asleep.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
};

use futures::{FutureExt, channel::oneshot, future::LocalBoxFuture};

/// Far more than any sound work takes.
const MAX_TURNS: usize = 100_000;

#[derive(Default)]
pub struct Executor {
    elapsed_ms: Cell<i64>,
    timers: RefCell<BTreeMap<i64, Vec<oneshot::Sender<()>>>>,
    tasks: RefCell<Vec<LocalBoxFuture<'static, ()>>>,
}

#[derive(Default)]
struct Bell(AtomicBool);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

impl Executor {
    pub fn elapsed_ms(&self) -> i64 {
        self.elapsed_ms.get()
    }

    /// With none of the turns between.
    pub fn skip(&self, ms: i64) {
        self.elapsed_ms.update(|elapsed_ms| elapsed_ms + ms);
    }

    pub fn sleep(&self, ms: i64) -> LocalBoxFuture<'static, ()> {
        let (timer, ended) = oneshot::channel();
        self.timers.borrow_mut().entry(self.elapsed_ms() + ms.max(0)).or_default().push(timer);
        Box::pin(ended.map(drop))
    }

    pub fn spawn(&self, work: LocalBoxFuture<'static, ()>) {
        self.tasks.borrow_mut().push(work);
    }

    /// Runs all tasks until this one ends.
    pub fn finish<T>(&self, work: impl Future<Output = T>) -> T {
        let bell = Arc::new(Bell::default());
        let waker = Waker::from(bell.clone());
        let (mut work, mut context) = (pin!(work), Context::from_waker(&waker));
        for _ in 0..MAX_TURNS {
            if let Poll::Ready(outcome) = work.poll_unpin(&mut context) {
                return outcome;
            }
            let mut tasks = self.tasks.take();
            tasks.retain_mut(|task| task.poll_unpin(&mut context).is_pending());
            let has_spawned = !self.tasks.borrow().is_empty();
            self.tasks.borrow_mut().splice(..0, tasks);
            if !bell.0.swap(false, Relaxed) && !has_spawned {
                // Dropping a timer ends its sleep.
                let (due_ms, _) = self.timers.borrow_mut().pop_first().expect("it waits for what will never come");
                self.elapsed_ms.update(|elapsed_ms| elapsed_ms.max(due_ms));
            }
        }
        panic!("the work does not come to an end");
    }

    /// Tasks refer to their host, which would otherwise never be dropped.
    pub fn stop(&self) {
        drop(self.tasks.take());
    }
}
