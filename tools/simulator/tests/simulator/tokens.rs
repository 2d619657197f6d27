//! The counters in the key-value store.

use once::{Timestamp, commit::sweep_tokens};

use crate::{
    books::{books, make, pay},
    rig::{START_MS, rig},
};

#[test]
fn a_rate_is_counted_afresh_in_each_window() {
    rig(async |rig| {
        for _ in 0..2 {
            assert_eq!([(); 3].map(|()| rig.node.within_rate("calls", 2, 1_000)), [true, true, false]);
            rig.sleep(1_000).await;
        }
    });
}

#[test]
fn a_sweep_removes_a_counter_only_after_its_window() {
    rig(async |rig| {
        rig.node.count_in_window("calls", 1, 1_000);
        for (ms, left) in [(999, 1), (1_001, 0)] {
            rig.at(Timestamp::from_ms(START_MS + ms), async { sweep_tokens(&rig.node) }).await;
            assert_eq!(rig.host.tokens.0.borrow().len(), left);
        }
    });
}

#[test]
fn a_keys_token_is_given_back_after_its_commit() {
    books(async |rig| {
        make(rig, pay("mint", "till", 1)).await;
        rig.sleep(5).await;
        assert!(!rig.host.tokens.0.borrow().keys().any(|name| name.starts_with("key:")));
    });
}
