//! An operator's tools.

use harness::eventually;
use sandbox::purchase;
use serde_json::{Value, json};

use crate::{
    transfers::pay,
    world::{World, days_from_now, edited, expect, refused, text, time},
};

fn timeline(world: &World, customer: &str) -> Value {
    let items = world.admin.list(&format!("/v1/admin/customers/{customer}/timeline?limit=2")).unwrap();
    items.iter().map(|item| json!([item["type"], item["reason"]])).collect()
}

#[test]
fn a_customer_is_found_by_any_transaction_or_by_order_and_a_purchase_can_be_moved() {
    let world = World::with_api(&[]);
    let first = purchase::subscription("pro");
    let second = purchase::renewal(&first);
    world.submit("c", &first);
    world.notify(&second, None);
    let find = |query: String| world.admin.list(&format!("/v1/admin/purchases?{query}")).unwrap();
    let found = find("customer_id=c".into());
    assert_eq!(found[0]["customer_id"], "c");
    for period in [&first, &second] {
        world.store.record("c", period, None);
        assert_eq!(find(format!("transaction_id={}", text(&period["transactionId"]))), found);
    }
    world.store.order("MK5TTTVWJH", &[text(&first["transactionId"])]);
    assert_eq!(world.run("/v1/admin/order-lookups", r#"{"order_id": "MK5TTTVWJH"}"#)["purchases"], json!(found));
    assert_eq!(world.run("/v1/admin/order-lookups", r#"{"order_id": "MISTYPED"}"#)["status"], "failed");

    let body = json!({"customer_id": "d", "reason": "wrong account"});
    expect(world.admin.post(&format!("/v1/admin/purchases/{}/move", text(&found[0]["id"])), &body), 200);
    assert!(world.has("d", "pro") && !world.has("c", "pro"));
    let moved = json!(["purchase.transferred", "wrong account"]);
    assert_eq!(timeline(&world, "c"), json!([["purchase.granted", null], ["purchase.renewed", null], moved]));
    assert_eq!(timeline(&world, "d"), json!([moved]));
    refused(world.admin.post("/v1/admin/purchases/none/move", &body), 404, "not_found");
}

#[test]
fn an_entitlement_is_granted_or_revoked_by_hand_until_its_end() {
    let world = World::new();
    let set = |active: bool, until_ms: i64, reason: &str| {
        let body = json!({"active": active, "until": time(&json!(until_ms)), "reason": reason});
        world.admin.put("/v1/admin/customers/c/entitlements/pro", &body)
    };
    refused(set(true, days_from_now(1), " "), 400, "malformed_request");
    assert_eq!(expect(set(true, days_from_now(1), "goodwill"), 200)["entitlements"]["pro"]["environment"], "Manual");
    assert_eq!(
        world.submit("c", &purchase::subscription("pro"))["customer"]["entitlements"]["pro"]["environment"],
        "Production"
    );
    expect(set(false, days_from_now(1), "abuse"), 200);
    assert!(!world.has("c", "pro"));

    expect(set(false, days_from_now(0) + 200, "appeal"), 200);
    let ended = eventually("the end", || world.events("customer.override_ended").pop()).unwrap();
    assert!(ended["data"]["entitlements"]["pro"]["active"] == true && world.has("c", "pro"));
    assert_eq!(timeline(&world, "c")[0], json!(["customer.entitlement_granted", "goodwill"]));
}

#[test]
fn erasing_leaves_no_trace_of_the_name_while_the_books_balance() {
    const NAME: &str = "private-name";
    let world = World::new();
    world.define("pack", json!({"credits": {"coins": 100}}));
    world.open("shop", "coins");
    let token = world.sign_up(NAME);
    let [subscription, pack] = [purchase::subscription("pro"), purchase::consumable("pack", 1)]
        .map(|it| edited(&it, json!({"appAccountToken": token})));
    expect(world.app.key("buy").post("/v1/receipts", &world.submission(NAME, &pack)), 200);
    world.notify(&subscription, None);
    let spend = || world.app.key("spend").post("/v1/transfers", &pay(&format!("customer:{NAME}:coins"), "shop", 30));
    expect(spend(), 201);
    expect(world.app.post(&format!("/v1/customers/{NAME}/merge"), &json!({"from": format!("{NAME}-phone")})), 200);
    let grant = json!({"active": true, "until": "2101-01-01T00:00:00Z", "reason": format!("{NAME} rang")});
    expect(world.admin.put(&format!("/v1/admin/customers/{NAME}/entitlements/pro"), &grant), 200);

    let moved = edited(&purchase::non_consumable("lifetime"), json!({"appAccountToken": token}));
    world.notify(&moved, None);
    let path = format!("/v1/admin/purchases/{}/move", text(&world.events("purchase.").pop().unwrap()["data"]["id"]));
    expect(world.admin.post(&path, &json!({"customer_id": "heir", "reason": "a gift"})), 200);

    let stand_in = expect(world.admin.post(&format!("/v1/admin/customers/{NAME}/erase"), &json!({})), 200)["id"].take();
    eventually("the stored replies", || (world.count("tasks WHERE kind = 'redact_replies'") == 0).then_some(()))
        .unwrap();
    let everything = world.dump();
    assert!(
        everything.contains(text(&stand_in)) && !everything.contains(NAME) && !everything.contains(text(&token)),
        "{everything}"
    );
    assert!(spend().unwrap().replayed() && world.customer(NAME)["balances"] == json!({}));

    world.notify(&purchase::refund(&pack), None);
    world.notify(&purchase::renewal(&subscription), None);
    assert!(!world.dump().contains(text(&token)), "Apple's later news brings the token back");
    assert_eq!(world.balance(&format!("customer:{}:coins", text(&stand_in))), -30);
    assert_eq!(expect(world.app.get("/v1/balances"), 200)["totals"], json!({"coins": 0}));
    world.submit("returning", &subscription);
}

#[test]
fn a_test_notification_is_done_only_when_it_has_arrived_here() {
    let world = World::with_api(&[]);
    assert_eq!(world.run("/v1/admin/test-notifications", "{}")["status"], "done");
    world.store.deliver_to(format!("{}/wrong-path", world.server.url()));
    let lost = world.run("/v1/admin/test-notifications", r#"{"environment": "Sandbox"}"#);
    assert!(lost["status"] == "failed" && text(&lost["error"]).contains("not arrived"), "{lost}");
}
