//! Products, customers, receipts and what Apple has said, after docs/purchases.md.
//!
//! The work keeps each purchase to one token and each entitlement to one purchase, so a purchase has one owner.

use std::{collections::BTreeMap, rc::Rc};

use serde_json::{Value, json};

use super::{Model, Outcome, Turn, keys, ledger::Ledger, refusal, refuse_if, time};
use crate::{
    message::{Reply, Request, items, text},
    pattern::ANY,
    world::Setup,
};

const WHOLE: i64 = 100_000;
const TEST_ACCESS_MS: i64 = 7 * 86_400_000;
const RECEIPT: &str = "?receipt ";

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Purchases {
    environment: &'static str,
    coins: &'static str,
    restores_move: bool,
    receipts: Rc<BTreeMap<String, Receipt>>,
    products: Rc<BTreeMap<String, Value>>,
    /// The token that each customer bound last.
    customers: Rc<BTreeMap<String, String>>,
    /// Whose each token is.
    tokens: Rc<BTreeMap<String, String>>,
    /// By original transaction id.
    purchases: BTreeMap<Rc<str>, Rc<Purchase>>,
}

#[derive(Clone, Default, PartialEq, Eq)]
struct Purchase {
    owner: Option<String>,
    /// By when they start.
    periods: BTreeMap<i64, Period>,
    /// The newest renewal info: when it was signed, and whether renewal is off.
    renewal: (i64, bool),
    told_renewal_off: bool,
}

#[derive(Clone, Default, PartialEq, Eq)]
struct Period {
    /// The newest signed snapshot, or a legacy one until there is any.
    snapshot: Rc<Value>,
    signed_ms: i64,
    legacy_dated_ms: i64,
    legacy_revoked_ms: Option<i64>,
    told_share: Option<i64>,
    /// Who was credited and how much.
    credited: Option<(String, i64)>,
    taken_back: i64,
}

#[derive(Clone, PartialEq, Eq)]
struct Receipt {
    customer: String,
    /// The legacy receipt that Apple has yet to answer for.
    pending: Option<Value>,
    rejection: Option<&'static str>,
}

pub fn read(model: &Model, request: &Request, turn: &Turn) -> Outcome<Value> {
    let Model { purchases, ledger, .. } = model;
    match request.segments()[..] {
        ["receipts", id] => {
            let name = turn.names.find(RECEIPT, id).ok_or_else(|| refusal(404, "not_found"))?;
            Ok(purchases.show_receipt(name, ledger, turn))
        }
        ref path => Ok(purchases.show_customer(path[1], ledger, turn)),
    }
}

pub fn as_it_stands(model: &Model, accepted: &Reply, turn: &Turn) -> Reply {
    let name = text(&accepted.body["id"]).trim_start_matches(RECEIPT);
    let shown = model.purchases.show_receipt(name, &model.ledger, turn);
    Reply::new(if shown["status"] == "pending" { 202 } else { 200 }, shown)
}

pub fn write(model: &mut Model, request: &Request, turn: &mut Turn) -> Outcome {
    let (body, plain, customer) = (&request.body, &request.plain, text(&request.body["customer_id"]));
    refuse_if(plain["forged"] == true, 422, "invalid_signature")?;
    refuse_if(plain["transaction"].get("bundleId").is_some_and(|it| it != sandbox::BUNDLE_ID), 422, "wrong_app")?;
    let Model { purchases, ledger, .. } = model;
    match request.segments()[..] {
        ["admin", "products", id] => Ok(purchases.define(id, body, ledger, turn)),
        ["customers", id] => purchases.bind(id, body["app_account_token"].as_str(), ledger, turn),
        ["apple", "notifications"] => Ok(purchases.notify(plain, ledger, turn)),
        _ if body["receipt"].is_string() => {
            keys::once(model, request, |model| Ok(model.purchases.accept(customer, &body["receipt"])))
        }
        _ => {
            keys::once(model, request, |it| it.purchases.submit(customer, &plain["transaction"], &mut it.ledger, turn))
        }
    }
}

/// Apple's answer ends the pending receipt that it is about. A final receipt never changes.
pub fn hear_apple(model: &mut Model, answer: &Request, turn: &mut Turn) -> Outcome {
    let Model { purchases, ledger, .. } = model;
    let name = purchases.waiting(&answer.body).ok_or_else(|| refusal(409, "no receipt waits for this answer"))?;
    let (name, customer, contents) =
        (name.clone(), purchases.receipts[name].customer.clone(), &answer.plain["contents"]);
    let rejection = if contents["status"] != 0 {
        Some("invalid_receipt")
    } else if contents["bundle_id"] != sandbox::BUNDLE_ID {
        Some("wrong_app")
    } else {
        let transactions = items(&contents["transactions"]);
        let mut has_some = transactions.is_empty();
        for periods in transactions.chunk_by(|a, b| a["originalTransactionId"] == b["originalTransactionId"]) {
            for transaction in periods {
                let period = purchases.period(transaction);
                period.legacy_dated_ms = period.legacy_dated_ms.max(number(&answer.plain["dated_ms"]));
                period.legacy_revoked_ms = period.legacy_revoked_ms.or(transaction["revocationDate"].as_i64());
            }
            has_some |= purchases.claim(text(&periods[0]["originalTransactionId"]), &customer, ledger, turn);
        }
        (!has_some).then_some("owned_by_another_customer")
    };
    Rc::make_mut(&mut purchases.receipts).insert(name, Receipt { customer, pending: None, rejection });
    Ok(Reply::new(200, Value::Null))
}

fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or_default()
}

impl Period {
    fn revoked_ms(&self) -> Option<i64> {
        self.snapshot["revocationDate"].as_i64().or(self.legacy_revoked_ms)
    }

    fn refunded_share(&self) -> i64 {
        self.revoked_ms().map_or(0, |_| self.snapshot["revocationPercentage"].as_i64().unwrap_or(WHOLE))
    }

    fn event_data(&self, customer: &str) -> Value {
        let it = &self.snapshot;
        json!({
            "id": format!("?purchase {}", text(&it["originalTransactionId"])),
            "customer_id": customer,
            "bundle_id": it["bundleId"],
            "environment": it["environment"],
            "product_id": it["productId"],
            "transaction_id": it["transactionId"],
            "original_transaction_id": it["originalTransactionId"],
            "quantity": it["quantity"],
            "purchased_at": time(number(&it["purchaseDate"])),
            "expires_at": it["expiresDate"].as_i64().map(time),
            "revocation_percentage": self.revoked_ms().map(|_| self.refunded_share()),
        })
    }
}

impl Purchase {
    fn latest(&self) -> &Period {
        self.periods.values().next_back().expect("a purchase is known by a period of it")
    }
}

impl Purchases {
    pub fn new(setup: &Setup) -> Self {
        let restores_move = setup.restore_policy == "transfer";
        Self { environment: setup.environment, coins: setup.coins(), restores_move, ..Self::default() }
    }

    /// The name of the receipt that waits for Apple's answer about this proof.
    pub fn waiting(&self, proof: &Value) -> Option<&String> {
        self.receipts.iter().find(|(_, receipt)| receipt.pending.as_ref() == Some(proof)).map(|(name, _)| name)
    }

    pub fn unfinished(&self) -> Option<String> {
        let (name, _) = self.receipts.iter().find(|(_, receipt)| receipt.pending.is_some())?;
        Some(format!("the receipt {name} was still pending"))
    }

    fn define(&mut self, id: &str, terms: &Value, ledger: &mut Ledger, turn: &mut Turn) -> Reply {
        let shown = json!({
            "id": id,
            "defined": true,
            "entitlements": items(&terms["entitlements"]),
            "credits": terms.get("credits").unwrap_or(&json!({})),
            "trial_credits": {},
        });
        if Rc::make_mut(&mut self.products).insert(id.into(), terms.clone()).as_ref() != Some(terms) {
            turn.emit("product.updated", shown.clone());
        }
        self.settle_all(ledger, turn);
        Reply::new(200, shown)
    }

    fn bind(&mut self, id: &str, given: Option<&str>, ledger: &mut Ledger, turn: &mut Turn) -> Outcome {
        let token = given.map(String::from).or(self.customers.get(id).cloned()).unwrap_or(format!("?token of {id}"));
        refuse_if(self.tokens.get(&token).is_some_and(|owner| owner != id), 409, "token_in_use")?;
        Rc::make_mut(&mut self.tokens).insert(token.clone(), id.into());
        Rc::make_mut(&mut self.customers).insert(id.into(), token);
        self.settle_all(ledger, turn);
        Ok(Reply::new(200, self.show_customer(id, ledger, turn)))
    }

    fn notify(&mut self, plain: &Value, ledger: &mut Ledger, turn: &mut Turn) -> Reply {
        let (id, renewal) = (self.add_signed(&plain["transaction"]), &plain["renewal"]);
        let purchase = self.purchase(id);
        purchase.renewal = purchase.renewal.max((number(&renewal["signedDate"]), renewal["autoRenewStatus"] == 0));
        self.settle(id, ledger, turn);
        Reply::new(200, json!({"id": plain["uuid"]}))
    }

    fn submit(&mut self, customer: &str, transaction: &Value, ledger: &mut Ledger, turn: &mut Turn) -> Outcome {
        let id = self.add_signed(transaction);
        if !self.claim(id, customer, ledger, turn) {
            // What Apple signed is kept all the same.
            return Ok(refusal(409, "owned_by_another_customer"));
        }
        let name = format!("{} of {customer}", text(&transaction["transactionId"]));
        let receipt = Receipt { customer: customer.into(), pending: None, rejection: None };
        Rc::make_mut(&mut self.receipts).insert(name.clone(), receipt);
        Ok(Reply::new(200, self.show_receipt(&name, ledger, turn)))
    }

    /// Copies of a legacy receipt are one for as long as it is pending.
    fn accept(&mut self, customer: &str, proof: &Value) -> Reply {
        let next_name = || {
            let prefix = format!("legacy of {customer} ");
            format!("{prefix}{}", self.receipts.keys().filter(|name| name.starts_with(&prefix)).count())
        };
        let name = self.waiting(proof).cloned().unwrap_or_else(next_name);
        let receipt = Receipt { customer: customer.into(), pending: Some(proof.clone()), rejection: None };
        Rc::make_mut(&mut self.receipts).insert(name.clone(), receipt);
        Reply::new(202, json!({"id": format!("{RECEIPT}{name}"), "status": "pending"}))
    }

    fn purchase(&mut self, id: &str) -> &mut Purchase {
        Rc::make_mut(self.purchases.entry(id.into()).or_default())
    }

    fn period(&mut self, transaction: &Value) -> &mut Period {
        let periods = &mut self.purchase(text(&transaction["originalTransactionId"])).periods;
        let new = || Period { snapshot: Rc::new(transaction.clone()), ..Period::default() };
        periods.entry(number(&transaction["purchaseDate"])).or_insert_with(new)
    }

    /// Returns the purchase's id.
    fn add_signed<'a>(&mut self, transaction: &'a Value) -> &'a str {
        let (period, signed_ms) = (self.period(transaction), number(&transaction["signedDate"]));
        if signed_ms > period.signed_ms {
            (period.snapshot, period.signed_ms) = (Rc::new(transaction.clone()), signed_ms);
        }
        text(&transaction["originalTransactionId"])
    }

    /// Returns whether the purchase is the customer's afterwards.
    fn claim(&mut self, id: &str, customer: &str, ledger: &mut Ledger, turn: &mut Turn) -> bool {
        self.settle(id, ledger, turn);
        let moves = self.restores_move;
        let purchase = self.purchase(id);
        match purchase.owner.clone() {
            Some(owner) if owner == customer => return true,
            Some(_) if !moves => return false,
            Some(owner) => {
                let mut data = purchase.latest().event_data(customer);
                data["previous_customer_id"] = owner.into();
                turn.emit("purchase.transferred", data);
            }
            None => {}
        }
        purchase.owner = Some(customer.into());
        self.settle(id, ledger, turn);
        true
    }

    fn settle_all(&mut self, ledger: &mut Ledger, turn: &mut Turn) {
        self.purchases.clone().keys().for_each(|id| self.settle(id, ledger, turn));
    }

    /// Tells and credits whatever of a purchase has not been told and credited.
    fn settle(&mut self, id: &str, ledger: &mut Ledger, turn: &mut Turn) {
        let (tokens, products, coins) = (self.tokens.clone(), self.products.clone(), self.coins);
        let purchase = self.purchase(id);
        let first = purchase.latest().snapshot.clone();
        purchase.owner = purchase.owner.take().or(tokens.get(text(&first["appAccountToken"])).cloned());
        let Some(owner) = purchase.owner.clone() else { return };
        for period in purchase.periods.values_mut() {
            let share = period.refunded_share();
            let kind = match period.told_share.replace(share) {
                Some(told) if told == share => continue,
                Some(told) if told > share => "purchase.refund_reversed",
                _ if share > 0 => "purchase.refunded",
                _ if period.snapshot["transactionReason"] == "RENEWAL" => "purchase.renewed",
                _ => "purchase.granted",
            };
            turn.emit(kind, period.event_data(&owner));
        }
        let (_, off) = purchase.renewal;
        if std::mem::replace(&mut purchase.told_renewal_off, off) != off {
            let kind = if off { "purchase.renewal_turned_off" } else { "purchase.renewal_turned_on" };
            turn.emit(kind, purchase.latest().event_data(&owner));
        }
        let Some(terms) = products.get(text(&first["productId"])) else { return };
        for period in purchase.periods.values_mut() {
            let (reference, share) =
                (format!("apple:{}", text(&period.snapshot["transactionId"])), period.refunded_share());
            let (customer, amount) = period.credited.get_or_insert_with(|| {
                let packs = if first["type"] == "Consumable" { number(&first["quantity"]) } else { 1 };
                let amount = number(&terms["credits"]["coins"]) * packs;
                ledger.credit(&owner, coins, amount, reference.clone(), turn);
                (owner.clone(), amount)
            });
            let to_take = *amount * share / WHOLE;
            ledger.credit(customer, coins, period.taken_back - to_take, reference, turn);
            period.taken_back = to_take;
        }
    }

    fn show_receipt(&self, name: &str, ledger: &Ledger, turn: &Turn) -> Value {
        let (id, receipt) = (format!("{RECEIPT}{name}"), &self.receipts[name]);
        match receipt.rejection {
            _ if receipt.pending.is_some() => json!({"id": id, "status": "pending"}),
            Some(code) => json!({"id": id, "status": "rejected", "code": code, "detail": ANY}),
            None => {
                let customer = self.show_customer(&receipt.customer, ledger, turn);
                json!({"id": id, "status": "confirmed", "customer": customer})
            }
        }
    }

    fn show_customer(&self, id: &str, ledger: &Ledger, turn: &Turn) -> Value {
        let mut entitlements = json!({});
        for purchase in self.purchases.values().filter(|purchase| purchase.owner.as_deref() == Some(id)) {
            let terms = self.products.get(text(&purchase.latest().snapshot["productId"]));
            for name in terms.map_or(&[][..], |terms| items(&terms["entitlements"])) {
                entitlements[text(name)] = self.access(purchase, turn.now_ms);
            }
        }
        let (token, balances) = (self.customers.get(id), ledger.balances_of(id));
        json!({"id": id, "app_account_token": token, "entitlements": entitlements, "balances": balances})
    }

    fn access(&self, purchase: &Purchase, now_ms: i64) -> Value {
        let end_ms = |period: &Period| {
            let dated_ms = period.signed_ms.max(period.legacy_dated_ms);
            let test_end_ms = (self.environment != "Production").then_some(dated_ms + TEST_ACCESS_MS);
            [period.snapshot["expiresDate"].as_i64(), period.revoked_ms(), test_end_ms].into_iter().flatten().min()
        };
        // A period that has not begun counts once all before it are over, so that an early renewal leaves no gap.
        let runs = |period: &&Period| period.snapshot["expiresDate"].as_i64().is_none_or(|ms| now_ms < ms);
        let in_force = |period: &&Period| period.revoked_ms().is_none() && end_ms(period).is_none_or(|ms| now_ms < ms);
        let (current, latest) = (purchase.periods.values().find(runs).filter(in_force), purchase.latest());
        // The docs leave open how far ahead the end is shown when later periods are known.
        let end_is_open = current.is_some_and(|current| current != latest);
        json!({
            "active": current.is_some(),
            "expires_at": if end_is_open { json!(ANY) } else { json!(end_ms(latest).map(time)) },
            "product_id": latest.snapshot["productId"],
            "environment": self.environment,
            "will_renew": current.is_some() && latest.snapshot["expiresDate"].is_i64() && !purchase.renewal.1,
            "in_grace_period": false,
        })
    }
}
