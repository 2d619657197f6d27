//! From a purchase to access, with everything that can go wrong on the way.

use anyhow::ensure;
use harness::{at_once, eventually};
use sandbox::{Behaviour, Flaw, purchase};
use serde_json::{Value, json};

use crate::stage::{Stage, heading, say, text};

pub const PRODUCT: &str = "pro.monthly";

pub fn walk(stage: &Stage) -> anyhow::Result<()> {
    stage.admin.put(&format!("/v1/admin/products/{PRODUCT}"), &json!({"entitlements": ["pro"]}))?.with_status(200)?;
    a_purchase(stage)?;
    an_offer_code(stage)?;
    a_storm(stage)?;
    an_outage(stage)?;
    a_forgery(stage)
}

fn bought_by(stage: &Stage, customer: &str) -> anyhow::Result<Value> {
    let bound = stage.app.put(&format!("/v1/customers/{customer}"), &json!({}))?.with_status(200)?;
    let mut transaction = purchase::subscription(PRODUCT);
    transaction["appAccountToken"] = bound["app_account_token"].clone();
    Ok(transaction)
}

fn a_purchase(stage: &Stage) -> anyhow::Result<()> {
    heading("A purchase");
    let transaction = bought_by(stage, "buyer")?;
    stage.show_access("buyer", false)?;
    let receipt = stage.app.post("/v1/receipts", &stage.submission("buyer", &transaction))?.with_status(200)?;
    say(format!("The app submits the signed transaction: 200 {}", text(&receipt["status"])));
    stage.show_access("buyer", true)
}

fn an_offer_code(stage: &Stage) -> anyhow::Result<()> {
    heading("An offer code, redeemed outside the app");
    let transaction = purchase::offer_code(PRODUCT);
    let notification = stage.store.signer().notification("SUBSCRIBED", Some("INITIAL_BUY"), &transaction, None);
    ensure!(stage.store.deliver(vec![notification]) == [200], "the notification was refused");
    say("Apple's notification comes first and names no customer. It is kept.");
    stage.show_access("redeemer", false)?;
    stage.app.post("/v1/receipts", &stage.submission("redeemer", &transaction))?.with_status(200)?;
    say("The app opens and submits the transaction, which claims it.");
    stage.show_access("redeemer", true)
}

fn a_storm(stage: &Stage) -> anyhow::Result<()> {
    heading("A storm of duplicates");
    let transaction = bought_by(stage, "retrier")?;
    let receipt = stage.submission("retrier", &transaction);
    let notification = stage.store.signer().notification("SUBSCRIBED", Some("INITIAL_BUY"), &transaction, None);
    let send = |index| match index % 2 {
        0 => stage.app.post("/v1/receipts", &receipt),
        _ => stage.anyone.post("/v1/apple/notifications", &notification),
    };
    for answer in at_once(100, send) {
        answer?.with_status(200)?;
    }
    let events = stage.events_of("retrier")?;
    say(format!("50 receipts and 50 notifications of one purchase at once: all 200. Events: {events:?}"));
    ensure!(events == ["purchase.granted"], "it was not granted exactly once");
    stage.show_access("retrier", true)
}

fn an_outage(stage: &Stage) -> anyhow::Result<()> {
    heading("Apple is down, and then back");
    stage.store.set_behaviour(Behaviour { down: true, ..Behaviour::default() });
    let transaction = purchase::subscription(PRODUCT);
    stage.store.record("patient", &transaction, None);
    let body = json!({"customer_id": "patient", "receipt": stage.store.legacy_receipt(&[transaction])});
    let receipt = stage.app.post("/v1/receipts", &body)?.with_status(202)?;
    say(format!("The app submits a legacy receipt, which only Apple can vouch for: 202 {}", text(&receipt["status"])));
    let calls = eventually("retries", || Some(stage.store.receipt_calls()).filter(|calls| *calls >= 3))?;
    say(format!("Onceward has asked Apple {calls} times, backing off."));
    stage.show_access("patient", false)?;
    stage.store.set_behaviour(Behaviour::default());
    let path = format!("/v1/receipts/{}", text(&receipt["id"]));
    let receipt = stage.app.with("prefer", "wait=60").get(&path)?.with_status(200)?;
    say(format!("Apple is back. With nothing sent again, the receipt is {}.", text(&receipt["status"])));
    stage.show_access("patient", true)
}

fn a_forgery(stage: &Stage) -> anyhow::Result<()> {
    heading("A forged purchase");
    let forged = stage.store.signer().with_flaw(Flaw::OtherRoot).sign(&purchase::subscription(PRODUCT));
    let body = json!({"customer_id": "forger", "signed_transaction": forged});
    let problem = stage.app.post("/v1/receipts", &body)?.with_status(422)?;
    say(format!("422 {}: {}", text(&problem["code"]), text(&problem["detail"])));
    stage.show_access("forger", false)
}
