//! A hold is over from the millisecond of its deadline, with no sweep.

use once::Timestamp;
use serde_json::{Value, json};

use crate::books::{act, books, hold, make, pay};

fn deadline(held: &Value) -> Timestamp {
    held["expires_at"].as_str().unwrap().parse().unwrap()
}

#[test]
fn a_hold_can_be_committed_until_the_millisecond_before_its_deadline() {
    for (late_ms, field, expected) in [(-1, "status", "committed"), (0, "code", "hold_expired")] {
        books(async |rig| {
            let held = make(rig, hold("mint", "till", 5)).await;
            let reply = rig.at(deadline(&held).plus_ms(late_ms), act(rig, &held, "commit", json!({}))).await;
            assert_eq!(reply[field], expected);
        });
    }
}

#[test]
fn what_a_hold_promised_is_free_at_its_deadline() {
    books(async |rig| {
        make(rig, pay("mint", "till", 5)).await;
        let deadline = deadline(&make(rig, hold("till", "mint", 5)).await);
        for (late_ms, available) in [(-1, 0), (0, 5)] {
            let now = deadline.plus_ms(late_ms);
            assert_eq!(rig.at(now, rig.get("/v1/accounts/till")).await["available"], available);
            assert_eq!(rig.at(now, rig.get("/v1/balances?prefix=till")).await["data"][0]["available"], available);
            // The end of the hold raises the payee's version too.
            assert_eq!(rig.at(now, rig.get("/v1/accounts/mint")).await["version"], 3 + late_ms);
        }
        assert_eq!(rig.at(deadline, make(rig, pay("till", "mint", 5))).await["status"], "committed");
    });
}

#[test]
fn a_hold_that_was_refused_as_expired_stays_so_when_the_clock_steps_back() {
    books(async |rig| {
        let held = make(rig, hold("mint", "till", 5)).await;
        for late_ms in [0, -1_000] {
            let reply = rig.at(deadline(&held).plus_ms(late_ms), act(rig, &held, "commit", json!({}))).await;
            assert_eq!(reply["code"], "hold_expired");
        }
    });
}
