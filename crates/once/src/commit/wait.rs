//! Waiting for stored state to change. A change that this instance makes is heard at once; others are found by reading.

use std::{cell::RefCell, collections::BTreeMap};

use futures::{channel::oneshot, future::select};

use super::tokens;
use crate::{
    Node, Stop, Tx,
    limits::{WAIT_MS, WAITERS},
};

/// Quick at first, and slower the longer it has taken.
pub fn poll_pause_ms(waited_ms: i64) -> i64 {
    (waited_ms / 4).clamp(2, 250)
}

#[derive(Clone, Copy, Default)]
pub struct Wait<'a> {
    pub limit_ms: i64,
    /// What the change will pass to [`Tx::signal`].
    pub topic: &'a str,
    /// The shortest pause between reads. It can be long where this instance is likely to make the change.
    pub pause_ms: i64,
}

#[derive(Default)]
struct Listeners(RefCell<BTreeMap<String, Vec<oneshot::Sender<()>>>>);

impl Tx<'_> {
    pub fn signal(&mut self, topic: String) {
        self.aftermath.signals.push(topic);
    }
}

impl Node {
    /// Reads until the value is final, the time is up or the node has too many waiters.
    pub async fn wait<T>(
        &self,
        wait: Wait<'_>,
        read: impl Fn(&mut Tx) -> Result<T, Stop>,
        is_final: impl Fn(&T) -> bool,
    ) -> Result<T, Stop> {
        let (began, listeners) = (self.host.now(), self.state::<Listeners>());
        let (waiters, mut counted) = (tokens::counter_name("waiters", began, WAIT_MS), false);
        let mut reads = 0;
        let value = loop {
            let value = self.read(&read).await;
            let waited_ms = self.host.now().ms_since(began);
            if value.as_ref().map_or(true, &is_final) || waited_ms >= wait.limit_ms {
                break value;
            }
            // Most waits end at the first pause, and need not pay for being counted.
            reads += 1;
            if reads == 2 {
                counted = true;
                if self.host.tokens().increment(&waiters, 1).is_some_and(|count| count > WAITERS) {
                    break value;
                }
            }
            let (listener, heard) = oneshot::channel();
            listeners.0.borrow_mut().entry(wait.topic.into()).or_default().push(listener);
            let pause_ms = poll_pause_ms(waited_ms).max(wait.pause_ms).min(wait.limit_ms - waited_ms);
            drop(select(heard, self.host.sleep(pause_ms)).await);
            listeners.0.borrow_mut().retain(|_, listening| {
                listening.retain(|listener| !listener.is_canceled());
                !listening.is_empty()
            });
        };
        if counted {
            self.host.tokens().increment(&waiters, -1);
        }
        value
    }

    pub(super) fn tell_waiters(&self, topic: &str) {
        // Dropping a sender wakes its receiver.
        self.state::<Listeners>().0.borrow_mut().remove(topic);
    }
}
