//! Receipts of the original StoreKit, and what `verifyReceipt` says about them.

use std::collections::{BTreeMap, HashMap};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{APP_APPLE_ID, BUNDLE_ID, SHARED_SECRET, purchase};
use crate::clock::distinct_now_ms;

const TRANSACTION_NAMES: &[(&str, &str)] = &[
    ("transactionId", "transaction_id"),
    ("originalTransactionId", "original_transaction_id"),
    ("webOrderLineItemId", "web_order_line_item_id"),
    ("subscriptionGroupIdentifier", "subscription_group_identifier"),
    ("productId", "product_id"),
    ("quantity", "quantity"),
    ("appAccountToken", "app_account_token"),
    ("inAppOwnershipType", "in_app_ownership_type"),
    ("isUpgraded", "is_upgraded"),
    ("purchaseDate", "purchase_date_ms"),
    ("originalPurchaseDate", "original_purchase_date_ms"),
    ("expiresDate", "expires_date_ms"),
    ("revocationDate", "cancellation_date_ms"),
    ("revocationReason", "cancellation_reason"),
];

const RENEWAL_NAMES: &[(&str, &str)] = &[
    ("originalTransactionId", "original_transaction_id"),
    ("productId", "product_id"),
    ("autoRenewProductId", "auto_renew_product_id"),
    ("autoRenewStatus", "auto_renew_status"),
    ("gracePeriodExpiresDate", "grace_period_expires_date_ms"),
];

/// A receipt is opaque, and genuine only if it was issued here.
#[derive(Default)]
pub struct Receipts(HashMap<String, Vec<Value>>);

impl Receipts {
    pub fn issue(&mut self, payloads: &[Value]) -> String {
        let receipt = STANDARD.encode(format!("receipt {}", Uuid::new_v4()));
        self.0.insert(receipt.clone(), payloads.to_vec());
        receipt
    }

    /// The reply to `request` from the Production host or the Sandbox host.
    pub fn verify(&self, request: &[u8], host: &str) -> Value {
        let Ok(request) = serde_json::from_slice::<Value>(request) else { return refusal(21000) };
        let receipt = request["receipt-data"].as_str().unwrap_or_default();
        if receipt.is_empty() || STANDARD.decode(receipt).is_err() {
            return refusal(21002);
        }
        let Some(payloads) = self.0.get(receipt) else { return refusal(21003) };
        let first = payloads.first().unwrap_or(&Value::Null);
        match (first["environment"].as_str().unwrap_or("Production"), host) {
            (environment, host) if environment == host => {}
            ("Sandbox", _) => return refusal(21007),
            ("Production", _) => return refusal(21008),
            // Apple cannot read what Xcode made.
            _ => return refusal(21002),
        }
        let secret_is_wrong = match request["password"].as_str() {
            Some(secret) => secret != SHARED_SECRET,
            None => payloads.iter().any(is_subscription),
        };
        if secret_is_wrong {
            return refusal(21004);
        }
        contents(receipt, payloads, first["bundleId"].as_str().unwrap_or(BUNDLE_ID), host)
    }
}

pub fn refusal(status: i64) -> Value {
    match status {
        21100..=21199 => json!({ "status": status, "is_retryable": true }),
        _ => json!({ "status": status }),
    }
}

fn contents(receipt: &str, payloads: &[Value], bundle_id: &str, environment: &str) -> Value {
    let (stated, transactions): (Vec<_>, Vec<_>) = payloads.iter().partition(|it| it.get("autoRenewStatus").is_some());
    let reply = json!({
        "status": 0,
        "environment": environment,
        "receipt": {
            "receipt_type": if environment == "Sandbox" { "ProductionSandbox" } else { "Production" },
            "app_item_id": APP_APPLE_ID,
            "bundle_id": bundle_id,
            "application_version": "1",
            "request_date_ms": distinct_now_ms().to_string(),
            "in_app": transactions.iter().copied().map(transaction_entry).collect::<Value>(),
        },
    });

    // A subscription renews unless the receipt was given renewal info that says otherwise.
    let assumed = transactions.iter().filter(|it| is_subscription(it)).map(|it| purchase::renewal_info(it, true));
    let renewals: BTreeMap<_, _> = assumed
        .chain(stated.into_iter().cloned())
        .map(|info| (info["originalTransactionId"].to_string(), renewal_entry(&info)))
        .collect();
    if renewals.is_empty() {
        return reply;
    }
    let lasting = transactions.into_iter().rev().filter(|it| it["type"] != "Consumable");
    let latest = json!({
        "latest_receipt": receipt,
        "latest_receipt_info": lasting.map(transaction_entry).collect::<Value>(),
        "pending_renewal_info": renewals.into_values().collect::<Value>(),
    });
    purchase::with(reply, latest)
}

fn is_subscription(transaction: &Value) -> bool {
    transaction["type"] == "Auto-Renewable Subscription"
}

fn transaction_entry(transaction: &Value) -> Value {
    let is_trial = transaction["offerDiscountType"] == "FREE_TRIAL";
    let is_offer = |offer_type: u8| transaction["offerType"] == offer_type;
    let offer = json!({
        "is_trial_period": is_trial.to_string(),
        "is_in_intro_offer_period": (is_offer(1) && !is_trial).to_string(),
        "promotional_offer_id": is_offer(2).then_some(&transaction["offerIdentifier"]),
        "offer_code_ref_name": is_offer(3).then_some(&transaction["offerIdentifier"]),
    });
    purchase::with(renamed(transaction, TRANSACTION_NAMES), offer)
}

fn renewal_entry(info: &Value) -> Value {
    let retrying = info["isInBillingRetryPeriod"].as_bool().map(|flag| u8::from(flag).to_string());
    purchase::with(renamed(info, RENEWAL_NAMES), json!({ "is_in_billing_retry_period": retrying }))
}

/// Legacy replies spell every value as a string.
fn renamed(payload: &Value, names: &[(&str, &str)]) -> Value {
    let text = |name: &str| match &payload[name] {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    };
    names.iter().filter_map(|(signed, legacy)| Some((*legacy, text(signed)?))).collect()
}
