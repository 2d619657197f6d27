//! Duplicates, with and without a key.

use harness::at_once;
use sandbox::purchase;
use serde_json::json;

use crate::world::{World, edited, expect, refused};

#[test]
fn a_hundred_concurrent_copies_as_receipts_and_notifications_give_one_grant_and_one_event() {
    let world = World::new();
    for (round, token) in [world.sign_up("c0"), json!(null)].into_iter().enumerate() {
        let customer = format!("c{round}");
        let transaction = edited(&purchase::subscription("pro"), json!({"appAccountToken": token}));
        let renewal = purchase::renewal_info(&transaction, true);
        let notification = || world.store.signer().notification("SUBSCRIBED", None, &transaction, Some(&renewal));
        let repeated = notification();
        let copy = |index| match index % 4 {
            0 => ("/v1/apple/notifications", repeated.clone()),
            1 => ("/v1/apple/notifications", notification()),
            _ => ("/v1/receipts", world.submission(&customer, &transaction)),
        };
        let copies: Vec<_> = (0..100).map(copy).collect();
        at_once(100, |index| expect(world.app.post(copies[index].0, &copies[index].1), 200));

        assert_eq!(world.entitlement(&customer, "pro")["expires_at"], crate::world::time(&transaction["expiresDate"]));
        assert_eq!(world.event_types("purchase."), vec!["purchase.granted"; round + 1]);
        assert_eq!([world.count("purchases"), world.count("receipts")], [round as i64 + 1; 2]);
    }
}

#[test]
fn a_key_replays_its_first_reply_and_refuses_another_request() {
    let world = World::new();
    let transaction = purchase::subscription("pro");
    let body = world.submission("c", &transaction);
    let first = world.app.key("k").post("/v1/receipts", &body).unwrap();
    world.notify(&purchase::refund(&transaction), None);

    let reordered = format!(r#"{{ "signed_transaction": {}, "customer_id": "c" }}"#, body["signed_transaction"]);
    let again = world.admin.key("\"k\"").send("POST", "/v1/receipts", reordered).unwrap();
    assert_eq!((first.replayed(), again.replayed()), (false, true));
    assert_eq!((again.status, again.text), (200, first.text));

    let other = world.submission("c", &purchase::subscription("pro"));
    refused(world.app.key("k").post("/v1/receipts", &other), 422, "idempotency_key_reused");
    refused(world.admin.key("k").post("/v1/admin/dead-letters/retry", &json!({})), 422, "idempotency_key_reused");
    refused(world.app.key(&"k".repeat(256)).post("/v1/receipts", &other), 400, "malformed_request");
}

#[test]
fn a_refusal_that_depended_on_state_is_remembered_and_a_malformed_request_is_not() {
    let mut world = World::new();
    let transaction = purchase::subscription("pro");
    world.submit("owner", &transaction);
    let body = world.submission("other", &transaction);
    refused(world.app.key("k").post("/v1/receipts", &json!({})), 400, "malformed_request");
    refused(world.app.key("k").post("/v1/receipts", &body), 409, "owned_by_another_customer");

    world.server.settings.insert("restore_policy".into(), "transfer".into());
    world.restart();
    refused(world.app.key("k").post("/v1/receipts", &body), 409, "owned_by_another_customer");
    expect(world.app.key("fresh").post("/v1/receipts", &body), 200);
}

#[test]
fn one_key_with_many_bodies_at_once_has_one_effect() {
    let world = World::new();
    let bodies: Vec<_> = (0..20).map(|_| world.submission("c", &purchase::subscription("pro"))).collect();
    let mut statuses = at_once(20, |index| world.app.key("k").post("/v1/receipts", &bodies[index]).unwrap().status);
    statuses.sort();
    assert_eq!(statuses, [vec![200], vec![422; 19]].concat());
    assert_eq!(world.events("purchase.").len(), 1);
}
