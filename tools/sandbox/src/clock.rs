//! Time, in milliseconds since the UNIX epoch.

use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::{SystemTime, UNIX_EPOCH},
};

pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("the clock is past 1970").as_millis() as i64
}

/// Just after now, and later at every call: a test can make several snapshots within a millisecond, and the last must
/// be the newest.
pub(crate) fn distinct_now_ms() -> i64 {
    static LAST_MS: AtomicI64 = AtomicI64::new(0);
    LAST_MS.fetch_max(now_ms() + 1, Relaxed);
    LAST_MS.fetch_add(1, Relaxed)
}
