//! Counters on Spin's key-value atomics.

use std::cell::OnceCell;

use once::ports::Tokens;

use crate::bindings::wasi::keyvalue::{
    atomics, batch,
    store::{self, Bucket},
};

#[derive(Default)]
pub struct KeyValue(OnceCell<Option<Bucket>>);

impl KeyValue {
    fn bucket(&self) -> Option<&Bucket> {
        self.0.get_or_init(|| store::open("default").ok()).as_ref()
    }
}

impl Tokens for KeyValue {
    fn increment(&self, name: &str, by: i64) -> Option<i64> {
        atomics::increment(self.bucket()?, name, by).ok()
    }

    fn delete(&self, names: &[String]) {
        // What stays behind is swept later.
        let _ = self.bucket().map(|bucket| batch::delete_many(bucket, names));
    }

    /// The first page is enough, since every sweep starts afresh.
    fn names(&self) -> Vec<String> {
        self.bucket().and_then(|bucket| bucket.list_keys(None).ok()).map(|page| page.keys).unwrap_or_default()
    }
}
