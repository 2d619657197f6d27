//! A pending transfer ends once.

use harness::{at_once, eventually};
use serde_json::{Value, json};

use crate::{
    batches::{BATCH, keyed},
    transfers::pay,
    world::{World, edited, expect, refused},
};

pub fn hold(transfer: &Value, expires_in_ms: i64) -> Value {
    edited(transfer, json!({"hold": {"expires_in_ms": expires_in_ms}}))
}

const HOUR_MS: i64 = 3_600_000;

fn funds(world: &World, id: &str) -> [Value; 3] {
    let account = world.account(id);
    ["balance", "held", "available"].map(|field| account[field].clone())
}

#[test]
fn the_sixth_hold_of_a_thousand_on_five_thousand_is_refused() {
    let world = World::with_accounts();
    let mut statuses = at_once(6, |_| world.try_transfer(&hold(&pay("a", "b", 1_000), HOUR_MS)).unwrap().status);
    statuses.sort();
    assert_eq!(statuses, [201, 201, 201, 201, 201, 422]);
    assert_eq!((funds(&world, "a"), world.balance("b")), ([5_000, 5_000, 0].map(Value::from), 0));
    refused(world.try_transfer(&pay("a", "b", 1)), 422, "insufficient_funds");
}

#[test]
fn a_partial_commit_releases_the_rest_and_only_the_same_ending_can_be_repeated() {
    let world = World::with_accounts();
    let path = world.transfer(&hold(&json!({"legs": [pay("a", "b", 100), pay("a", "bank", 10)]}), HOUR_MS));
    let commit = |body: Value| world.app.post(&format!("{path}/commit"), &body);
    refused(world.post_with_new_key(&format!("{path}/reverse"), &json!({})), 409, "not_committed");
    refused(commit(json!({"amount": 5})), 400, "malformed_request");
    refused(commit(json!({"amounts": [101, 0]})), 422, "exceeds_hold");

    let committed = expect(commit(json!({"amounts": [60, 0]})), 200);
    assert_eq!(expect(commit(json!({"amounts": [60, 0]})), 200), committed);
    refused(commit(json!({})), 409, "already_committed");
    refused(world.app.post(&format!("{path}/rollback"), &json!({})), 409, "already_committed");
    assert_eq!((funds(&world, "a"), world.balance("b")), ([4_940, 0, 4_940].map(Value::from), 60));
    let amounts = world.events("transfer.").into_iter().skip(1).map(|event| event["data"]["legs"][0]["amount"].clone());
    assert_eq!(amounts.collect::<Vec<_>>(), [100, 60]);
}

#[test]
fn commits_and_rollbacks_that_race_give_one_ending() {
    let world = World::with_accounts();
    let mut moved = 0;
    for _ in 0..10 {
        let path = world.transfer(&hold(&pay("a", "b", 100), HOUR_MS));
        let end = |index: usize| world.app.post(&format!("{path}/{}", ["commit", "rollback"][index % 2]), &json!({}));
        let statuses = at_once(8, |index| end(index).unwrap().status);
        let committed = expect(world.app.get(&path), 200)["status"] == "committed";
        assert_eq!(statuses, if committed { [200, 409] } else { [409, 200] }.repeat(4));
        moved += if committed { 100 } else { 0 };
    }
    assert_eq!((funds(&world, "a"), world.balance("b")), ([5_000 - moved, 0, 5_000 - moved].map(Value::from), moved));
}

#[test]
fn a_hold_past_its_deadline_is_over_before_any_sweep() {
    let world = World::with_accounts();
    // While the sweep's lease is another's, it cannot run.
    world.transfer(&hold(&pay("bank", "b", 1), HOUR_MS));
    world.execute("UPDATE tasks SET fence = -1");
    let path = world.transfer(&hold(&pay("a", "b", 5_000), 50));
    eventually("the deadline", || (expect(world.app.get(&path), 200)["status"] == "rolled_back").then_some(()))
        .unwrap();
    assert_eq!(funds(&world, "a"), [5_000, 0, 5_000].map(Value::from));
    assert_eq!(world.app.list("/v1/balances?prefix=a").unwrap()[0]["held"], 0);
    assert!(world.events("transfer.rolled_back").is_empty());

    refused(world.app.post(&format!("{path}/commit"), &json!({})), 409, "hold_expired");
    assert_eq!((world.events("transfer.rolled_back").len(), world.balance("b")), (1, 0));
    expect(world.app.post(&format!("{path}/rollback"), &json!({})), 200);
    world.transfer(&pay("a", "b", 5_000));
}

#[test]
fn a_hold_that_no_one_touches_is_swept_and_has_its_event() {
    let world = World::with_accounts();
    for expires_in_ms in [HOUR_MS, 300, 50] {
        world.transfer(&hold(&pay("a", "b", 10), expires_in_ms));
    }
    let events = eventually("the sweep", || Some(world.events("transfer.rolled_back")).filter(|it| it.len() == 2));
    assert!(events.unwrap().iter().all(|event| event["data"]["expired"] == true));
    assert_eq!(world.account("a")["held"], 10);
}

#[test]
fn overdue_holds_that_outgrow_one_query_are_swept_in_steps() {
    let world = World::with_accounts();
    let long = edited(&hold(&pay("bank", "b", 1), HOUR_MS), json!({"metadata": {"note": "x".repeat(8_100)}}));
    for batch in 0..17 {
        let transfers: Vec<_> = (0..1_000).map(|index| keyed(&format!("{batch}.{index}"), long.clone())).collect();
        expect(world.app.post(BATCH, &json!({"transfers": transfers})), 200);
    }
    assert_eq!(world.account("bank")["held"], 17_000);
    // As after an outage, before the sweep has begun.
    world.execute("UPDATE transfers SET due_at = created_at WHERE due_at IS NOT NULL");
    refused(world.app.get("/v1/accounts/bank"), 503, "overloaded");
    assert_eq!(world.balance("a"), 5_000);

    world.execute("UPDATE tasks SET due_at = created_at WHERE kind = 'expire_holds'");
    eventually("the sweep", || (world.count("transfers WHERE due_at IS NOT NULL") == 0).then_some(())).unwrap();
    assert_eq!(funds(&world, "bank"), [-5_000, 0, -5_000].map(Value::from));
}
