//! Time, in milliseconds since the UNIX epoch.

use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::{SystemTime, UNIX_EPOCH},
};

pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("the clock is past 1970").as_millis() as i64
}

/// Now, but never the same twice: a test can make several snapshots in a millisecond, and the last must be newest.
pub(crate) fn distinct_now_ms() -> i64 {
    static LAST_MS: AtomicI64 = AtomicI64::new(0);
    LAST_MS.fetch_max(now_ms(), Relaxed);
    LAST_MS.fetch_add(1, Relaxed)
}
