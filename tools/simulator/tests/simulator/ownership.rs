//! Whose a new payment is, and who gets its credits.

use serde_json::{Value, json};
use simulator::stage::period;

use crate::{edited, holdings, scene};

const OLD_DEVICE: &str = "0b1f6c52-5a0e-4a53-9d0c-7f4f0f6d2a11";
const NEW_DEVICE: &str = "c4a1e0de-3f0b-4f0e-8f55-0a9b1d7e6c22";

fn bought(period: Value, token: &Value) -> Value {
    edited(period, json!({"transactionReason": "PURCHASE", "appAccountToken": token}))
}

fn resubscription() -> Value {
    bought(period(10, 1, "pro", -1..29), &Value::Null)
}

#[test]
fn an_upgrade_that_carries_the_old_token_stays_where_support_moved_the_subscription() {
    scene("keep", async |stage| {
        let token = stage.put("/v1/customers/old", json!({})).await["app_account_token"].take();
        let first = bought(period(10, 0, "basic", -10..20), &token);
        stage.submit("old", &first).await;
        stage.move_purchase(&first, "new").await;
        stage.notify("DID_CHANGE_RENEWAL_PREF", &bought(period(10, 1, "pro", -1..29), &token)).await;
        assert_eq!(holdings(stage, "new").await, json!([["pro"], 100]));
        assert_eq!(holdings(stage, "old").await, json!([[], 100]));
    });
}

#[test]
fn a_moved_subscription_that_lapses_and_is_bought_again_is_the_tokens_even_if_the_old_period_is_refunded() {
    scene("keep", async |stage| {
        let token = stage.put("/v1/customers/old", json!({})).await["app_account_token"].take();
        let first = bought(period(10, 0, "pro", -90..-60), &token);
        stage.submit("old", &first).await;
        stage.move_purchase(&first, "new").await;
        let again = bought(period(10, 1, "pro", -1..29), &token);
        stage.notify("SUBSCRIBED", &again).await;
        assert_eq!(holdings(stage, "old").await, json!([["pro"], 200]));
        stage.notify("REFUND", &edited(first, json!({"revocationDate": again["signedDate"]}))).await;
        assert_eq!(holdings(stage, "old").await, json!([["pro"], 100]));
    });
}

#[test]
fn a_resubscription_after_a_reinstall_credits_the_new_device_though_apple_tells_first() {
    scene("keep", async |stage| {
        stage.submit_from_device(OLD_DEVICE, &period(10, 0, "pro", -90..-60)).await;
        stage.notify("SUBSCRIBED", &resubscription()).await;
        stage.submit_from_device(NEW_DEVICE, &resubscription()).await;
        assert_eq!(holdings(stage, OLD_DEVICE).await, json!([[], 100]));
        assert_eq!(holdings(stage, NEW_DEVICE).await, json!([["pro"], 100]));
    });
}

#[test]
fn a_resubscription_on_the_same_device_gives_access_at_once_and_credits_at_its_receipt_or_at_sign_in() {
    for signs_in in [false, true] {
        scene("keep", async move |stage| {
            stage.submit_from_device(OLD_DEVICE, &period(10, 0, "pro", -90..-60)).await;
            stage.notify("SUBSCRIBED", &resubscription()).await;
            stage.notify("DID_RENEW", &period(10, 2, "pro", 29..59)).await;
            assert_eq!(holdings(stage, OLD_DEVICE).await, json!([["pro"], 100]));
            if signs_in {
                stage.post("/v1/customers/user/merge", json!({"from": OLD_DEVICE})).await;
            } else {
                stage.submit_from_device(OLD_DEVICE, &period(10, 2, "pro", 29..59)).await;
            }
            assert_eq!(holdings(stage, OLD_DEVICE).await, json!([["pro"], 300]));
        });
    }
}

#[test]
fn under_transfer_a_new_payment_credits_whoever_brings_it_only_if_the_loser_is_anonymous() {
    scene("transfer", async |stage| {
        stage.submit_from_device(OLD_DEVICE, &period(10, 0, "pro", -31..-1)).await;
        stage.submit("user", &period(10, 1, "pro", -1..29)).await;
        assert_eq!(holdings(stage, OLD_DEVICE).await, json!([[], 100]));
        assert_eq!(holdings(stage, "user").await, json!([["pro"], 100]));

        stage.submit("other", &period(10, 2, "pro", 29..59)).await;
        assert_eq!(holdings(stage, "user").await, json!([[], 200]));
        assert_eq!(holdings(stage, "other").await, json!([["pro"], 0]));
    });
}
