//! Waiting for stored state to change. A change that this instance makes is heard at once; others are found by reading.

use std::{cell::RefCell, collections::BTreeMap};

use futures::{
    channel::oneshot,
    future::{Either, select},
};

use super::tokens::Tally;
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
struct Listeners(RefCell<BTreeMap<String, Vec<oneshot::Sender<Option<String>>>>>);

impl Tx<'_> {
    pub fn signal(&mut self, topic: String) {
        self.aftermath.signals.push((topic, None));
    }

    /// Like [`Self::signal`], and saves whoever [listens](Node::listen) a read.
    pub fn announce(&mut self, topic: String, news: String) {
        self.aftermath.signals.push((topic, Some(news)));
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
        let began = self.host.now();
        let mut waiters = Tally::new(self, "waiters", WAIT_MS);
        let (mut reads, mut slept_ms) = (0, 0);
        loop {
            let value = self.read(&read).await;
            // The clock may have stepped back.
            let waited_ms = self.host.now().ms_since(began).max(slept_ms);
            if value.as_ref().map_or(true, &is_final) || waited_ms >= wait.limit_ms {
                break value;
            }
            // Most waits end at the first pause, and need not pay for being counted.
            reads += 1;
            if reads == 2 && waiters.others_beside(1) >= WAITERS {
                break value;
            }
            let pause_ms = poll_pause_ms(waited_ms).max(wait.pause_ms).min(wait.limit_ms - waited_ms);
            if self.listen(wait.topic, pause_ms).await.is_none() {
                slept_ms += pause_ms;
            }
        }
    }

    /// Waits for this instance to commit a signal, and gives any news that came with it.
    pub async fn listen(&self, topic: &str, limit_ms: i64) -> Option<Option<String>> {
        let ((listener, heard), listeners) = (oneshot::channel(), self.state::<Listeners>());
        listeners.0.borrow_mut().entry(topic.into()).or_default().push(listener);
        if let Either::Left((news, _)) = select(heard, self.host.sleep(limit_ms)).await {
            return news.ok();
        }
        listeners.0.borrow_mut().retain(|_, listening| {
            listening.retain(|listener| !listener.is_canceled());
            !listening.is_empty()
        });
        None
    }

    pub(super) fn tell_waiters(&self, topic: &str, news: Option<String>) {
        for listener in self.state::<Listeners>().0.borrow_mut().remove(topic).into_iter().flatten() {
            // One that has gone needs no news.
            let _ = listener.send(news.clone());
        }
    }
}
