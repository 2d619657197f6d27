//! What readers of the journal are told about it.

use once::{Timestamp, journal};

use crate::rig::{START_MS, rig};

#[test]
fn a_readers_lag_is_the_age_of_the_first_event_that_it_has_not_read() {
    rig(async |rig| {
        let at = |ms| Timestamp::from_ms(START_MS + ms);
        for ms in [10, 30] {
            rig.at(at(ms), rig.commit(|tx| Ok(tx.emit("test.done", &())))).await;
        }
        for (read, now_ms, lag_ms) in [(0, 100, 90), (1, 100, 70), (2, 100, 0), (0, 5, 0)] {
            assert_eq!(rig.at(at(now_ms), rig.read(|tx| journal::lag_ms(tx, read))).await, lag_ms);
        }
    });
}

#[test]
fn a_subject_lists_its_types_of_event() {
    let types: Vec<_> = ledger::PRESENTERS[0].types().collect();
    assert_eq!(types, ["account.opened", "account.frozen", "account.unfrozen"]);
}

#[test]
fn an_event_with_a_damaged_trace_is_unreadable_and_panics_no_reader() {
    for trace in ["00-short".into(), "é".repeat(55)] {
        rig(async |rig| {
            rig.commit(|tx| Ok(tx.emit("test.done", &()))).await;
            rig.execute(&format!("UPDATE journal SET trace = '{trace}'"));
            assert_eq!(rig.get("/v1/events").await["code"], "unreadable_row");
        });
    }
}
