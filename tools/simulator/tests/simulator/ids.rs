//! Ids outlive releases and restores, and those of two deployments never meet.

use once::{Timestamp, keys::Key};
use serde_json::json;

use crate::{
    books::{books, make, pay},
    rig::{Rig, START_MS, rig},
};

const DEPLOYMENT: u64 = 0x1234_5678_9abc_def1;

fn deploy_as(rig: &Rig, deployment: u64) {
    rig.execute(&format!("UPDATE head SET deployment = {}", deployment as i64));
}

#[test]
fn a_transfers_id_holds_its_time_its_number_and_both_ends_of_the_deployments() {
    for (last_number, id) in
        [(0_i64, "01b8dac5-b400-7123-8000-000000005ef1"), ((1 << 48) - 2, "01b8dac5-b400-7123-bfff-ffffffffdef1")]
    {
        books(async |rig| {
            deploy_as(rig, DEPLOYMENT);
            rig.execute(&format!("UPDATE head SET last_number = {last_number}"));
            assert_eq!(rig.at(Timestamp::from_ms(START_MS), make(rig, pay("mint", "till", 1))).await["id"], id);
            assert_eq!(rig.get(&format!("/v1/transfers/{id}")).await["id"], id);
        });
    }
}

#[test]
fn another_deployments_id_finds_no_transfer_of_the_same_number() {
    books(async |rig| {
        deploy_as(rig, DEPLOYMENT);
        let path = format!("/v1/transfers/{}", make(rig, pay("mint", "till", 1)).await["id"].as_str().unwrap());
        for bit in [0, 13, 52, 63] {
            deploy_as(rig, DEPLOYMENT ^ 1 << bit);
            assert_eq!(rig.get(&path).await["code"], "not_found", "bit {bit}");
        }
    });
}

#[test]
fn an_events_id_and_a_keys_digest_depend_on_the_deployment() {
    books(async |rig| {
        let digest = async |name: &str| rig.read(|tx| Ok(Key::new(name.into(), "/", &()).unwrap().digest(tx))).await;
        let before = digest("k").await;
        deploy_as(rig, DEPLOYMENT);
        assert_eq!(rig.get("/v1/events").await["data"][1]["id"], "evt_123456789abcdef1_2");
        assert!(digest("k").await != before && digest("k").await != digest("other").await);
    });
}

#[test]
fn each_new_database_draws_its_deployment_and_notes_its_first_start() {
    rig(async |rig| {
        let head = async || rig.read(|tx| Ok((tx.deployment(), tx.first_start().ms()))).await;
        head().await;
        rig.sleep(1_000).await;
        assert_eq!(head().await, (0x9e37_79b9_7f4a_7c15, START_MS), "it is the rig's first draw");
    });
}

#[test]
fn after_a_restore_numbers_and_sequences_leap_by_the_clock_or_else_by_a_fixed_step() {
    const START_OF_2026_MS: i64 = 1_767_225_600_000;
    for (since_2026_ms, next) in [(1_000_000_000, 256_000_000_001_i64), (-1, (1 << 32) + 8)] {
        rig(async |rig| {
            rig.read(|_| Ok(())).await;
            rig.execute("UPDATE head SET last_number = 7, sequence = 7");
            let restore = rig.commit(|tx| {
                tx.begin_epoch();
                Ok([tx.next_number(), tx.emit("test.done", &json!({}))])
            });
            assert_eq!(rig.at(Timestamp::from_ms(START_OF_2026_MS + since_2026_ms), restore).await, [next; 2]);
        });
    }
}
