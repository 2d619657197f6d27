//! Whose a purchase is.

use harness::at_once;
use sandbox::purchase;
use serde_json::{Value, json};

use crate::{
    access::{next_period, period},
    world::{World, days_from_now, edited, expect, refused},
};

const TOKEN: &str = "7E3FB20B-4CDB-47CC-936D-99D65F608138";

#[test]
fn a_purchase_that_comes_before_its_customer_is_claimed_by_submission_or_by_binding() {
    let world = World::new();
    let (offer, tokened) =
        (purchase::offer_code("pro"), edited(&period("pro", -40, -10), json!({"appAccountToken": TOKEN})));
    for transaction in [&offer, &tokened, &next_period(&tokened, 20)] {
        world.notify(transaction, None);
    }
    assert!(world.events("purchase.").is_empty());

    world.submit("submits", &offer);
    let bound = expect(world.app.put("/v1/customers/binds", &json!({"app_account_token": TOKEN})), 200);
    assert!(world.has("submits", "pro"));
    assert_eq!(bound["entitlements"]["pro"]["active"], true);
    assert_eq!(
        world.event_types("purchase."),
        ["purchase.granted", "purchase.offer_redeemed", "purchase.granted", "purchase.renewed"]
    );
    assert_eq!(world.sign_up("binds"), TOKEN.to_lowercase());
    refused(world.app.put("/v1/customers/other", &json!({"app_account_token": TOKEN})), 409, "token_in_use");
}

#[test]
fn by_default_a_purchase_passed_round_unlocks_one_account() {
    let world = World::new();
    let shared = purchase::subscription("pro");
    let statuses = at_once(20, |index| world.try_submit(&format!("c{index}"), &shared).unwrap().status);
    for (index, status) in statuses.iter().enumerate() {
        assert_eq!(*status, if world.has(&format!("c{index}"), "pro") { 200 } else { 409 });
    }
    assert_eq!(statuses.iter().filter(|status| **status == 200).count(), 1);

    let tokened = edited(&purchase::subscription("pro"), json!({"appAccountToken": world.sign_up("buyer")}));
    refused(world.try_submit("thief", &tokened), 409, "owned_by_another_customer");
    assert!(!world.has("thief", "pro"));
    assert!(world.has("buyer", "pro"), "what the refused request proved counts for the buyer");
}

#[test]
fn a_transferred_subscription_stays_moved_when_renewals_carry_the_old_token() {
    let world = World::with(&[("restore_policy", "transfer")]);
    let first = edited(&period("pro", -29, 1), json!({"appAccountToken": world.sign_up("old")}));
    world.submit("old", &first);
    world.submit("new", &first);
    world.notify(&first, None);
    world.notify(&next_period(&first, 31), None);
    assert!(world.has("new", "pro"));
    assert_eq!(world.customer("old")["entitlements"], json!({}));
    let moves = world.events("purchase.transferred");
    assert_eq!(moves.len(), 1);
    assert_eq!(
        (&moves[0]["data"]["previous_customer_id"], &moves[0]["data"]["customer_id"]),
        (&json!("old"), &json!("new"))
    );
}

#[test]
fn a_lapsed_subscription_bought_again_belongs_to_the_new_tokens_customer() {
    let world = World::new();
    let first = edited(&period("pro", -90, -60), json!({"appAccountToken": world.sign_up("old")}));
    world.submit("old", &first);
    let changes = json!({"appAccountToken": world.sign_up("new"), "purchaseDate": days_from_now(-1), "transactionReason": "PURCHASE"});
    let again = edited(&next_period(&first, 29), changes);
    world.notify(&again, None);
    world.submit("new", &again);
    assert!(world.has("new", "pro"));
    assert_eq!(world.entitlement("old", "pro")["active"], false);
}

#[test]
fn a_subscription_that_changes_hands_ends_with_the_same_owners_in_every_order() {
    let world = World::new();
    // It goes from a to b. The cases are who buys it the third time, and whether a used a token.
    for (case, (again, first_has_token)) in [("b", false), ("b", true), ("a", true)].into_iter().enumerate() {
        for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            let name = |who: &str| format!("{who}{case}{}{}", order[0], order[1]);
            let bought_again = |before: &Value, who: &str, day: i64| {
                let changes = json!({"purchaseDate": days_from_now(day), "transactionReason": "PURCHASE"});
                edited(
                    &edited(&next_period(before, day + 30), changes),
                    json!({"appAccountToken": world.sign_up(&name(who))}),
                )
            };
            let token = first_has_token.then(|| world.sign_up(&name("a")));
            let first = edited(&period("pro", -200, -170), json!({"appAccountToken": token}));
            let second = bought_again(&first, "b", -120);
            let third = bought_again(&second, again, -40);
            let later = [second, third.clone(), next_period(&third, 20)];
            world.submit(&name("a"), &first);
            order.iter().for_each(|index| world.notify(&later[*index], None));
            assert_eq!(
                ["a", "b"].map(|who| world.has(&name(who), "pro")),
                [again == "a", again == "b"],
                "{case} {order:?}"
            );
            world.submit(&name(again), &later[2]);
        }
    }
}

#[test]
fn a_token_that_turns_up_late_corrects_an_inherited_owner() {
    let world = World::new();
    let first = period("pro", -90, -60);
    world.submit("a", &first);
    let again =
        edited(&next_period(&first, 29), json!({"purchaseDate": days_from_now(-1), "transactionReason": "PURCHASE"}));
    world.submit_legacy("b", &[first, again.clone()]);
    world.notify(&edited(&again, json!({"appAccountToken": world.sign_up("b")})), None);
    assert!(world.has("b", "pro") && !world.has("a", "pro"));
    assert_eq!(world.events("purchase.transferred").len(), 1);
}
