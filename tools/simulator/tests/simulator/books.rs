//! What the tests of the ledger's routes share.

use serde_json::{Value, json};

use crate::rig::{Rig, rig};

/// With the accounts `mint`, which may go negative, and `till`.
pub fn books(script: impl AsyncFnOnce(&Rig)) {
    rig(async |rig| {
        open(rig, "mint", true).await;
        open(rig, "till", false).await;
        script(rig).await;
    });
}

pub async fn open(rig: &Rig, id: &str, allow_negative: bool) -> Value {
    rig.ask(&format!("PUT /v1/accounts/{id}"), json!({"asset": "coins", "allow_negative": allow_negative})).await
}

pub fn pay(from: &str, to: &str, amount: i64) -> Value {
    json!({"from": from, "to": to, "amount": amount})
}

pub fn hold(from: &str, to: &str, amount: i64) -> Value {
    json!({"legs": [pay(from, to, amount)], "hold": {"expires_in_ms": 60_000}})
}

pub async fn make(rig: &Rig, transfer: Value) -> Value {
    rig.ask("POST /v1/transfers", transfer).await
}

/// `action` is `commit`, `rollback` or `reverse`.
pub async fn act(rig: &Rig, transfer: &Value, action: &str, body: Value) -> Value {
    rig.ask(&format!("POST /v1/transfers/{}/{action}", transfer["id"].as_str().unwrap()), body).await
}
