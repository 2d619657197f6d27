//! For the sweep: each kind of request of flows and locks, and a verification.

use serde_json::{Value, json};

use super::work::{card_step, fenced, fetch_statement, post, verify_books};
use crate::{
    message::{Request, text},
    work::Sample,
};

pub fn all() -> Vec<Sample> {
    let credit = json!({"from": "mint", "to": "shop", "amount": {"$reply": "/0/amount"}});
    let transaction = |kind: &str, last_amount: i64| {
        let charge = |account, amount: i64| card_step(kind, account, amount.into());
        let steps = json!([charge("ann", 7), {"transfer": credit}, charge("bob", last_amount)]);
        post("/v1/transactions", json!({"kind": kind, "steps": steps, "locks": ["x", "y"]}))
    };
    let side = |bank: Option<&str>, account: &str| json!({"bank": bank, "account": account});
    let bank_transfer =
        |from, to| post("/v1/bank-transfers", json!({"from": from, "to": to, "amount": 9, "asset": "EUR"}));
    let between_banks = |payee| bank_transfer(side(Some("north"), "ann"), side(Some("south"), payee));
    let lines = json!([{"sku": "mug", "quantity": 2}, {"sku": "hat", "quantity": 1, "participant": "depot"}]);
    let order = post("/v1/orders", json!({"lines": lines, "payment": card_step("saga", "ann", 5.into())}));
    let acquire = |owner: &str, ttl_ms: i64| {
        post("/v1/locks/x/acquire", json!({"owner": owner, "mode": "exclusive", "ttl_ms": ttl_ms, "wait_ms": 5_000}))
    };
    let lease = |action: &str| post(format!("/v1/locks/x/{action}"), json!({"token": "{token}"}));
    let guarded = fenced(json!({"from": "mint", "to": "shop", "amount": 3}), "x", "{token}".into());
    let cards = |action: &str| post(format!("/v1/admin/participants/cards/{action}"), Value::Null);
    let samples = [
        ("saga", vec![], transaction("saga", 1)),
        ("saga that compensates", vec![], transaction("saga", 9_999)),
        ("two-phase rollback", vec![], transaction("two_phase", 9_999)),
        ("three-phase commit", vec![], transaction("three_phase", 1)),
        ("transaction behind a lock", vec![acquire("w1", 500)], transaction("two_phase", 1)),
        ("bank transfer", vec![], between_banks("bob")),
        ("bank transfer that unfreezes", vec![], between_banks("gone")),
        ("payout", vec![], bank_transfer(side(None, "customer:ann:EUR"), side(Some("north"), "ann"))),
        ("order", vec![], order.clone()),
        ("cancel", vec![cards("pause"), order.clone()], post("/v1/orders/{id}/cancel", Value::Null)),
        ("resume", vec![cards("pause"), order], cards("resume")),
        ("stock adjustment", vec![], post("/v1/stock/mug/adjustments", json!({"quantity": -3}))),
        ("statement fetch", vec![between_banks("bob")], fetch_statement("north")),
        ("verification", vec![], verify_books()),
        ("acquire after a wait", vec![acquire("w1", 50)], acquire("w2", 1_000)),
        ("renew", vec![acquire("w1", 15_000)], lease("renew")),
        ("release", vec![acquire("w1", 15_000)], lease("release")),
        ("fenced transfer", vec![acquire("w1", 15_000)], post("/v1/transfers", guarded)),
    ];
    samples.into_iter().map(|(name, before, request)| Sample { name, before, request }).collect()
}

/// Puts in the `{id}` and the `"{token}"` of an earlier reply.
pub fn fill(request: Request, reply: &Value) -> Request {
    let body = request.body.to_string().replace(r#""{token}""#, &reply["token"].to_string());
    let body = serde_json::from_str(&body).expect("one value has taken the place of another");
    Request { target: request.target.replace("{id}", text(&reply["id"])), body, ..request }
}
