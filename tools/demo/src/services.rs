//! Money across services: a lost reply, a saga that compensates, and a statement that does not add up.

use anyhow::ensure;
use sandbox::participants::{Bank, Difference, Fault, Misbehaviour, Participant, Payments, Served};
use serde_json::{Value, json};

use crate::stage::{Stage, heading, say, text};

/// Returns the services, which answer until they are dropped.
pub fn walk(stage: &Stage) -> anyhow::Result<[Served; 3]> {
    let (north, south, cards) = (Bank::new(), Bank::new(), Payments::new());
    north.open_account("payer", "EUR", 100_000);
    south.open_account("payee", "EUR", 0);
    cards.open_account("card", 5_000);
    let bank = json!({"statement_path": "/statement"});
    let served = [
        register(stage, "north", &north, &bank)?,
        register(stage, "south", &south, &bank)?,
        register(stage, "cards", &cards, &json!({}))?,
    ];

    heading("A bank transfer whose reply is lost");
    served[1].misbehave(Misbehaviour::next(1, Fault::DropReply).on("remit"));
    say("250.00 EUR goes from north to south. South pays it in, and its reply never arrives.");
    let (from, to) = (json!({"bank": "north", "account": "payer"}), json!({"bank": "south", "account": "payee"}));
    let transfer = run(stage, "bank-transfers", &json!({"from": from, "to": to, "amount": 25_000, "asset": "EUR"}))?;
    let (payer, payee) = (north.funds("payer"), south.funds("payee"));
    say(format!(
        "=> {}: the payer has {} cents and the payee {}",
        text(&transfer["status"]),
        payer.balance,
        payee.balance
    ));
    ensure!([payer.balance, payer.frozen, payee.balance] == [75_000, 0, 25_000], "it was not paid once: {transfer}");
    ensure!(transfer["steps"][1]["attempts"] == 2, "no reply was lost: {transfer}");

    heading("A saga that compensates");
    say("Charge a card, then credit a wallet. The wallet is frozen.");
    stage.app.put("/v1/accounts/card-takings", &json!({"asset": "EUR", "allow_negative": true}))?.with_status(201)?;
    stage.app.put("/v1/accounts/frozen-wallet", &json!({"asset": "EUR"}))?.with_status(201)?;
    stage.app.post("/v1/accounts/frozen-wallet/freeze", &json!({}))?.with_status(200)?;
    let charge = json!({"participant": "cards", "action": "/charge", "compensate": "/refund", "body": {"account": "card", "amount": 2_000}});
    let credit = json!({"transfer": {"from": "card-takings", "to": "frozen-wallet", "amount": 2_000}});
    let saga = run(stage, "transactions", &json!({"kind": "saga", "steps": [charge, credit]}))?;
    let balance = cards.funds("card").balance;
    say(format!(
        "=> {} ({}): the card has its {balance} cents again",
        text(&saga["status"]),
        text(&saga["reason"]["code"])
    ));
    ensure!(saga["status"] == "rolled_back" && balance == 5_000, "the charge was not refunded: {saga}");

    heading("A statement with a planted difference");
    south.plant(Difference::ChangedAmount { voucher: text(&transfer["id"]), amount: 2_500 });
    let waiting = stage.admin.with("prefer", "wait=60");
    let report = waiting.post("/v1/admin/participants/south/statements/fetch", &json!({}))?.with_status(200)?;
    let difference = &report["differences"][0];
    say(format!("South's statement is reconciled: {}", text(&difference["detail"])));
    say(format!(
        "=> {}: we moved {} and it booked {}",
        text(&difference["kind"]),
        difference["expected"],
        difference["booked"]
    ));
    ensure!(report["unrepaired"] == 1 && difference["kind"] == "amount_differs", "it did not find just that: {report}");
    Ok(served)
}

fn register(stage: &Stage, name: &str, service: &Participant, terms: &Value) -> anyhow::Result<Served> {
    let (served, mut body) = (service.serve()?, terms.clone());
    body["url"] = served.url().into();
    let registered = stage.admin.put(&format!("/v1/admin/participants/{name}"), &body)?.with_status(200)?;
    service.set_secret(text(&registered["secret"]))?;
    Ok(served)
}

/// Runs a flow to its end, and tells each call that it made.
fn run(stage: &Stage, route: &str, body: &Value) -> anyhow::Result<Value> {
    let flow = stage.app.key(route).with("prefer", "wait=60").post(&format!("/v1/{route}"), body)?.with_status(200)?;
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let steps = items(&flow["steps"]);
    let mut attempts: Vec<_> =
        steps.iter().flat_map(|step| items(&step["history"]).into_iter().map(move |it| (step, it))).collect();
    attempts.sort_by_key(|(_, attempt)| text(&attempt["at"]).to_owned());
    for (step, attempt) in attempts {
        say(format!("{} at {}: {}", text(&attempt["op"]), text(&step["participant"]), text(&attempt["outcome"])));
    }
    Ok(flow)
}
