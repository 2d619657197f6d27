//! Purchases that fill a wallet.

use harness::{at_once, eventually};
use sandbox::purchase;
use serde_json::{Value, json};

use crate::{
    transfers::pay,
    world::{World, days_from_now, edited, expect, refused, text, time},
};

const WALLET: &str = "customer:c:coins";

fn shop(settings: &[(&str, &str)]) -> World {
    let world = World::bare(settings);
    world.define("pack", json!({"credits": {"coins": 100}}));
    world.open("shop", "coins");
    world
}

fn signed_later(transaction: &Value, ms: i64) -> Value {
    edited(transaction, json!({"signedDate": transaction["signedDate"].as_i64().unwrap() + ms}))
}

#[test]
fn a_pack_is_credited_once_times_its_quantity_however_it_arrives() {
    let world = shop(&[]);
    let packs = edited(&purchase::consumable("pack", 3), json!({"appAccountToken": world.sign_up("c")}));
    at_once(30, |index| match index % 3 {
        0 => assert_eq!(world.submit("c", &packs)["customer"]["balances"], json!({"coins": 300})),
        1 => drop(world.submit_legacy("c", std::slice::from_ref(&packs))),
        _ => world.notify(&packs, None),
    });
    assert_eq!((world.balance(WALLET), world.balance("system:purchases:coins")), (300, -300));

    let found = world.app.list(&format!("/v1/transfers?reference=apple:{}", text(&packs["transactionId"]))).unwrap();
    assert_eq!(found.len(), 1);
    refused(
        world.post_with_new_key(&format!("/v1/transfers/{}/reverse", text(&found[0]["id"])), &json!({})),
        422,
        "reserved_account",
    );
}

#[test]
fn a_refund_takes_back_what_was_granted_even_if_it_leaves_a_debt() {
    let world = shop(&[]);
    let packs = purchase::consumable("pack", 3);
    world.submit("c", &packs);
    world.define("pack", json!({"credits": {"coins": 500}}));
    world.transfer(&pay(WALLET, "shop", 250));
    expect(world.app.post(&format!("/v1/accounts/{WALLET}/freeze"), &json!({})), 200);

    let half = edited(&purchase::refund(&packs), json!({"revocationPercentage": 50_000}));
    let whole = signed_later(&purchase::refund(&packs), 1_000);
    for (snapshot, balance) in [(&half, -100), (&half, -100), (&whole, -250), (&half, -250)] {
        world.notify(snapshot, None);
        assert_eq!(world.balance(WALLET), balance);
    }
    expect(world.app.post(&format!("/v1/accounts/{WALLET}/unfreeze"), &json!({})), 200);
    refused(world.try_transfer(&pay(WALLET, "shop", 1)), 422, "insufficient_funds");
    world.transfer(&pay("shop", WALLET, 10));

    for _ in 0..2 {
        world.notify(&signed_later(&packs, 60_000), None);
        assert_eq!(world.balance(WALLET), 60);
    }
}

#[test]
fn a_subscription_credits_each_period_and_credits_stay_when_it_moves() {
    let world = shop(&[("restore_policy", "transfer")]);
    world.define("club", json!({"credits": {"coins": 100}, "trial_credits": {"coins": 5}}));
    let paid = edited(&purchase::subscription("club"), json!({"quantity": 4}));
    let trial = edited(&paid, json!({"offerType": 1, "offerDiscountType": "FREE_TRIAL", "price": 0}));
    let second = purchase::renewal(&paid);
    world.submit("c", &trial);
    world.notify(&second, None);
    world.notify(&edited(&second, json!({"transactionId": "9"})), None);
    assert_eq!(world.balance(WALLET), 105);

    world.submit("heir", &second);
    world.notify(&purchase::renewal(&second), None);
    world.notify(&purchase::refund(&second), None);
    assert_eq!((world.balance(WALLET), world.balance("customer:heir:coins")), (5, 100));
}

#[test]
fn sandbox_credits_cannot_mix_with_real_ones() {
    let world = shop(&[]);
    world.submit("c", &edited(&purchase::consumable("pack", 1), json!({"environment": "Sandbox"})));
    assert_eq!(world.customer("c")["balances"], json!({"coins.sandbox": 100}));
    refused(world.try_transfer(&pay("customer:c:coins.sandbox", "shop", 1)), 422, "asset_mismatch");
}

#[test]
fn what_an_earlier_system_credited_is_recorded_but_not_credited_again() {
    let since = time(&json!(days_from_now(-10)));
    for (setting, old_day, new_day) in [("", -2, 0), (text(&since), -11, -9)] {
        let world = shop(&[("credits_since", setting)]);
        let bought =
            |day| edited(&purchase::consumable("pack", 1), json!({"purchaseDate": days_from_now(day) - 3_600_000}));
        let old = bought(old_day);
        world.submit("c", &old);
        world.submit("c", &bought(new_day));
        world.notify(&purchase::refund(&old), None);
        assert_eq!((world.balance(WALLET), world.events("purchase.granted").len()), (100, 2));
    }
}

#[test]
fn defining_a_product_credits_everyone_who_had_bought_it() {
    let world = shop(&[]);
    let packs: Vec<_> = (0..450).map(|_| purchase::consumable("late", 1)).collect();
    world.submit_legacy("c", &packs);
    assert_eq!(world.customer("c")["balances"], json!({}));
    world.define("late", json!({"credits": {"coins": 2}}));
    eventually("the backlog", || (world.open_tasks() == 0).then_some(())).unwrap();
    assert_eq!(world.balance(WALLET), 900);
}
