//! Receipts that only Apple can vouch for.

use harness::{at_once, eventually};
use sandbox::{Behaviour, purchase};
use serde_json::json;

use crate::world::{World, edited, expect, text};

#[test]
fn a_receipt_outlasts_an_outage_and_its_replay_shows_how_it_stands() {
    let world = World::new();
    world.store.set_behaviour(Behaviour { down: true, ..Behaviour::default() });
    let body = world.legacy_submission("c", &[purchase::subscription("pro")]);
    let accepted = expect(world.app.key("k").post("/v1/receipts", &body), 202);
    assert_eq!(accepted, json!({"id": accepted["id"], "status": "pending"}));
    assert!(at_once(20, |_| expect(world.app.post("/v1/receipts", &body), 202)).iter().all(|copy| *copy == accepted));
    eventually("retries", || (world.store.receipt_calls() >= 3).then_some(())).unwrap();
    assert_eq!(expect(world.app.key("k").with("prefer", "wait=1").post("/v1/receipts", &body), 202), accepted);
    assert!(!world.has("c", "pro"));

    world.store.set_behaviour(Behaviour::default());
    let replay = world.app.key("k").with("prefer", "wait=60").post("/v1/receipts", &body).unwrap();
    assert!(replay.replayed());
    let receipt = replay.with_status(200).unwrap();
    assert_eq!((&receipt["id"], text(&receipt["status"])), (&accepted["id"], "confirmed"));
    assert_eq!(receipt["customer"]["entitlements"]["pro"]["active"], true);
    assert_eq!(world.open_tasks(), 0);
}

#[test]
fn a_purchase_sent_both_ways_is_granted_once_and_a_saved_receipt_never_clears_its_refund() {
    let world = World::new();
    let purchases = [purchase::subscription("basic"), purchase::non_consumable("lifetime")];
    world.submit("c", &purchases[0]);
    assert_eq!(world.submit_legacy("c", &purchases)["status"], "confirmed");
    world.submit("c", &purchases[1]);
    assert_eq!(world.event_types("purchase."), ["purchase.granted"; 2]);

    world.notify(&purchase::refund(&purchases[1]), None);
    world.submit_legacy("c", &purchases);
    assert!(world.has("c", "basic") && !world.has("c", "pro"));
    world.submit_legacy("c", &[purchase::refund(&purchases[0])]);
    assert!(!world.has("c", "basic"));
}

#[test]
fn a_sandbox_receipt_is_taken_to_the_sandbox() {
    let world = World::new();
    world.submit_legacy("c", &[edited(&purchase::subscription("pro"), json!({"environment": "Sandbox"}))]);
    assert_eq!(world.entitlement("c", "pro")["environment"], "Sandbox");
}

#[test]
fn a_rejected_receipt_says_why_and_grants_nothing() {
    let world = World::new();
    let owned = purchase::subscription("pro");
    world.submit("owner", &owned);
    let foreign = edited(&purchase::subscription("pro"), json!({"bundleId": "com.other.app"}));
    for (body, code) in [
        (world.legacy_submission("c", &[owned]), "owned_by_another_customer"),
        (world.legacy_submission("c", &[foreign]), "wrong_app"),
        (json!({"customer_id": "c", "receipt": "bWFkZSB1cA=="}), "invalid_receipt"),
    ] {
        let receipt = expect(world.app.with("prefer", "wait=60").post("/v1/receipts", &body), 200);
        assert_eq!((text(&receipt["status"]), text(&receipt["code"])), ("rejected", code));
    }
    assert_eq!(world.customer("c")["entitlements"], json!({}));
}
