//! Accounts and transfers. A balance is the sum of its entries, and what is held is the sum of the live holds.

use std::{collections::BTreeMap, rc::Rc};

use serde_json::{Value, json};

use super::{Model, Outcome, Turn, keys, page, refusal, refuse_if, time};
use crate::{
    message::{Reply, Request, items, text},
    pattern::ANY,
};

const MAX: i64 = (1 << 53) - 1;
const TRANSFER: &str = "?transfer ";
/// How long the end of a hold may go unwritten when nothing is wrong: a tick, and as much again.
const SWEEP_MS: i64 = 10_000;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Ledger {
    accounts: BTreeMap<Rc<str>, Account>,
    transfers: Vec<Rc<Transfer>>,
    entries: Vec<Rc<Entry>>,
}

#[derive(Clone, Default, PartialEq, Eq)]
struct Account {
    asset: Rc<str>,
    allow_negative: bool,
    frozen: bool,
    version: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Status {
    #[default]
    Committed,
    Pending,
    RolledBack,
    Expired,
}

#[derive(Clone, Default, PartialEq, Eq)]
struct Transfer {
    status: Status,
    legs: Vec<Leg>,
    created_ms: i64,
    deadline_ms: Option<i64>,
    reverses: Option<usize>,
    for_purchase: bool,
    reference: Value,
    metadata: Value,
}

#[derive(Clone, Default, PartialEq, Eq)]
struct Leg {
    from: String,
    to: String,
    amount: i64,
    held: i64,
    reversed: i64,
}

#[derive(PartialEq, Eq)]
struct Entry {
    account: String,
    counterparty: String,
    amount: i64,
    transfer: usize,
}

pub fn read(model: &Model, request: &Request, turn: &Turn) -> Outcome<Value> {
    let (ledger, now_ms) = (&model.ledger, turn.now_ms);
    match request.segments()[..] {
        ["accounts", id] => ledger.show_account(id, now_ms),
        ["accounts", id, "entries"] => ledger.statement(id, request, turn),
        ["balances"] => Ok(ledger.balances(now_ms)),
        ["transfers", id] => Ok(ledger.show(ledger.number_of(id, turn)?, now_ms)),
        _ => {
            let under_key = |number: &usize| {
                let id = |key| model.keys.reply(key).is_some_and(|it| it.body["id"] == format!("{TRANSFER}{number}"));
                request.query("idempotency_key").is_none_or(id)
            };
            let reference = request.query("reference");
            let referred = |number: &usize| reference.is_none_or(|it| ledger.transfers[*number].reference == it);
            let numbers: Vec<_> = (0..ledger.transfers.len()).filter(under_key).filter(referred).collect();
            Ok(page(&format!("transfers {reference:?}"), &numbers, |it| ledger.show(*it, now_ms), request, turn))
        }
    }
}

pub fn write(model: &mut Model, request: &Request, turn: &mut Turn) -> Outcome {
    let body = &request.body;
    match request.segments()[..] {
        ["accounts", id] => model.ledger.open(id, body, turn),
        ["accounts", id, verb] => keys::once(model, request, |it| it.ledger.freeze(id, verb == "freeze", turn)),
        ["transfers", "batch"] => keys::once(model, request, |model| Ok(batch(model, body, turn))),
        ["transfers", id, "commit"] => keys::once(model, request, |it| it.ledger.commit(id, body, turn)),
        ["transfers", id, "rollback"] => keys::once(model, request, |it| it.ledger.roll_back(id, turn)),
        ["transfers", id, "reverse"] => {
            keys::require(request)?;
            keys::once(model, request, |it| it.ledger.reverse(id, body, turn))
        }
        _ => transfer(model, request, turn),
    }
}

fn transfer(model: &mut Model, request: &Request, turn: &mut Turn) -> Outcome {
    let (body, hold_ms) = (&request.body, request.body["hold"]["expires_in_ms"].as_i64());
    let leg = |leg: &Value| {
        let amount = leg["amount"].as_i64().filter(|amount| (1..=MAX).contains(amount));
        let (from, to, amount) = (text(&leg["from"]).into(), text(&leg["to"]).into(), amount?);
        Some(Leg { from, to, amount, held: hold_ms.map_or(0, |_| amount), reversed: 0 })
    };
    let legs = body.get("legs").map_or(std::slice::from_ref(body), items).iter().map(leg);
    let legs: Vec<_> = legs.collect::<Option<_>>().ok_or_else(|| refusal(400, "malformed_request"))?;
    for leg in &legs {
        refuse_if(leg.from == leg.to, 422, "same_account")?;
        refuse_if(leg.from.starts_with("system:"), 422, "reserved_account")?;
    }
    let transfer = Transfer {
        status: hold_ms.map_or(Status::Committed, |_| Status::Pending),
        deadline_ms: hold_ms.map(|ms| turn.now_ms + ms),
        ..Transfer::new(legs, body, turn)
    };
    if body["dry_run"] == true {
        model.ledger.check(&transfer, body, turn.now_ms)?;
        return Ok(Reply::new(201, model.ledger.describe(&transfer, None, turn.now_ms)));
    }
    keys::require(request)?;
    keys::once(model, request, |model| {
        model.ledger.check(&transfer, body, turn.now_ms)?;
        Ok(model.ledger.post(transfer, turn))
    })
}

fn batch(model: &mut Model, body: &Value, turn: &mut Turn) -> Reply {
    let result = |item: &Value| {
        let mut single = Request::new("POST", "/v1/transfers", item.clone());
        let key = single.body.as_object_mut().and_then(|fields| fields.remove("idempotency_key"));
        single.key = key.map(|key| text(&key).into());
        let (Ok(reply) | Err(reply)) = transfer(model, &single, turn);
        json!({"status": reply.status, "body": reply.body, "replayed": reply.replayed.then_some(true)})
    };
    Reply::new(200, json!({"results": items(&body["transfers"]).iter().map(result).collect::<Value>()}))
}

impl Transfer {
    fn new(legs: Vec<Leg>, body: &Value, turn: &Turn) -> Self {
        let (reference, metadata) = (body["reference"].clone(), body["metadata"].clone());
        Self { legs, created_ms: turn.now_ms, reference, metadata, ..Self::default() }
    }

    /// It has ended, though no commit has said so yet. If the clock steps back first, it lives again.
    fn is_overdue(&self, now_ms: i64) -> bool {
        self.status == Status::Pending && self.deadline_ms.is_some_and(|deadline_ms| deadline_ms <= now_ms)
    }

    /// Each once, in the order in which they are named.
    fn accounts(&self) -> Vec<&str> {
        let mut ids = Vec::new();
        for id in self.legs.iter().flat_map(|leg| [&*leg.from, &*leg.to]) {
            ids.extend((!ids.contains(&id)).then_some(id));
        }
        ids
    }

    /// What leaves an account, and what reaches it.
    fn flows(&self, id: &str) -> (i64, i64) {
        let sum = |side: fn(&Leg) -> &str| self.legs.iter().filter(|leg| side(leg) == id).map(|leg| leg.amount).sum();
        (sum(|leg| &leg.from), sum(|leg| &leg.to))
    }

    /// The amounts that a commit or a reversal names, one a leg.
    fn parts(&self, body: &Value, default: fn(&Leg) -> i64) -> Outcome<Vec<i64>> {
        let given = body.get("amounts").map(items).or(body.get("amount").map(std::slice::from_ref));
        let Some(given) = given else { return Ok(self.legs.iter().map(default).collect()) };
        refuse_if(given.len() != self.legs.len(), 400, "malformed_request")?;
        Ok(given.iter().filter_map(Value::as_i64).collect())
    }
}

impl Ledger {
    /// Gives a customer purchased credits, or takes them back if `amount` is negative. Nothing can stop it.
    pub fn credit(&mut self, customer: &str, asset: &str, amount: i64, reference: String, turn: &mut Turn) {
        if amount == 0 {
            return;
        }
        let (store, wallet) = (format!("system:purchases:{asset}"), format!("customer:{customer}:{asset}"));
        let opened = Account { asset: asset.into(), allow_negative: true, ..Account::default() };
        self.accounts.entry(store.as_str().into()).or_insert(opened);
        let (from, to) = if amount > 0 { (store, wallet) } else { (wallet, store) };
        let legs = vec![Leg { from, to, amount: amount.abs(), ..Leg::default() }];
        self.post(Transfer { for_purchase: true, ..Transfer::new(legs, &json!({"reference": reference}), turn) }, turn);
    }

    pub fn balances_of(&self, customer: &str) -> Value {
        let prefix = format!("customer:{customer}:");
        let theirs = self.accounts.iter().filter(|(id, _)| id.starts_with(&prefix));
        theirs.map(|(id, account)| (&*account.asset, self.balance(id))).collect()
    }

    pub fn expire(&mut self, id: &Value, turn: &mut Turn) {
        if let Ok(number) = self.number_of(text(id), turn)
            && self.transfers[number].is_overdue(turn.now_ms)
        {
            self.end(number, Status::Expired, turn);
        }
    }

    pub fn unfinished(&self, now_ms: i64) -> Option<String> {
        let hold = self.transfers.iter().find(|transfer| transfer.is_overdue(now_ms - SWEEP_MS))?;
        Some(format!("no event told of the end of the hold made at {}", time(hold.created_ms)))
    }

    fn account(&self, id: &str) -> Option<Account> {
        let on_first_use = || {
            let (_, asset) = id.strip_prefix("customer:")?.rsplit_once(':')?;
            Some(Account { asset: asset.into(), ..Account::default() })
        };
        self.accounts.get(id).cloned().or_else(on_first_use)
    }

    fn change(&mut self, id: &str) -> &mut Account {
        let account = self.account(id).expect("the account was checked");
        let account = self.accounts.entry(id.into()).or_insert(account);
        account.version += 1;
        account
    }

    fn balance(&self, id: &str) -> i64 {
        self.entries.iter().filter(|entry| entry.account == id).map(|entry| entry.amount).sum()
    }

    /// What live holds will take from an account, and bring to it.
    fn promised(&self, id: &str, now_ms: i64) -> (i64, i64) {
        let live = self.transfers.iter().filter(|it| it.status == Status::Pending && !it.is_overdue(now_ms));
        live.map(|hold| hold.flows(id)).fold((0, 0), |sum, flows| (sum.0 + flows.0, sum.1 + flows.1))
    }

    fn overdue_on(&self, id: &str, now_ms: i64) -> usize {
        self.transfers.iter().filter(|it| it.is_overdue(now_ms) && it.accounts().contains(&id)).count()
    }

    fn number_of(&self, id: &str, turn: &Turn) -> Outcome<usize> {
        turn.names.find(TRANSFER, id).and_then(|number| number.parse().ok()).ok_or_else(|| refusal(404, "not_found"))
    }

    fn open(&mut self, id: &str, body: &Value, turn: &mut Turn) -> Outcome {
        refuse_if(id.starts_with("customer:") || id.starts_with("system:"), 422, "reserved_account")?;
        let (asset, allow_negative) = (text(&body["asset"]), body["allow_negative"] == true);
        if let Some(account) = self.accounts.get(id) {
            refuse_if((&*account.asset, account.allow_negative) != (asset, allow_negative), 409, "account_exists")?;
            return Ok(Reply::new(200, self.show_account(id, turn.now_ms)?));
        }
        self.accounts.insert(id.into(), Account { asset: asset.into(), allow_negative, ..Account::default() });
        turn.emit("account.opened", json!({"id": id, "asset": asset}));
        Ok(Reply::new(201, self.show_account(id, turn.now_ms)?))
    }

    fn freeze(&mut self, id: &str, frozen: bool, turn: &mut Turn) -> Outcome {
        let account = self.account(id).ok_or_else(|| refusal(404, "not_found"))?;
        if account.frozen != frozen {
            self.change(id).frozen = frozen;
            let kind = if frozen { "account.frozen" } else { "account.unfrozen" };
            turn.emit(kind, json!({"id": id, "asset": *account.asset}));
        }
        Ok(Reply::new(200, self.show_account(id, turn.now_ms)?))
    }

    /// The refusals come in the order in which openapi.json lists them.
    fn check(&self, transfer: &Transfer, body: &Value, now_ms: i64) -> Outcome<()> {
        let known = |id: &str| self.account(id).ok_or_else(|| refusal(422, "unknown_account"));
        let accounts = transfer.accounts().into_iter().map(|id| Ok((id, known(id)?))).collect::<Outcome<Vec<_>>>()?;
        for leg in &transfer.legs {
            refuse_if(known(&leg.from)?.asset != known(&leg.to)?.asset, 422, "asset_mismatch")?;
        }
        refuse_if(accounts.iter().any(|(_, account)| account.frozen), 422, "account_frozen")?;
        for (id, version) in body["if_version"].as_object().into_iter().flatten() {
            refuse_if(*version != known(id)?.version + self.overdue_on(id, now_ms), 422, "version_mismatch")?;
        }
        for (id, account) in accounts {
            let (balance, (held, incoming), (out, into)) =
                (self.balance(id), self.promised(id, now_ms), transfer.flows(id));
            // What a hold brings may never come, so it pays for nothing.
            let is_hold = transfer.status == Status::Pending;
            let cost = if is_hold { out } else { out - into };
            let may_owe = account.allow_negative || body["allow_debt"] == true;
            refuse_if(cost > 0 && balance - held - cost < 0 && !may_owe, 422, "insufficient_funds")?;
            refuse_if(balance - held - cost < -MAX || balance + incoming + into > MAX, 422, "overflow")?;
            refuse_if(is_hold && (held + out > MAX || incoming + into > MAX), 422, "overflow")?;
        }
        Ok(())
    }

    fn post(&mut self, transfer: Transfer, turn: &mut Turn) -> Reply {
        if let Some(id) = transfer.accounts().into_iter().find(|id| self.overdue_on(id, turn.now_ms) > 0) {
            turn.objection =
                Some(format!("it rests on the end of a hold on {id}, which a step of the clock could undo"));
        }
        let status = transfer.status;
        self.transfers.push(Rc::new(transfer));
        Reply::new(201, self.end(self.transfers.len() - 1, status, turn))
    }

    /// Puts a transfer into a state, with all that follows from that.
    fn end(&mut self, number: usize, status: Status, turn: &mut Turn) -> Value {
        Rc::make_mut(&mut self.transfers[number]).status = status;
        let transfer = self.transfers[number].clone();
        for id in transfer.accounts() {
            self.change(id);
        }
        let moved = transfer.legs.iter().filter(|leg| status == Status::Committed && leg.amount > 0);
        // Credits come first, so that a statement shows no dip.
        let credits = moved.clone().map(|leg| (&leg.to, &leg.from, leg.amount));
        for (account, other, amount) in credits.chain(moved.map(|leg| (&leg.from, &leg.to, -leg.amount))) {
            let (account, counterparty) = (account.clone(), other.clone());
            self.entries.push(Rc::new(Entry { account, counterparty, amount, transfer: number }));
        }
        let shown = self.show(number, turn.now_ms);
        turn.emit(&format!("transfer.{}", text(&shown["status"])), shown.clone());
        shown
    }

    /// Whoever asks to end a hold and is told that it has expired must find it so ever after.
    fn to_end(&self, id: &str, turn: &mut Turn) -> Outcome<(usize, Rc<Transfer>)> {
        let number = self.number_of(id, turn)?;
        if self.transfers[number].is_overdue(turn.now_ms) {
            turn.objection = Some("the hold is past its deadline, and its release was not written".into());
        }
        Ok((number, self.transfers[number].clone()))
    }

    fn commit(&mut self, id: &str, body: &Value, turn: &mut Turn) -> Outcome {
        let in_full = |leg: &Leg| if leg.held > 0 { leg.held } else { leg.amount };
        let amounts = self.transfers[self.number_of(id, turn)?].parts(body, in_full)?;
        let (number, hold) = self.to_end(id, turn)?;
        let mut parts = hold.legs.iter().zip(&amounts);
        match hold.status {
            Status::Expired => Err(refusal(409, "hold_expired")),
            Status::RolledBack => Err(refusal(409, "already_rolled_back")),
            Status::Committed => {
                refuse_if(parts.any(|(leg, amount)| *amount != leg.amount), 409, "already_committed")?;
                Ok(Reply::new(200, self.show(number, turn.now_ms)))
            }
            Status::Pending => {
                refuse_if(parts.any(|(leg, amount)| *amount > leg.held), 422, "exceeds_hold")?;
                let legs = &mut Rc::make_mut(&mut self.transfers[number]).legs;
                legs.iter_mut().zip(amounts).for_each(|(leg, amount)| leg.amount = amount);
                Ok(Reply::new(200, self.end(number, Status::Committed, turn)))
            }
        }
    }

    fn roll_back(&mut self, id: &str, turn: &mut Turn) -> Outcome {
        let (number, hold) = self.to_end(id, turn)?;
        refuse_if(hold.status == Status::Committed, 409, "already_committed")?;
        if hold.status == Status::Pending {
            self.end(number, Status::RolledBack, turn);
        }
        Ok(Reply::new(200, self.show(number, turn.now_ms)))
    }

    fn reverse(&mut self, id: &str, body: &Value, turn: &mut Turn) -> Outcome {
        let number = self.number_of(id, turn)?;
        let mut original = Transfer::clone(&self.transfers[number]);
        let amounts = original.parts(body, |leg| leg.amount - leg.reversed)?;
        refuse_if(original.status != Status::Committed, 409, "not_committed")?;
        refuse_if(original.for_purchase, 422, "reserved_account")?;
        let mut legs = Vec::new();
        for (leg, amount) in original.legs.iter_mut().zip(amounts).filter(|(_, amount)| *amount > 0) {
            leg.reversed += amount;
            refuse_if(leg.reversed > leg.amount, 422, "exceeds_original")?;
            legs.push(Leg { from: leg.to.clone(), to: leg.from.clone(), amount, ..Leg::default() });
        }
        refuse_if(legs.is_empty(), 422, "exceeds_original")?;
        let reversal = Transfer { reverses: Some(number), ..Transfer::new(legs, body, turn) };
        self.check(&reversal, body, turn.now_ms)?;
        self.transfers[number] = Rc::new(original);
        Ok(self.post(reversal, turn))
    }

    fn show_account(&self, id: &str, now_ms: i64) -> Outcome<Value> {
        let account = self.account(id).ok_or_else(|| refusal(404, "not_found"))?;
        let mut shown = self.show_balance(id, &account, now_ms);
        shown["version"] = json!(account.version + self.overdue_on(id, now_ms));
        shown["allow_negative"] = json!(account.allow_negative);
        shown["frozen"] = json!(account.frozen);
        Ok(shown)
    }

    fn show_balance(&self, id: &str, account: &Account, now_ms: i64) -> Value {
        let (balance, (held, _)) = (self.balance(id), self.promised(id, now_ms));
        json!({"id": id, "asset": *account.asset, "balance": balance, "held": held, "available": balance - held})
    }

    fn balances(&self, now_ms: i64) -> Value {
        let data: Value = self.accounts.iter().map(|(id, account)| self.show_balance(id, account, now_ms)).collect();
        let totals: Value = self.accounts.values().map(|account| (&*account.asset, 0)).collect();
        json!({"data": data, "next": null, "totals": totals})
    }

    fn statement(&self, id: &str, request: &Request, turn: &Turn) -> Outcome<Value> {
        refuse_if(self.account(id).is_none(), 404, "not_found")?;
        let (mut lines, mut balance) = (Vec::new(), 0);
        for entry in self.entries.iter().filter(|entry| entry.account == id) {
            balance += entry.amount;
            lines.push((entry, balance));
        }
        let show = |(entry, balance): &(&Rc<Entry>, i64)| {
            json!({
                "timestamp": ANY,
                "transfer_id": format!("{TRANSFER}{}", entry.transfer),
                "counterparty": entry.counterparty,
                "amount": entry.amount,
                "balance": balance,
                "reference": self.transfers[entry.transfer].reference,
            })
        };
        Ok(page(&format!("entries of {id}"), &lines, show, request, turn))
    }

    fn show(&self, number: usize, now_ms: i64) -> Value {
        self.describe(&self.transfers[number], Some(number), now_ms)
    }

    fn describe(&self, transfer: &Transfer, number: Option<usize>, now_ms: i64) -> Value {
        let (id, if_any) = (|number| format!("{TRANSFER}{number}"), |amount: i64| (amount > 0).then_some(amount));
        let leg = |leg: &Leg| {
            json!({
                "from": leg.from,
                "to": leg.to,
                "amount": leg.amount,
                "asset": self.account(&leg.from).map(|account| account.asset.to_string()),
                "held_amount": if_any(leg.held),
                "reversed_amount": if_any(leg.reversed),
            })
        };
        let status = if transfer.is_overdue(now_ms) { Status::Expired } else { transfer.status };
        let mut shown = if let [only] = &transfer.legs[..] { leg(only) } else { json!({}) };
        shown["id"] = json!(number.map(id));
        shown["status"] = json!(match status {
            Status::Pending => "pending",
            Status::Committed => "committed",
            Status::RolledBack | Status::Expired => "rolled_back",
        });
        shown["legs"] = transfer.legs.iter().map(leg).collect();
        shown["created_at"] = json!(time(transfer.created_ms));
        shown["expires_at"] = json!(transfer.deadline_ms.map(time));
        shown["expired"] = json!((status == Status::Expired).then_some(true));
        shown["reverses"] = json!(transfer.reverses.map(id));
        shown["reference"] = transfer.reference.clone();
        shown["metadata"] = transfer.metadata.clone();
        shown
    }
}
