//! Products, customers, receipts and what Apple has said, after docs/purchases.md.
//!
//! The work keeps each purchase to one token and each entitlement to one purchase, so a purchase has one owner.

use std::{collections::BTreeMap, rc::Rc};

use serde_json::{Value, json};

use super::{Model, Outcome, Turn, keys, ledger::Ledger, refusal, refuse_if, time};
use crate::{
    message::{Reply, Request, items, text},
    pattern::{ANY, IN_ANY_ORDER},
    stage::DAY_MS,
    world::Setup,
};

const WHOLE: i64 = 100_000;
const TEST_ACCESS_MS: i64 = 7 * DAY_MS;
/// How late the clock's events may be once the faults have stopped.
const WATCH_MS: i64 = 15_000;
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
    /// The end that `purchase.expired` told of.
    told_end_ms: Option<i64>,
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

/// Events that wait for the end of a purchase's change, since each carries the entitlements after it.
type News = Vec<(&'static str, Value)>;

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

    fn end_ms(&self) -> Option<i64> {
        let dated_ms = self.signed_ms.max(self.legacy_dated_ms);
        // A pack has no access to lose, but only a signed copy shows that it is one.
        let is_pack = self.signed_ms > 0 && self.snapshot["type"] == "Consumable";
        let test_end_ms =
            (self.snapshot["environment"] != "Production" && !is_pack).then_some(dated_ms + TEST_ACCESS_MS);
        [self.snapshot["expiresDate"].as_i64(), self.revoked_ms(), test_end_ms].into_iter().flatten().min()
    }

    /// Of a purchase's latest period.
    fn state(&self, now_ms: i64) -> &'static str {
        match self.end_ms() {
            _ if self.revoked_ms().is_some() => "revoked",
            Some(end_ms) if end_ms <= now_ms => "expired",
            _ => "active",
        }
    }

    fn event_data(&self, customer: &str) -> Value {
        let mut data = self.facts();
        data["customer_id"] = customer.into();
        data
    }

    fn facts(&self) -> Value {
        let it = &self.snapshot;
        let product_type = match text(&it["type"]) {
            // A legacy receipt does not name it.
            _ if self.signed_ms == 0 => ANY,
            "Consumable" => "consumable",
            "Non-Consumable" => "non_consumable",
            _ => "auto_renewing",
        };
        json!({
            "id": format!("?purchase {}", text(&it["originalTransactionId"])),
            "product_type": product_type,
            "free_trial": false,
            "ownership": null,
            "offer_type": null,
            "offer_id": null,
            "price": null,
            "currency": null,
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

    fn owes_expiry(&self, now_ms: i64) -> bool {
        self.owner.is_some() && self.latest().state(now_ms) == "expired" && self.latest().told_end_ms.is_none()
    }

    /// A period whose end has moved on can expire again. A clock that steps back changes nothing.
    fn watch(&mut self, now_ms: i64, news: &mut News) {
        if self.owes_expiry(now_ms) {
            news.extend(self.owner.iter().map(|owner| ("purchase.expired", self.latest().event_data(owner))));
        }
        if let Some(latest) = self.periods.values_mut().next_back() {
            match latest.state(now_ms) {
                "expired" => latest.told_end_ms = latest.told_end_ms.or(latest.end_ms()),
                "active" if latest.end_ms() > latest.told_end_ms => latest.told_end_ms = None,
                _ => {}
            }
        }
    }

    fn show(&self, now_ms: i64) -> Value {
        let mut shown = self.latest().facts();
        shown["state"] = self.latest().state(now_ms).into();
        shown["auto_renew"] = json!(self.is_subscription().then_some(!self.renewal.1));
        shown
    }

    fn is_subscription(&self) -> bool {
        self.latest().snapshot["expiresDate"].is_i64()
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

    pub fn expire(&mut self, id: &str, turn: &mut Turn) {
        if self.purchases.get(id).is_some_and(|purchase| purchase.owes_expiry(turn.now_ms)) {
            let mut news = News::new();
            self.purchase(id).watch(turn.now_ms, &mut news);
            self.tell(news, turn);
        }
    }

    pub fn unfinished(&self, now_ms: i64) -> Option<String> {
        if let Some((id, _)) = self.purchases.iter().find(|(_, purchase)| purchase.owes_expiry(now_ms - WATCH_MS)) {
            return Some(format!("no event told that the purchase {id} had expired"));
        }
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
        let waits = |it: &Purchase| it.latest().snapshot["productId"] == id && it.latest().credited.is_none();
        self.settle_all(waits, ledger, turn);
        Reply::new(200, shown)
    }

    fn bind(&mut self, id: &str, given: Option<&str>, ledger: &mut Ledger, turn: &mut Turn) -> Outcome {
        let token = given.map(String::from).or(self.customers.get(id).cloned()).unwrap_or(format!("?token of {id}"));
        refuse_if(self.tokens.get(&token).is_some_and(|owner| owner != id), 409, "token_in_use")?;
        Rc::make_mut(&mut self.tokens).insert(token.clone(), id.into());
        Rc::make_mut(&mut self.customers).insert(id.into(), token);
        self.settle_all(|purchase| purchase.owner.is_none(), ledger, turn);
        Ok(Reply::new(200, self.show_customer(id, ledger, turn)))
    }

    fn notify(&mut self, plain: &Value, ledger: &mut Ledger, turn: &mut Turn) -> Reply {
        let (id, renewal) = (self.add_signed(&plain["transaction"]), &plain["renewal"]);
        let purchase = self.purchase(id);
        purchase.renewal = purchase.renewal.max((number(&renewal["signedDate"]), renewal["autoRenewStatus"] == 0));
        let news = self.settle(id, ledger, turn);
        self.tell(news, turn);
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
        let mut news = self.settle(id, ledger, turn);
        let moves = self.restores_move;
        let purchase = self.purchase(id);
        let other = purchase.owner.clone().filter(|owner| owner != customer);
        let is_theirs = moves || other.is_none();
        if is_theirs {
            if let Some(owner) = other {
                let mut data = purchase.latest().event_data(customer);
                data["previous_customer_id"] = owner.into();
                news.push(("purchase.transferred", data));
            }
            purchase.owner = Some(customer.into());
            news.extend(self.settle(id, ledger, turn));
        }
        self.tell(news, turn);
        is_theirs
    }

    fn settle_all(&mut self, waits: impl Fn(&Purchase) -> bool, ledger: &mut Ledger, turn: &mut Turn) {
        for (id, _) in self.purchases.clone().iter().filter(|(_, purchase)| waits(purchase)) {
            let news = self.settle(id, ledger, turn);
            self.tell(news, turn);
        }
    }

    fn tell(&self, news: News, turn: &mut Turn) {
        for (kind, mut data) in news {
            data["entitlements"] = self.entitlements(text(&data["customer_id"]), turn.now_ms);
            if let Some(previous) = data["previous_customer_id"].as_str() {
                data["previous_entitlements"] = self.entitlements(previous, turn.now_ms);
            }
            turn.emit(kind, data);
        }
    }

    /// Credits whatever of a purchase has not been credited, and returns what has not been told.
    fn settle(&mut self, id: &str, ledger: &mut Ledger, turn: &mut Turn) -> News {
        let mut news = News::new();
        let (tokens, products, coins) = (self.tokens.clone(), self.products.clone(), self.coins);
        let purchase = self.purchase(id);
        let first = purchase.latest().snapshot.clone();
        purchase.owner = purchase.owner.take().or(tokens.get(text(&first["appAccountToken"])).cloned());
        let Some(owner) = purchase.owner.clone() else { return news };
        for period in purchase.periods.values_mut() {
            let share = period.refunded_share();
            let kind = match period.told_share.replace(share) {
                Some(told) if told == share => continue,
                Some(told) if told > share => "purchase.refund_reversed",
                _ if share > 0 => "purchase.refunded",
                _ if period.snapshot["transactionReason"] == "RENEWAL" => "purchase.renewed",
                _ => "purchase.granted",
            };
            news.push((kind, period.event_data(&owner)));
        }
        purchase.watch(turn.now_ms, &mut news);
        let (_, off) = purchase.renewal;
        if std::mem::replace(&mut purchase.told_renewal_off, off) != off {
            let kind = if off { "purchase.renewal_turned_off" } else { "purchase.renewal_turned_on" };
            news.push((kind, purchase.latest().event_data(&owner)));
        }
        let Some(terms) = products.get(text(&first["productId"])) else { return news };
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
        news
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

    fn owned_by(&self, id: &str) -> impl Iterator<Item = &Rc<Purchase>> {
        self.purchases.values().filter(move |purchase| purchase.owner.as_deref() == Some(id))
    }

    fn show_customer(&self, id: &str, ledger: &Ledger, turn: &Turn) -> Value {
        let list = |subscriptions| {
            let listed = self.owned_by(id).filter(|purchase| purchase.is_subscription() == subscriptions);
            [json!(IN_ANY_ORDER)].into_iter().chain(listed.map(|it| it.show(turn.now_ms))).collect::<Value>()
        };
        json!({
            "id": id,
            "app_account_token": self.customers.get(id),
            "entitlements": self.entitlements(id, turn.now_ms),
            "balances": ledger.balances_of(id),
            "subscriptions": list(true),
            "purchases": list(false),
        })
    }

    fn entitlements(&self, id: &str, now_ms: i64) -> Value {
        let mut entitlements = json!({});
        for purchase in self.owned_by(id) {
            let terms = self.products.get(text(&purchase.latest().snapshot["productId"]));
            for name in terms.map_or(&[][..], |terms| items(&terms["entitlements"])) {
                entitlements[text(name)] = self.access(purchase, now_ms);
            }
        }
        entitlements
    }

    fn access(&self, purchase: &Purchase, now_ms: i64) -> Value {
        // A period that has not begun counts once all before it are over, so that an early renewal leaves no gap.
        let runs = |period: &&Period| period.snapshot["expiresDate"].as_i64().is_none_or(|ms| now_ms < ms);
        let in_force = |period: &&Period| period.state(now_ms) == "active";
        let (current, latest) = (purchase.periods.values().find(runs).filter(in_force), purchase.latest());
        // The docs leave open how far ahead the end is shown when later periods are known.
        let end_is_open = current.is_some_and(|current| current != latest);
        json!({
            "active": current.is_some(),
            "expires_at": if end_is_open { json!(ANY) } else { json!(latest.end_ms().map(time)) },
            "product_id": latest.snapshot["productId"],
            "environment": self.environment,
            "will_renew": current.is_some() && purchase.is_subscription() && !purchase.renewal.1,
            "in_grace_period": false,
        })
    }
}
