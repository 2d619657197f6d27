//! What an instance is running, and spawning that starts the work at once.
//!
//! `wit_bindgen::spawn` only queues a future. If the spawner then goes to sleep while its request has other futures
//! asleep, nothing polls the new one until some unrelated timer fires. So whoever has spawned asks to be polled again.

use std::{cell::Cell, future::poll_fn, pin::pin, rc::Rc};

thread_local! {
    static HAS_SPAWNED: Cell<bool> = const { Cell::new(false) };
    static LIVE: Cell<usize> = const { Cell::new(0) };
    static REQUESTS: Rc<()> = Rc::new(());
}

/// The request is in progress for as long as this is held.
pub fn enter_request() -> Rc<()> {
    REQUESTS.with(Rc::clone)
}

pub fn requests() -> usize {
    REQUESTS.with(Rc::strong_count) - 1
}

pub fn spawn(work: impl Future<Output = ()> + 'static) {
    HAS_SPAWNED.set(true);
    LIVE.set(LIVE.get() + 1);
    wit_bindgen::spawn(async {
        starting_its_spawns(work).await;
        LIVE.set(LIVE.get() - 1);
    });
}

/// The spawned futures that have not ended.
pub fn count() -> usize {
    LIVE.get()
}

/// Every future that may call [`spawn`] runs inside this.
pub async fn starting_its_spawns<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| {
        let poll = work.as_mut().poll(context);
        if HAS_SPAWNED.replace(false) && poll.is_pending() {
            context.waker().wake_by_ref();
        }
        poll
    })
    .await
}

#[cfg(test)]
mod tests {
    use std::{
        future::pending,
        sync::{
            Arc,
            atomic::{AtomicUsize, Ordering},
        },
        task::{Context, Wake, Waker},
    };

    use super::*;

    struct Wakes(AtomicUsize);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }

    #[test]
    fn a_future_that_spawns_and_then_sleeps_is_woken_once() {
        let wakes = Arc::new(Wakes(AtomicUsize::new(0)));
        let waker = Waker::from(wakes.clone());
        let mut sleeper = pin!(starting_its_spawns(async {
            spawn(async {});
            pending::<()>().await
        }));
        for _ in 0..3 {
            assert!(sleeper.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        }
        assert_eq!(wakes.0.load(Ordering::Relaxed), 1);
    }
}
