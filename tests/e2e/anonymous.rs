//! Devices with the public key, and sign-in.

use harness::Client;
use sandbox::purchase;
use serde_json::json;

use crate::{
    holds::hold,
    transfers::pay,
    world::{World, edited, expect, refused, text},
};

const DEVICE: &str = "0b1f6c52-5a0e-4a53-9d0c-7f4f0f6d2a11";
const REINSTALLED: &str = "c4a1e0de-3f0b-4f0e-8f55-0a9b1d7e6c22";
const USER: &str = "9d2e7b10-6c3a-4b8e-a1f4-5e6d7c8b9a33";

fn with_devices() -> (World, Client) {
    let world = World::with(&[("public_key", "in-the-app")]);
    world.define("pack", json!({"credits": {"coins": 100}}));
    world.open("shop", "coins");
    let device = world.server.anyone().bearer("in-the-app");
    (world, device)
}

#[test]
fn a_device_reaches_its_own_anonymous_customer_and_no_other() {
    let (world, device) = with_devices();
    let submit =
        |customer| device.key("k").post("/v1/receipts", &world.submission(customer, &purchase::consumable("pack", 1)));
    expect(device.get(&format!("/v1/customers/{DEVICE}")), 200);
    expect(submit(DEVICE), 200);
    expect(submit(DEVICE), 200);
    assert_eq!(expect(device.get(&format!("/v1/customers/{DEVICE}")), 200)["balances"], json!({"coins": 200}));

    let receipt = world.submit(USER, &purchase::subscription("pro"));
    expect(
        world.app.key("k").post(
            "/v1/transfers",
            &pay(&format!("customer:{DEVICE}:coins"), &format!("customer:{REINSTALLED}:coins"), 1),
        ),
        201,
    );
    for customer in [USER, REINSTALLED, "guessable"] {
        refused(device.get(&format!("/v1/customers/{customer}")), 403, "forbidden");
        refused(submit(customer), 403, "forbidden");
        refused(device.post("/v1/receipts", &json!({"customer_id": customer, "receipt": "cg=="})), 403, "forbidden");
    }
    refused(device.get(&format!("/v1/receipts/{}", text(&receipt["id"]))), 403, "forbidden");
}

#[test]
fn an_anonymous_purchase_moves_to_whoever_restores_it_but_a_users_does_not() {
    let (world, device) = with_devices();
    let subscription = purchase::subscription("pro");
    let restore = |customer| device.post("/v1/receipts", &world.submission(customer, &subscription));
    expect(restore(DEVICE), 200);
    let grant =
        json!({"active": true, "until": "2100-01-01T00:00:00Z", "reason": "support must not lock the device out"});
    expect(world.admin.put(&format!("/v1/admin/customers/{DEVICE}/entitlements/basic"), &grant), 200);
    expect(restore(REINSTALLED), 200);
    assert!(world.has(REINSTALLED, "pro") && !world.has(DEVICE, "pro"));
    world.submit(USER, &subscription);
    refused(restore(DEVICE), 409, "owned_by_another_customer");
}

#[test]
fn a_merge_moves_purchases_tokens_and_balances_once_and_leaves_an_alias() {
    let (world, device) = with_devices();
    let (subscription, pack) = (purchase::subscription("pro"), purchase::consumable("pack", 3));
    for transaction in [&subscription, &pack] {
        expect(device.post("/v1/receipts", &world.submission(DEVICE, transaction)), 200);
    }
    let (token, wallet) = (world.sign_up(DEVICE), format!("customer:{DEVICE}:coins"));
    world.submit(USER, &purchase::consumable("pack", 1));
    let merge = |into: &str, from: &str| world.app.post(&format!("/v1/customers/{into}/merge"), &json!({"from": from}));
    let held = world.transfer(&hold(&pay(&wallet, "shop", 50), 600_000));
    refused(merge(USER, DEVICE), 409, "holds_pending");
    expect(world.app.post(&format!("{held}/commit"), &json!({})), 200);

    let merged = expect(merge(USER, DEVICE), 200);
    assert_eq!((&merged["balances"], &merged["entitlements"]["pro"]["active"]), (&json!({"coins": 350}), &json!(true)));
    assert_eq!((expect(merge(USER, DEVICE), 200), world.customer(DEVICE)), (merged.clone(), merged));
    refused(merge("second-user", DEVICE), 409, "already_merged");
    refused(device.get(&format!("/v1/customers/{DEVICE}")), 403, "forbidden");
    refused(world.try_transfer(&pay(&wallet, &format!("customer:{USER}:coins"), 1)), 422, "same_account");

    expect(merge("final", USER), 200);
    world.notify(&purchase::refund(&pack), None);
    world.notify(&edited(&purchase::subscription("basic"), json!({"appAccountToken": token})), None);
    expect(world.post_with_new_key(&format!("{held}/reverse"), &json!({})), 201);
    assert_eq!((world.customer("final")["balances"].take(), world.balance(&wallet)), (json!({"coins": 100}), 100));
    assert!(world.has("final", "basic") && world.events("purchase.transferred").is_empty());
}

#[test]
fn a_new_payment_after_a_reinstall_credits_the_device_that_made_it() {
    let (world, device) = with_devices();
    world.define("club", json!({"credits": {"coins": 100}}));
    let first = purchase::subscription("club");
    for (customer, period) in [(DEVICE, &first), (REINSTALLED, &purchase::renewal(&first))] {
        let receipt = expect(device.post("/v1/receipts", &world.submission(customer, period)), 200);
        assert_eq!(receipt["customer"]["balances"], json!({"coins": 100}));
    }
}
