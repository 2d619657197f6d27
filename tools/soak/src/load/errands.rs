//! What the clients do. Each errand's outcome is known before it is sent, so the clients' books owe nothing to the app's.

use anyhow::{Context, ensure};
use sandbox::{AppStore, purchase};
use serde_json::{Value, json};

use super::{Load, Pot, caller::Caller};
use crate::stage::{CREDITS_A_PACK, PAUPER, PAYERS};

/// No hold or flow runs out during a run.
const DAY_MS: i64 = 86_400_000;

pub fn run_one(caller: &mut Caller, load: &Load, store: &AppStore) -> anyhow::Result<()> {
    match caller.random.u8(..16) {
        0..4 => transfer(caller),
        4 => refused_transfer(caller),
        5..7 => hold(caller),
        7..9 => batch(caller, load),
        9..12 => buy(caller, store),
        12..14 => saga(caller),
        14 => order(caller),
        _ => bank_transfer(caller),
    }
}

/// Amounts vary widely, so that a loss and a double are unlikely to cancel out.
struct Payment {
    from: &'static str,
    to: &'static str,
    amount: i64,
}

impl Payment {
    fn choose(caller: &mut Caller) -> Self {
        let from = caller.random.usize(..PAYERS.len());
        let to = (from + caller.random.usize(1..PAYERS.len())) % PAYERS.len();
        Self { from: PAYERS[from], to: PAYERS[to], amount: caller.random.i64(1..10_000) }
    }

    fn body(&self) -> Value {
        json!({"from": self.from, "to": self.to, "amount": self.amount})
    }

    fn book(&self, caller: &mut Caller) {
        caller.record.add(Pot::Ledger(self.from.into()), -self.amount);
        caller.record.add(Pot::Ledger(self.to.into()), self.amount);
    }
}

fn transfer(caller: &mut Caller) -> anyhow::Result<()> {
    let payment = Payment::choose(caller);
    payment.book(caller);
    caller.post("/v1/transfers", &payment.body(), &[201]).map(drop)
}

fn refused_transfer(caller: &mut Caller) -> anyhow::Result<()> {
    let payment = Payment { from: PAUPER, ..Payment::choose(caller) };
    caller.post("/v1/transfers", &payment.body(), &[422]).map(drop)
}

fn hold(caller: &mut Caller) -> anyhow::Result<()> {
    let payment = Payment::choose(caller);
    let mut body = payment.body();
    body["hold"] = json!({"expires_in_ms": DAY_MS});
    let path = path_of("/v1/transfers", &caller.post("/v1/transfers", &body, &[201])?)?;
    if caller.random.bool() {
        return caller.post(&format!("{path}/rollback"), &json!({}), &[200]).map(drop);
    }
    let part = Payment { amount: caller.random.i64(1..=payment.amount), ..payment };
    part.book(caller);
    caller.post(&format!("{path}/commit"), &json!({"amount": part.amount}), &[200]).map(drop)
}

fn batch(caller: &mut Caller, load: &Load) -> anyhow::Result<()> {
    let item = |_| {
        let payment = Payment::choose(caller);
        payment.book(caller);
        let mut item = payment.body();
        item["idempotency_key"] = caller.new_marker().into();
        item["metadata"] = json!({"filler": "x".repeat(load.metadata_bytes)});
        item
    };
    let body = json!({"transfers": (0..load.batch_size).map(item).collect::<Vec<_>>()});
    let reply = caller.post("/v1/transfers/batch", &body, &[200])?;
    let made = reply["results"].as_array().into_iter().flatten().filter(|result| result["status"] == 201);
    ensure!(made.count() == load.batch_size, "a batch was not made whole: {reply}");
    Ok(())
}

/// The proof of a purchase comes by one way, or by two.
fn buy(caller: &mut Caller, store: &AppStore) -> anyhow::Result<()> {
    let (customer, quantity) = (caller.sign_up()?, caller.random.u32(1..10));
    let id = customer["id"].as_str().context("a customer has no id")?;
    let mut pack = purchase::consumable("pack", quantity);
    pack["appAccountToken"] = customer["app_account_token"].clone();
    caller.record.add(Pot::Ledger(format!("customer:{id}:coins")), CREDITS_A_PACK * i64::from(quantity));
    let way = caller.random.u8(..7);
    if way < 4 {
        let notification = store.signer().notification("ONE_TIME_CHARGE", None, &pack, None);
        caller.post("/v1/apple/notifications", &notification, &[200])?;
    }
    if (2..6).contains(&way) {
        let body = json!({"customer_id": id, "signed_transaction": store.signer().sign(&pack)});
        caller.post("/v1/receipts", &body, &[200])?;
    }
    if way == 6 {
        begin(
            caller,
            "/v1/receipts",
            &json!({"customer_id": id, "receipt": store.legacy_receipt(&[pack])}),
            "confirmed",
        )?;
    }
    Ok(())
}

/// If its last step is refused, the card's charge and the ledger's hold must both be undone.
fn saga(caller: &mut Caller) -> anyhow::Result<()> {
    let (payment, succeeds) = (Payment::choose(caller), caller.random.bool());
    let last = charge(if succeeds { "alice" } else { PAUPER }, 1);
    let steps = json!([charge("alice", payment.amount), {"transfer": payment.body()}, last]);
    if succeeds {
        payment.book(caller);
        caller.record.add(Pot::Card, -payment.amount - 1);
    }
    begin(caller, "/v1/transactions", &json!({"kind": "saga", "steps": steps, "timeout_ms": DAY_MS}), ending(succeeds))
}

fn order(caller: &mut Caller) -> anyhow::Result<()> {
    let (quantity, succeeds) = (caller.random.i64(1..100), caller.random.bool());
    let lines = json!([{"sku": "mug", "quantity": quantity, "participant": "depot"}]);
    let payment = charge(if succeeds { "alice" } else { PAUPER }, 7 * quantity);
    if succeeds {
        caller.record.add(Pot::MugsSold, quantity);
        caller.record.add(Pot::Card, -7 * quantity);
    }
    begin(caller, "/v1/orders", &json!({"lines": lines, "payment": payment, "timeout_ms": DAY_MS}), ending(succeeds))
}

fn bank_transfer(caller: &mut Caller) -> anyhow::Result<()> {
    let (amount, succeeds) = (caller.random.i64(1..10_000), caller.random.bool());
    let from = json!({"bank": "north", "account": "alice"});
    let to = json!({"bank": "south", "account": if succeeds { "bob" } else { "nobody" }});
    if succeeds {
        caller.record.add(Pot::NorthBank, -amount);
        caller.record.add(Pot::SouthBank, amount);
    }
    let body = json!({"from": from, "to": to, "amount": amount, "asset": "coins"});
    begin(caller, "/v1/bank-transfers", &body, ending(succeeds))
}

fn begin(caller: &mut Caller, route: &str, body: &Value, ending: &'static str) -> anyhow::Result<()> {
    let path = path_of(route, &caller.post(route, body, &[200, 202])?)?;
    caller.record.endings.push((path, ending));
    Ok(())
}

fn charge(account: &str, amount: i64) -> Value {
    let body = json!({"account": account, "amount": amount});
    json!({"participant": "cards", "action": "/charge", "compensate": "/refund", "body": body})
}

fn ending(succeeds: bool) -> &'static str {
    if succeeds { "committed" } else { "rolled_back" }
}

fn path_of(route: &str, made: &Value) -> anyhow::Result<String> {
    Ok(format!("{route}/{}", made["id"].as_str().context("a reply has no id")?))
}
