//! For the sweep: each kind of request that only lives send, in one small setting that gives them all work to do.

use serde_json::{Value, json};

use super::payment::BASIC;
use crate::{
    message::Request,
    stage::{
        IMPORTS, ORDER_LOOKUPS, RECONCILIATIONS, Stage, TEST_NOTIFICATIONS, move_purchase, period, receipt,
        renewal_info,
    },
};

const DEVICE: &str = "device-00000000-0000-4000-8000-000000000001";
const REINSTALLED: &str = "device-00000000-0000-4000-8000-000000000002";

fn first_period() -> Value {
    period(10, 0, BASIC.id, -20..10)
}

pub fn all() -> Vec<(&'static str, Request)> {
    let post = |target: &str, body| Request::new("POST", target, body);
    let grant = json!({"active": true, "until": "2031-01-01T00:00:00Z", "reason": "An apology"});
    vec![
        ("restore on a device", Request { by_device: true, ..receipt(REINSTALLED, &first_period()) }),
        ("merge", post("/v1/customers/ann/merge", json!({"from": DEVICE}))),
        ("move", move_purchase(&first_period(), "ann")),
        ("manual grant", Request::new("PUT", "/v1/admin/customers/ann/entitlements/vip", grant)),
        ("erase", post(&format!("/v1/admin/customers/{DEVICE}/erase"), Value::Null)),
        ("timeline", Request::get(format!("/v1/admin/customers/{DEVICE}/timeline"))),
        ("purchase search", Request::get("/v1/admin/purchases?transaction_id=10")),
        ("reconciliation", post(RECONCILIATIONS, json!({"kind": "apple"}))),
        ("import", post(IMPORTS, "customer_id,transaction_id,balance:coins\nann,20,250\n".into())),
        ("order lookup", post(ORDER_LOOKUPS, json!({"order_id": "MK5TTTVWJH"}))),
        ("test notification", post(TEST_NOTIFICATIONS, json!({}))),
    ]
}

/// A device has a subscription. Only Apple knows of its renewal, and of another account's subscription.
pub async fn prepare(stage: &Stage) {
    stage.define(&BASIC).await;
    stage.submit_from_device(DEVICE, &first_period()).await;
    for (account, period) in
        [("a", first_period()), ("a", period(10, 1, BASIC.id, 10..40)), ("b", period(20, 0, BASIC.id, -1..29))]
    {
        stage.apple().record(account, &period, Some(&renewal_info(&period)));
    }
    stage.apple().order("MK5TTTVWJH", &["11"]);
}

pub fn audit() -> impl Iterator<Item = String> {
    let customers = ["ann", DEVICE, REINSTALLED].into_iter();
    let customers =
        customers.flat_map(|id| [format!("/v1/customers/{id}"), format!("/v1/admin/customers/{id}/timeline")]);
    customers.chain(["/v1/admin/purchases", "/v1/balances", "/v1/events", "/v1/admin/dead-letters"].map(String::from))
}
