//! What a customer may use after each thing that Apple can tell us.

use sandbox::{Behaviour, purchase};
use serde_json::{Value, json};

use crate::world::{DAY_MS, World, days_from_now, edited, expect, time};

/// A subscription's first period, between two days counted from now.
pub fn period(product: &str, from_day: i64, to_day: i64) -> Value {
    let dates = json!({"purchaseDate": days_from_now(from_day), "expiresDate": days_from_now(to_day)});
    edited(&purchase::subscription(product), dates)
}

pub fn next_period(before: &Value, to_day: i64) -> Value {
    edited(
        &purchase::renewal(before),
        json!({"purchaseDate": before["expiresDate"], "expiresDate": days_from_now(to_day)}),
    )
}

#[test]
fn a_signed_subscription_is_granted_in_the_same_request() {
    let world = World::new();
    let transaction = purchase::subscription("pro");
    let receipt = world.submit("c", &transaction);
    let expected = json!({
        "active": true, "expires_at": time(&transaction["expiresDate"]), "product_id": "pro",
        "environment": "Production", "will_renew": true, "in_grace_period": false,
    });
    assert_eq!(receipt["status"], "confirmed");
    assert_eq!(receipt["customer"]["entitlements"], json!({"pro": expected}));
    assert_eq!(receipt["customer"], world.customer("c"));
    assert_eq!(expect(world.app.get(&format!("/v1/receipts/{}", receipt["id"].as_str().unwrap())), 200), receipt);

    let signed_again = edited(&transaction, json!({"signedDate": days_from_now(0) + 5}));
    assert_eq!(world.submit("c", &signed_again), receipt);
    let events = world.events("purchase.");
    assert_eq!(events.len(), 1);
    assert_eq!(events[0]["data"]["customer_id"], "c");
    assert_eq!(events[0]["data"]["transaction_id"], transaction["transactionId"]);
    assert_eq!(world.customer("stranger")["entitlements"], json!({}));
}

#[test]
fn every_order_of_arrival_ends_in_the_same_access() {
    let world = World::new();
    world.store.set_behaviour(Behaviour { repeat: 2, reorder: true, ..Behaviour::default() });
    for round in 0..8 {
        let customer = format!("c{round}");
        let may = edited(&period("pro", -45, -15), json!({"appAccountToken": world.sign_up(&customer)}));
        let june = next_period(&may, 15);
        let off = edited(&purchase::renewal_info(&june, false), json!({"signedDate": days_from_now(0) + 60_000}));
        let signer = world.store.signer();
        let statuses = world.store.deliver(vec![
            signer.notification("SUBSCRIBED", None, &may, Some(&purchase::renewal_info(&may, true))),
            signer.notification("DID_RENEW", None, &june, Some(&purchase::renewal_info(&june, true))),
            signer.notification("REFUND", None, &purchase::refund(&may), None),
            signer.notification("DID_CHANGE_RENEWAL_STATUS", None, &june, Some(&off)),
            signer.notification("A_TYPE_OF_THE_FUTURE", Some("TOO"), &june, None),
        ]);
        assert!(statuses.len() > 5 && statuses.iter().all(|status| *status == 200), "{statuses:?}");
        let pro = world.entitlement(&customer, "pro");
        assert_eq!((&pro["active"], &pro["will_renew"]), (&json!(true), &json!(false)));
        assert_eq!(pro["expires_at"], time(&june["expiresDate"]));
    }
    assert_eq!(world.events("purchase.renewed").len(), 8);
    assert_eq!(world.events("purchase.refunded").len(), 8);
    assert_eq!(world.events("purchase.renewal_turned_off").len(), 8);
}

#[test]
fn a_refund_ends_access_until_it_is_reversed() {
    let world = World::new();
    let bought = purchase::non_consumable("lifetime");
    assert_eq!(world.submit("c", &bought)["customer"]["entitlements"]["pro"]["expires_at"], Value::Null);
    let refund = purchase::refund(&bought);
    world.notify(&refund, None);
    world.submit("c", &bought);
    world.submit("c", &edited(&bought, json!({"signedDate": refund["signedDate"]})));
    assert!(!world.has("c", "pro"), "neither an older copy nor a tie clears a refund");

    world.notify(&edited(&bought, json!({"signedDate": refund["signedDate"].as_i64().unwrap() + 1})), None);
    world.notify(&refund, None);
    world.submit_legacy("c", &[refund]);
    assert!(world.has("c", "pro"), "neither a late notification nor a saved receipt brings the refund back");
    assert_eq!(world.event_types("purchase."), ["purchase.granted", "purchase.refunded", "purchase.refund_reversed"]);
}

#[test]
fn one_period_under_two_transaction_ids_is_granted_and_refunded_once() {
    let world = World::new();
    let first = purchase::subscription("pro");
    let twin = edited(&first, json!({"transactionId": "77", "signedDate": days_from_now(1)}));
    world.submit("c", &first);
    world.notify(&purchase::refund(&first), None);
    world.submit("c", &twin);
    assert!(!world.has("c", "pro"));
    assert_eq!(world.event_types("purchase."), ["purchase.granted", "purchase.refunded"]);
}

#[test]
fn an_upgrade_ends_the_plan_it_replaced_even_though_it_expires_sooner() {
    let world = World::new();
    let yearly = period("basic", -100, 265);
    let changes = json!({"productId": "pro", "purchaseDate": days_from_now(-1), "transactionReason": "PURCHASE"});
    let upgrade = edited(&next_period(&yearly, 29), changes);
    world.submit("c", &upgrade);
    world.notify(&yearly, None);
    assert!(world.has("c", "pro") && !world.has("c", "basic"));
    assert_eq!(world.entitlement("c", "basic")["expires_at"], time(&upgrade["purchaseDate"]));
}

#[test]
fn a_renewal_signed_before_its_start_leaves_no_gap_and_a_downgrade_waits_for_it() {
    let world = World::new();
    let current = period("pro", -29, 1);
    let renewal = next_period(&current, 31);
    world.submit("renews", &current);
    world.notify(&renewal, None);
    assert!(world.has("renews", "pro"));
    assert_eq!(world.entitlement("renews", "pro")["expires_at"], time(&renewal["expiresDate"]));

    let current = period("pro", -29, 1);
    world.submit("downgrades", &current);
    world.notify(&edited(&next_period(&current, 31), json!({"productId": "basic"})), None);
    assert!(world.has("downgrades", "pro") && !world.has("downgrades", "basic"));
    assert_eq!(world.entitlement("downgrades", "pro")["expires_at"], time(&current["expiresDate"]));
}

#[test]
fn billing_retry_gives_access_only_through_the_grace_period() {
    let world = World::new();
    for (customer, grace_day, active) in [("in", 3, true), ("past", -1, false)] {
        let lapsed = period("pro", -35, -5);
        world.submit(customer, &lapsed);
        assert!(!world.has(customer, "pro"));
        let retrying = json!({"isInBillingRetryPeriod": true, "gracePeriodExpiresDate": days_from_now(grace_day)});
        world.notify(&lapsed, Some(&edited(&purchase::renewal_info(&lapsed, true), retrying)));
        let pro = world.entitlement(customer, "pro");
        assert_eq!((&pro["active"], &pro["in_grace_period"]), (&json!(active), &json!(active)));
    }
}

#[test]
fn access_ends_by_the_clock_and_is_the_union_of_all_purchases() {
    let world = World::new();
    let brief = edited(&period("pro", -1, 0), json!({"expiresDate": days_from_now(0) + 500}));
    world.submit("c", &brief);
    harness::eventually("access to end", || (!world.has("c", "pro")).then_some(())).unwrap();
    assert_eq!(world.entitlement("c", "pro")["expires_at"], time(&brief["expiresDate"]));

    world.submit("c", &purchase::offer_code("pro"));
    world.notify(&purchase::refund(&brief), None);
    assert!(world.has("c", "pro"));
}

#[test]
fn sandbox_access_is_labelled_lasts_a_week_and_yields_to_production() {
    let world = World::new();
    let test_purchase = edited(&purchase::non_consumable("lifetime"), json!({"environment": "Sandbox"}));
    world.submit("c", &test_purchase);
    let pro = world.entitlement("c", "pro");
    assert_eq!((&pro["active"], &pro["environment"]), (&json!(true), &json!("Sandbox")));
    assert_eq!(pro["expires_at"], time(&json!(test_purchase["signedDate"].as_i64().unwrap() + 7 * DAY_MS)));
    world.submit("c", &period("pro", -29, 1));
    assert_eq!(world.entitlement("c", "pro")["environment"], "Production");
}

#[test]
fn a_product_that_is_defined_late_is_granted_to_those_who_bought_it() {
    let world = World::new();
    let pass = edited(&purchase::non_consumable("pass"), json!({"type": "Non-Renewing Subscription"}));
    assert_eq!(world.submit("c", &pass)["customer"]["entitlements"], json!({}));
    let products = world.admin.list("/v1/admin/products?limit=1").unwrap();
    let undefined: Vec<_> = products.iter().filter(|it| it["defined"] == false).map(|it| &it["id"]).collect();
    assert_eq!((products.len(), undefined), (4, vec![&json!("pass")]));

    world.define("pass", json!({"entitlements": ["season"], "duration_days": 90}));
    let season = world.entitlement("c", "season");
    assert_eq!(season["active"], true);
    assert_eq!(season["expires_at"], time(&json!(pass["purchaseDate"].as_i64().unwrap() + 90 * DAY_MS)));

    let restored = json!({"transactionId": "5", "purchaseDate": days_from_now(1), "signedDate": days_from_now(1)});
    world.submit("c", &edited(&pass, restored));
    assert_eq!(world.entitlement("c", "season"), season);
}
