//! Leaves out most polls that would find nothing new, since they would take most of a run.
//!
//! A task that keeps napping while nothing is committed is polling. Its naps grow, and the next commit ends them. None is
//! shorter than was asked, so the product sees only a late timer.

use std::{cell::RefCell, collections::BTreeMap};

use futures::{
    FutureExt,
    channel::oneshot,
    future::{LocalBoxFuture, join, select},
};

use crate::executor::{Executor, TaskId};

/// A longer sleep is for something that is due.
const NAP_MS: i64 = 250;
const PUNCTUAL_NAPS: u32 = 2;
const GROWTH: i64 = 4;
const LONGEST_MS: i64 = 3_000;

#[derive(Default)]
pub struct Polls {
    /// Since the last commit.
    naps: RefCell<BTreeMap<TaskId, u32>>,
    oversleeping: RefCell<Vec<oneshot::Sender<()>>>,
}

impl Polls {
    pub fn sleep(&self, executor: &Executor, ms: i64) -> LocalBoxFuture<'static, ()> {
        let asked = executor.sleep(ms);
        if !(1..=NAP_MS).contains(&ms) {
            return asked;
        }
        let naps = *self.naps.borrow_mut().entry(executor.current()).and_modify(|naps| *naps += 1).or_insert(1);
        if naps <= PUNCTUAL_NAPS {
            return asked;
        }
        let grown_ms = ms.saturating_mul(GROWTH.saturating_pow(naps - PUNCTUAL_NAPS)).min(LONGEST_MS);
        let (sleeper, commit) = oneshot::channel();
        self.oversleeping.borrow_mut().push(sleeper);
        Box::pin(join(asked, select(executor.sleep(grown_ms), commit)).map(drop))
    }

    pub fn note_commit(&self) {
        self.naps.take();
        // Dropping a sender wakes its sleeper.
        self.oversleeping.take();
    }
}
