//! Transfers among a few accounts, with amounts large enough that many are refused.

use std::{cell::RefCell, collections::BTreeMap};

use serde_json::{Value, json};

use super::{CUSTOMERS, Clients, FIRST_REQUEST, Sample, Subject};
use crate::message::{Reply, Request, items, text};

const MAX: i64 = (1 << 53) - 1;
const NO_TRANSFER: &str = "00000000-0000-7000-8000-000000000000";

#[derive(Default)]
pub struct Work {
    /// As they were last seen.
    holds: RefCell<Vec<Value>>,
    transfers: RefCell<Vec<Value>>,
    versions: RefCell<BTreeMap<String, i64>>,
}

fn open(id: &str, asset: &str, allow_negative: bool) -> Request {
    Request::new("PUT", format!("/v1/accounts/{id}"), json!({"asset": asset, "allow_negative": allow_negative}))
}

fn post(path: impl AsRef<str>, body: Value) -> Request {
    Request::new("POST", format!("/v1/{}", path.as_ref()), body)
}

fn leg(from: &str, to: &str, amount: i64) -> Value {
    json!({"from": from, "to": to, "amount": amount})
}

fn coin_accounts(clients: &Clients) -> Vec<String> {
    let wallets = CUSTOMERS.map(|customer| format!("customer:{customer}:{}", clients.world.setup.coins()));
    ["mint", "till", "safe"].map(String::from).into_iter().chain(wallets).collect()
}

fn any_account(clients: &Clients) -> String {
    let (random, store) = (clients.random(), format!("system:purchases:{}", clients.world.setup.coins()));
    if random.one_in(14) {
        random.pick(&["late", "vault", &store]).into()
    } else {
        random.pick(&coin_accounts(clients))
    }
}

fn any_leg(clients: &Clients) -> Value {
    let random = clients.random();
    // Gold is where sums near the limit are tried, so that no purchase meets it.
    if random.one_in(10) {
        let (from, to) = random.pick(&[("mine", "vault"), ("mine", "vault"), ("vault", "mine")]);
        return leg(from, to, random.pick(&[0, 1, MAX / 2, MAX / 2 + 1, MAX, MAX + 1]));
    }
    let from = random.pick(&["mint".into(), "till".into(), any_account(clients), any_account(clients)]);
    let to = (0..2).map(|_| any_account(clients)).find(|to| *to != from).unwrap_or(from.clone());
    leg(&from, &to, random.pick(&[10, 50, 100, random.between(1, 150)]))
}

impl Work {
    fn transfer(&self, clients: &Clients) -> Value {
        let random = clients.random();
        let legs = || json!({"legs": (0..random.between(1, 3)).map(|_| any_leg(clients)).collect::<Value>()});
        let mut body = if random.one_in(4) { legs() } else { any_leg(clients) };
        if random.one_in(3) {
            body["hold"] = json!({"expires_in_ms": random.pick(&[1, 1_000, 3_000, 8_000, 20_000, 86_400_000])});
        }
        if random.one_in(7) {
            let id = any_account(clients);
            let seen = self.versions.borrow().get(&id).copied().unwrap_or(0);
            body["if_version"] = json!({id: seen + random.pick(&[0, 0, 1])});
        }
        if random.one_in(5) {
            body["reference"] = json!(random.pick(&["order-1", "order-2"]));
            body["metadata"] = json!({"line": random.below(9)});
        }
        if random.one_in(12) {
            body["dry_run"] = json!(true);
        }
        body
    }

    fn batch(&self, clients: &Clients) -> Request {
        let (random, mut transfers) = (clients.random(), Vec::new());
        for _ in 0..random.between(1, 5) {
            let mut item = self.transfer(clients);
            item["idempotency_key"] = json!(clients.key());
            // It may repeat an item of its own, or a single transfer under that one's key.
            let single = random.recent(&clients.writes.borrow()).filter(|it| it.target == "/v1/transfers");
            if let Some(single) = single.filter(|_| random.one_in(3)) {
                item = single.body.clone();
                item["idempotency_key"] = json!(single.key.clone().unwrap_or_else(|| clients.key()));
            }
            transfers.push(random.recent(&transfers).filter(|_| random.one_in(8)).unwrap_or(item));
        }
        let batch = post("transfers/batch", json!({"transfers": transfers}));
        if random.one_in(2) { batch.keyed(format!("batch-{}", clients.key())) } else { batch }
    }

    /// The path of a recent transfer, mostly of the kind that is wanted, and a body that names all or part of it.
    fn target(&self, clients: &Clients, wants_hold: bool) -> (String, Value) {
        let random = clients.random();
        let known = if wants_hold != random.one_in(6) { &self.holds } else { &self.transfers };
        let transfer = random.recent(&known.borrow()).unwrap_or(json!({"id": NO_TRANSFER, "legs": [{}]}));
        let whole = |leg: &Value| leg["amount"].as_i64().unwrap_or(1).clamp(1, MAX - 1);
        let part = |leg: &Value| random.pick(&[1, whole(leg) / 2 + 1, whole(leg), whole(leg) + 1]);
        let mut amounts: Vec<_> = items(&transfer["legs"]).iter().map(part).collect();
        if amounts.len() > 1 && random.one_in(2) {
            amounts[0] = 0;
        }
        let body = random.pick(&[json!({}), json!({"amounts": amounts}), json!({"amount": amounts[0].max(1)})]);
        (format!("transfers/{}", text(&transfer["id"])), body)
    }

    fn read(&self, clients: &Clients) -> Request {
        let (random, account) = (clients.random(), any_account(clients));
        Request::get(match random.below(8) {
            0..3 => format!("/v1/accounts/{account}"),
            3 => format!("/v1/accounts/{account}/entries?limit={}", random.between(1, 4)),
            4 => format!("/v1/{}", self.target(clients, true).0),
            5 => format!("/v1/transfers?idempotency_key={}", clients.earlier_key()),
            6 => "/v1/transfers?reference=order-1&limit=2".into(),
            _ => "/v1/balances".into(),
        })
    }
}

impl Subject for Work {
    fn opening(&self, clients: &Clients) -> Vec<Request> {
        let coins = clients.world.setup.coins();
        vec![
            open("mint", coins, true),
            open("till", coins, false),
            open("safe", coins, false),
            open("mine", "gold", true),
            open("vault", "gold", false),
            post("transfers", leg("mint", "till", 200)).keyed("float"),
        ]
    }

    fn next(&self, clients: &Clients) -> Request {
        let random = clients.random();
        match random.below(40) {
            0..13 => post("transfers", self.transfer(clients)).keyed(clients.key()),
            13 => post("transfers", self.transfer(clients)),
            14..18 => self.batch(clients),
            18..24 => {
                let (path, body) = self.target(clients, true);
                clients.maybe_keyed(post(path + "/commit", body))
            }
            24..26 => clients.maybe_keyed(post(self.target(clients, true).0 + "/rollback", json!({}))),
            26..30 => {
                let (path, mut body) = self.target(clients, false);
                body["allow_debt"] = json!(random.one_in(3));
                post(path + "/reverse", body).keyed(clients.key())
            }
            30..32 => {
                let verb = random.pick(&["freeze", "unfreeze"]);
                let id = random.pick(&["safe".into(), any_account(clients)]);
                clients.maybe_keyed(post(format!("accounts/{id}/{verb}"), json!({})))
            }
            32 => open(
                &random.pick(&["late".into(), any_account(clients)]),
                clients.world.setup.coins(),
                random.one_in(3),
            ),
            _ => self.read(clients),
        }
    }

    fn learn(&self, _: &Request, reply: &Reply) {
        let results = items(&reply.body["results"]).iter().map(|result| &result["body"]);
        let events = items(&reply.body["data"]).iter().map(|event| &event["data"]);
        for seen in results.chain(events).chain([&reply.body]).filter(|seen| seen["id"].is_string()) {
            if let Some(version) = seen["version"].as_i64() {
                self.versions.borrow_mut().insert(text(&seen["id"]).into(), version);
            } else if seen["legs"].is_array() {
                (if seen["status"] == "pending" { &self.holds } else { &self.transfers })
                    .borrow_mut()
                    .push(seen.clone());
            }
        }
    }

    fn audit(&self, clients: &Clients) -> Vec<Request> {
        let store = format!("system:purchases:{}", clients.world.setup.coins());
        let ids = coin_accounts(clients).into_iter().chain(["mine".into(), "vault".into(), "late".into(), store]);
        let accounts = ids.flat_map(|id| [format!("/v1/accounts/{id}"), format!("/v1/accounts/{id}/entries?limit=10")]);
        accounts.chain(["/v1/balances".into(), "/v1/transfers?limit=25".into()]).map(Request::get).collect()
    }

    fn samples(&self, clients: &Clients) -> Vec<Sample> {
        let coins = clients.world.setup.coins();
        let pay = |amount| post("transfers", leg("mint", "till", amount)).keyed("pay");
        let hold = |ms: i64| {
            let body = json!({"legs": [leg("mint", "till", 50)], "hold": {"expires_in_ms": ms}});
            post("transfers", body).keyed("hold")
        };
        let item = |key: &str, amount: i64| json!({"idempotency_key": key, "legs": [leg("till", "mint", amount)]});
        let batch = json!({"transfers": [item("a", 30), item("b", 30), item("c", 20)]});
        let legs = json!({"legs": [leg("mint", "till", 50), leg("till", "mint", 20)], "if_version": {"till": 0}});
        let dry_run = json!({"legs": [leg("mint", "till", 50)], "dry_run": true});
        let sample = |name, before: Option<Request>, request| {
            let before = [open("mint", coins, true), open("till", coins, false)].into_iter().chain(before).collect();
            Sample { name, before, request }
        };
        vec![
            Sample { name: FIRST_REQUEST, before: Vec::new(), request: open("mint", coins, true) },
            sample("transfer", None, pay(50)),
            sample("replay", Some(pay(50)), pay(50)),
            sample("refused transfer", None, post("transfers", leg("till", "mint", 1)).keyed("refused")),
            sample("several legs", None, post("transfers", legs).keyed("legs")),
            sample("dry run", None, post("transfers", dry_run)),
            sample("hold that expires", None, hold(1_500)),
            sample("partial commit", Some(hold(86_400_000)), post("transfers/{id}/commit", json!({"amount": 20}))),
            sample("rollback", Some(hold(86_400_000)), post("transfers/{id}/rollback", json!({}))),
            sample("reversal", Some(pay(50)), post("transfers/{id}/reverse", json!({"amount": 20})).keyed("back")),
            sample("batch", Some(pay(50)), post("transfers/batch", batch).keyed("batch")),
            sample("freeze", None, post("accounts/till/freeze", json!({}))),
            sample("statement", Some(pay(50)), Request::get("/v1/accounts/till/entries")),
        ]
    }
}
