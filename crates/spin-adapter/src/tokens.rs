//! Counters on Spin's key-value atomics.

use std::{
    cell::{Cell, RefCell},
    time::{Duration, Instant},
};

use once::ports::Tokens;

use crate::bindings::wasi::keyvalue::{
    atomics, batch,
    store::{self, Bucket, Error},
};

/// A store that is away can take seconds to say so, and each call stalls the whole instance.
const REST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct KeyValue {
    bucket: RefCell<Option<Bucket>>,
    failed_at: Cell<Option<Instant>>,
}

impl KeyValue {
    fn ask<T>(&self, call: impl FnOnce(&Bucket) -> Result<T, Error>) -> Option<T> {
        if self.failed_at.get().is_some_and(|at| at.elapsed() < REST) {
            return None;
        }
        let bucket = self.bucket.take().map_or_else(|| store::open("default"), Ok);
        let answer = bucket.and_then(|bucket| call(self.bucket.borrow_mut().insert(bucket)));
        self.failed_at.set(answer.is_err().then(Instant::now));
        answer.ok()
    }
}

impl Tokens for KeyValue {
    fn increment(&self, name: &str, by: i64) -> Option<i64> {
        self.ask(|bucket| atomics::increment(bucket, name, by))
    }

    /// What stays behind is swept later.
    fn delete(&self, names: &[String]) {
        self.ask(|bucket| batch::delete_many(bucket, names));
    }

    /// Spin gives them all in one page.
    fn names(&self) -> Vec<String> {
        self.ask(|bucket| bucket.list_keys(None)).map(|page| page.keys).unwrap_or_default()
    }
}
