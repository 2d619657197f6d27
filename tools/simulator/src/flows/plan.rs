//! What a request asks for, as the manual tells it: its steps, their calls, and what each does to which account.

use serde_json::Value;

use crate::message::{Request, items, text};

/// An account and what it gains. An account at a participant is `{participant}/{account}`.
pub type Change = (String, i64);

#[derive(Debug, Default)]
pub struct Step {
    /// None on our own ledger.
    pub participant: Option<String>,
    pub check: Option<&'static str>,
    pub act: &'static str,
    pub confirm: Option<&'static str>,
    pub undo: Option<&'static str>,
    pub changes: Vec<Change>,
    pub is_fenced: bool,
    /// It refers to a field that the earlier reply does not have.
    pub lacks_reply: bool,
}

/// None if the request starts no flow.
pub fn steps(request: &Request) -> Option<Vec<Step>> {
    let body = &request.body;
    match request.segments()[..] {
        ["transactions"] => Some(items(&body["steps"]).iter().map(|it| step(it, items(&body["steps"]))).collect()),
        ["bank-transfers"] => Some(bank_transfer(body)),
        ["orders"] => Some(order(body)),
        _ => None,
    }
}

/// What a request that is no flow does, if it is accepted.
pub fn changes(request: &Request) -> Option<Vec<Change>> {
    let body = &request.body;
    match request.segments()[..] {
        ["transfers"] => Some(moving(text(&body["from"]), text(&body["to"]), number(&body["amount"]))),
        ["stock", sku, "adjustments"] => Some(taking_stock(sku, -number(&body["quantity"]))),
        _ => None,
    }
}

pub fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or_default()
}

pub fn ms(time: &Value) -> Option<i64> {
    text(time).parse().ok().map(jiff::Timestamp::as_millisecond)
}

fn moving(from: &str, to: &str, amount: i64) -> Vec<Change> {
    vec![(from.into(), -amount), (to.into(), amount)]
}

fn taking_stock(sku: &str, units: i64) -> Vec<Change> {
    moving(&format!("system:stock:{sku}:units"), &format!("system:supply:{sku}:units"), units)
}

fn on_ledger(changes: Vec<Change>) -> Step {
    Step { changes, ..Step::default() }
}

fn reserving(participant: &str, changes: Vec<Change>) -> Step {
    let (confirm, undo) = (Some("confirm"), Some("cancel"));
    Step { participant: Some(participant.into()), act: "try", confirm, undo, changes, ..Step::default() }
}

/// Only `cards` replies with an amount, which is the one that it was sent.
fn resolve(amount: &Value, all: &[Value]) -> Option<i64> {
    let Some(pointer) = amount["$reply"].as_str() else { return amount.as_i64() };
    resolve(&all[pointer.split('/').nth(1)?.parse::<usize>().ok()?]["body"]["amount"], all)
}

fn step(asked: &Value, all: &[Value]) -> Step {
    let body = asked.get("transfer").unwrap_or(&asked["body"]);
    let (amount, participant) = (resolve(&body["amount"], all), text(&asked["participant"]));
    let charge = vec![(format!("{participant}/{}", text(&body["account"])), -amount.unwrap_or(0))];
    let step = if participant.is_empty() {
        on_ledger(moving(text(&body["from"]), text(&body["to"]), amount.unwrap_or(0)))
    } else if asked["action"].is_string() {
        let undo = asked["compensate"].is_string().then_some("compensate");
        Step { act: "action", confirm: None, undo, ..reserving(participant, charge) }
    } else {
        Step { check: asked["check"].is_string().then_some("check"), ..reserving(participant, charge) }
    };
    Step { is_fenced: body["fence"].is_object(), lacks_reply: amount.is_none(), ..step }
}

fn bank_transfer(body: &Value) -> Vec<Step> {
    let (from, to, amount) = (&body["from"], &body["to"], number(&body["amount"]));
    let at_bank = |side: &Value, gain, act, confirm, undo| {
        let bank = side["bank"].as_str()?;
        let changes = vec![(format!("{bank}/{}", text(&side["account"])), gain)];
        Some(Step { participant: Some(bank.into()), act, confirm, undo, changes, ..Step::default() })
    };
    let ours = |side: &Value| match side["bank"].as_str() {
        Some(bank) => format!("system:bank:{bank}:EUR"),
        None => text(&side["account"]).into(),
    };
    let hold = || on_ledger(moving(&ours(from), &ours(to), amount));
    match (at_bank(from, -amount, "freeze", Some("settle"), Some("unfreeze")), at_bank(to, amount, "remit", None, None))
    {
        (None, None) => vec![hold()],
        (payer, payee) => vec![payer.unwrap_or_else(hold), payee.unwrap_or_else(hold)],
    }
}

fn order(body: &Value) -> Vec<Step> {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for line in items(&body["lines"]) {
        let (sku, units) = (text(&line["sku"]), number(&line["quantity"]));
        match line["participant"].as_str() {
            Some(inventory) => theirs.push((format!("{inventory}/{sku}"), -units)),
            None => ours.extend(taking_stock(sku, units)),
        }
    }
    let reservations = [on_ledger(ours), reserving("depot", theirs)].into_iter();
    reservations.filter(|step| !step.changes.is_empty()).chain([step(&body["payment"], &[])]).collect()
}
