//! Transactions and renewal info in Apple's shape, to be edited and then signed.
//!
//! A new purchase is made now, in Production, with fresh ids and no `appAccountToken`.
//! Whatever is derived from a transaction has a later `signedDate` than it.

use std::sync::{
    LazyLock,
    atomic::{AtomicI64, Ordering::Relaxed},
};

use serde_json::{Value, json};

use super::BUNDLE_ID;
use crate::clock::{distinct_now_ms, now_ms};

/// The length of every subscription period: 30 days.
pub const PERIOD_MS: i64 = 30 * 24 * 60 * 60 * 1000;

const PRICE_MILLIUNITS: i64 = 4990;

pub fn subscription(product: &str) -> Value {
    let now_ms = now_ms();
    let period = json!({
        "webOrderLineItemId": fresh_id(),
        "subscriptionGroupIdentifier": "20000001",
        "expiresDate": now_ms + PERIOD_MS,
    });
    with(bought(product, "Auto-Renewable Subscription", now_ms), period)
}

pub fn non_renewing(product: &str) -> Value {
    bought(product, "Non-Renewing Subscription", now_ms())
}

pub fn non_consumable(product: &str) -> Value {
    bought(product, "Non-Consumable", now_ms())
}

pub fn consumable(product: &str, quantity: u32) -> Value {
    let several = json!({ "quantity": quantity, "price": PRICE_MILLIUNITS * i64::from(quantity) });
    with(bought(product, "Consumable", now_ms()), several)
}

/// A subscription begun with a code that makes it cheaper, but not free.
pub fn offer_code(product: &str) -> Value {
    let offer = json!({
        "offerType": 3,
        "offerIdentifier": "welcome",
        "offerDiscountType": "PAY_AS_YOU_GO",
        "price": 990,
    });
    with(subscription(product), offer)
}

/// The next period at the full price. It starts when `previous` expires, even if that is still to come.
pub fn renewal(previous: &Value) -> Value {
    let start_ms = previous["expiresDate"].as_i64().expect("only a subscription renews");
    let next = json!({
        "transactionId": fresh_id(),
        "webOrderLineItemId": fresh_id(),
        "transactionReason": "RENEWAL",
        "purchaseDate": start_ms,
        "expiresDate": start_ms + PERIOD_MS,
        "signedDate": signed_after(previous),
        "price": PRICE_MILLIUNITS,
        "offerType": null,
        "offerIdentifier": null,
        "offerDiscountType": null,
        "isUpgraded": null,
        "revocationDate": null,
        "revocationReason": null,
        "revocationType": null,
        "revocationPercentage": null,
    });
    with(previous.clone(), next)
}

/// The same transaction, refunded in full just now.
pub fn refund(transaction: &Value) -> Value {
    let revocation = json!({
        "signedDate": signed_after(transaction),
        "revocationDate": now_ms(),
        "revocationReason": 0,
        "revocationType": "REFUND_FULL",
        "revocationPercentage": 100_000,
    });
    with(transaction.clone(), revocation)
}

pub fn renewal_info(transaction: &Value, auto_renew: bool) -> Value {
    let info = json!({
        "originalTransactionId": transaction["originalTransactionId"],
        "productId": transaction["productId"],
        "autoRenewProductId": transaction["productId"],
        "autoRenewStatus": u8::from(auto_renew),
        "appAccountToken": transaction["appAccountToken"],
        "environment": transaction["environment"],
        "recentSubscriptionStartDate": transaction["originalPurchaseDate"],
        "renewalDate": transaction["expiresDate"],
        "signedDate": signed_after(transaction),
    });
    with(json!({}), info)
}

fn bought(product: &str, kind: &str, now_ms: i64) -> Value {
    let id = fresh_id();
    json!({
        "transactionId": id,
        "originalTransactionId": id,
        "bundleId": BUNDLE_ID,
        "productId": product,
        "type": kind,
        "quantity": 1,
        "purchaseDate": now_ms,
        "originalPurchaseDate": now_ms,
        "signedDate": now_ms,
        "environment": "Production",
        "inAppOwnershipType": "PURCHASED",
        "transactionReason": "PURCHASE",
        "storefront": "USA",
        "storefrontId": "143441",
        "price": PRICE_MILLIUNITS,
        "currency": "USD",
    })
}

/// Sets each of `changes` in `payload`. A null removes the field, since Apple sends no nulls.
pub(super) fn with(payload: Value, changes: Value) -> Value {
    let (Value::Object(mut payload), Value::Object(changes)) = (payload, changes) else {
        panic!("a payload is a JSON object");
    };
    payload.extend(changes);
    payload.retain(|_, value| !value.is_null());
    payload.into()
}

fn signed_after(earlier: &Value) -> i64 {
    distinct_now_ms().max(earlier["signedDate"].as_i64().unwrap_or(0) + 1)
}

/// Counts up from the time of the first call, so that a restart repeats no id which a server has stored.
fn fresh_id() -> String {
    static NEXT: LazyLock<AtomicI64> = LazyLock::new(|| AtomicI64::new(now_ms() * 1000));
    NEXT.fetch_add(1, Relaxed).to_string()
}
