//! The events of a subscription's life, and the same ending whatever way the evidence comes.

use harness::eventually;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use sandbox::purchase;
use serde_json::{Value, json};

use crate::{
    access::{next_period, period},
    world::{World, days_from_now, edited, text, time},
};

fn types(world: &World) -> Vec<String> {
    world.event_types("purchase.").iter().map(|kind| kind["purchase.".len()..].to_owned()).collect()
}

#[test]
fn the_clock_alone_brings_grace_and_expiry_each_once_with_the_entitlements_after_it() {
    let world = World::new();
    let brief = edited(&period("pro", -30, 0), json!({"expiresDate": days_from_now(0) + 3_000}));
    let retrying = json!({"isInBillingRetryPeriod": true, "gracePeriodExpiresDate": days_from_now(0) + 12_000});
    world.submit("c", &brief);
    world.notify(&brief, Some(&edited(&purchase::renewal_info(&brief, true), retrying)));
    eventually("the expiry", || world.events("purchase.expired").pop()).unwrap();
    world.notify(&brief, None);
    assert_eq!(types(&world), ["granted", "billing_issue", "grace_started", "expired"]);
    let access =
        world.events("purchase.").into_iter().map(|event| event["data"]["entitlements"]["pro"]["active"].clone());
    assert_eq!(access.collect::<Vec<_>>(), [true, true, true, false]);
    assert_eq!(world.customer("c")["subscriptions"][0]["state"], "billing_retry");
}

#[test]
fn each_turn_of_a_subscription_has_its_event_and_shows_on_the_customer() {
    let world = World::new();
    let first = edited(
        &purchase::offer_code("basic"),
        json!({"purchaseDate": days_from_now(-31), "expiresDate": days_from_now(0) + 600_000}),
    );
    world.submit("c", &first);
    let upgrade = edited(
        &next_period(&first, 29),
        json!({"productId": "pro", "purchaseDate": days_from_now(-1), "transactionReason": "PURCHASE"}),
    );
    let downgrading = edited(&purchase::renewal_info(&upgrade, false), json!({"autoRenewProductId": "basic"}));
    world.notify(&upgrade, Some(&downgrading));
    let request = || world.store.signer().notification("CONSUMPTION_REQUEST", None, &first, None);
    world.store.deliver(vec![request(), request()]);
    world.notify(&purchase::refund(&first), None);
    let expected = [
        "granted",
        "offer_redeemed",
        "granted",
        "product_changed",
        "renewal_turned_off",
        "refund_requested",
        "refunded",
    ];
    assert_eq!(types(&world), expected);
    assert_eq!(world.events("purchase.refunded")[0]["data"]["entitlements"]["pro"]["active"], true);

    let shown = world.customer("c")["subscriptions"].take();
    let fields = ["product_id", "state", "auto_renew", "next_product_id", "price", "currency", "expires_at"];
    let expected = json!(["pro", "active", false, "basic", 4_990, "USD", time(&upgrade["expiresDate"])]);
    assert_eq!(json!(fields.map(|field| &shown[0][field])), expected);
}

#[test]
fn revoking_a_shared_purchase_ends_only_that_one() {
    let world = World::new();
    let (own, shared) = (
        purchase::subscription("pro"),
        edited(&purchase::subscription("pro"), json!({"inAppOwnershipType": "FAMILY_SHARED"})),
    );
    world.submit("parent", &own);
    world.submit("child", &shared);
    world.notify(&purchase::refund(&shared), None);
    assert!(world.has("parent", "pro") && !world.has("child", "pro"));
    let shown = world.customer("child")["subscriptions"][0].take();
    assert_eq!((text(&shown["state"]), text(&shown["ownership"])), ("revoked", "FAMILY_SHARED"));
}

#[derive(Clone, Copy, Debug)]
enum Turn {
    Renew,
    Upgrade,
    Cancel,
    /// Of the purchase at this place among those so far.
    Refund(usize, u32),
    Reverse(usize),
    Pack(u32),
    Pass,
    Lifetime,
}

#[derive(Clone, Copy, Debug)]
enum Way {
    Receipt,
    Notification,
    /// Never delivered, and only in Apple's histories.
    History,
}

/// Each snapshot that Apple signs over one life, in order.
fn live(turns: &[Turn], token: &Value, start_ms: i64) -> Vec<(Value, Option<Value>)> {
    let day = |days: i64| start_ms + days * crate::world::DAY_MS;
    let bought =
        |transaction: Value, days| edited(&transaction, json!({"appAccountToken": token, "purchaseDate": day(days)}));
    let mut current =
        edited(&bought(purchase::subscription("basic"), -90), json!({"expiresDate": day(-60), "signedDate": start_ms}));
    let (mut purchases, mut snapshots, mut from_day) = (vec![current.clone()], vec![(current.clone(), None)], -90);
    for (step, turn) in turns.iter().enumerate() {
        let signed = json!({"signedDate": start_ms + 1_000 * (step as i64 + 1)});
        let count = purchases.len();
        let transaction = match *turn {
            Turn::Renew | Turn::Upgrade if from_day >= -30 => continue,
            Turn::Renew | Turn::Upgrade => {
                let upgrade = matches!(turn, Turn::Upgrade);
                from_day += if upgrade { 20 } else { 30 };
                let changes =
                    if upgrade { json!({"productId": "club", "transactionReason": "PURCHASE"}) } else { json!({}) };
                current = edited(
                    &edited(&bought(purchase::renewal(&current), from_day), changes),
                    json!({"expiresDate": day(from_day + 35)}),
                );
                current.clone()
            }
            Turn::Cancel => {
                let latest = purchases.iter().find(|it| it["transactionId"] == current["transactionId"]).unwrap();
                snapshots.push((latest.clone(), Some(edited(&purchase::renewal_info(latest, false), signed))));
                continue;
            }
            Turn::Refund(place, share) => {
                edited(&purchases[place % count], json!({"revocationDate": start_ms, "revocationPercentage": share}))
            }
            Turn::Reverse(place) => {
                edited(&purchases[place % count], json!({"revocationDate": null, "revocationPercentage": null}))
            }
            Turn::Pack(quantity) => bought(purchase::consumable("pack", quantity), -5),
            Turn::Pass => bought(purchase::non_renewing("pass"), -5),
            Turn::Lifetime => bought(purchase::non_consumable("lifetime"), -5),
        };
        let transaction = edited(&transaction, signed);
        match purchases.iter_mut().find(|it| it["transactionId"] == transaction["transactionId"]) {
            Some(known) => *known = transaction.clone(),
            None => purchases.push(transaction.clone()),
        }
        snapshots.push((transaction, None));
    }
    snapshots
}

#[test]
fn a_life_shuffled_repeated_and_split_ends_as_the_ordered_one_does() {
    let world = World::with_api(&[("credits_since", "2001-01-01T00:00:00Z")]);
    world.define("basic", json!({"entitlements": ["basic"], "credits": {"coins": 7}}));
    world.define("club", json!({"entitlements": ["basic", "club"], "credits": {"coins": 31}}));
    world.define("pack", json!({"credits": {"coins": 101}}));
    world.define("pass", json!({"entitlements": ["season"], "duration_days": 30}));
    let turn = prop_oneof![
        3 => Just(Turn::Renew),
        1 => Just(Turn::Upgrade),
        1 => Just(Turn::Cancel),
        2 => (0..9usize, prop_oneof![Just(100_000), 1..100_000u32]).prop_map(|(place, share)| Turn::Refund(place, share)),
        1 => (0..9usize).prop_map(Turn::Reverse),
        2 => (1..4u32).prop_map(Turn::Pack),
        1 => Just(Turn::Pass),
        1 => Just(Turn::Lifetime),
    ];
    let ways = prop::collection::vec(
        (any::<u16>(), prop_oneof![Just(Way::Receipt), Just(Way::Notification), Just(Way::History)]),
        1..3,
    );
    let lives = (prop::collection::vec(turn, 1..10), prop::collection::vec(ways, 10));
    let (start_ms, customers) = (days_from_now(0) - 3_600_000, std::cell::RefCell::new(Vec::new()));

    // The verdict comes after one reconciliation for them all, so there is nothing to shrink here.
    let config = Config {
        cases: 60,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let play = |(turns, ways): (Vec<Turn>, Vec<Vec<(u16, Way)>>)| {
        let [ordered, mixed] = ["ordered", "mixed"].map(|name| format!("{name}-{}", customers.borrow().len()));
        for (transaction, renewal) in live(&turns, &world.sign_up(&ordered), start_ms) {
            world.store.record(&ordered, &transaction, renewal.as_ref());
            world.notify(&transaction, renewal.as_ref());
        }
        let expected = world.customer(&ordered);

        let life = live(&turns, &world.sign_up(&mixed), start_ms);
        life.iter().for_each(|(transaction, renewal)| world.store.record(&mixed, transaction, renewal.as_ref()));
        let mut deliveries: Vec<_> =
            life.iter().zip(&ways).flat_map(|(snapshot, ways)| ways.iter().map(move |way| (way, snapshot))).collect();
        deliveries.sort_by_key(|((rank, _), _)| *rank);
        for ((_, way), (transaction, renewal)) in deliveries {
            match way {
                Way::Receipt if renewal.is_none() => drop(world.submit(&mixed, transaction)),
                Way::Receipt | Way::Notification => world.notify(transaction, renewal.as_ref()),
                Way::History => drop(world.store.log_notification("DID_RENEW", None, transaction, renewal.as_ref())),
            }
        }
        customers.borrow_mut().push((mixed, expected, format!("{turns:?} {ways:?}")));
        Ok(())
    };
    TestRunner::new(config).run(&lives, play).unwrap();

    let run = world.reconcile();
    assert!(run["status"] == "done" && run["unrepaired"] == 0 && run["repaired"].as_i64() > Some(10), "{run}");
    for (mixed, expected, story) in customers.into_inner() {
        let actual = world.customer(&mixed);
        for field in ["entitlements", "balances"] {
            assert_eq!(actual[field], expected[field], "{story}");
        }
    }
}
