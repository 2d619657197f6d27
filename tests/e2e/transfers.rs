//! Accounts, transfers and reversals.

use std::sync::atomic::{AtomicU64, Ordering};

use harness::{Answer, at_once};
use serde_json::{Value, json};

use crate::world::{World, edited, expect, refused, text};

pub const MAX: i64 = (1 << 53) - 1;

pub fn pay(from: &str, to: &str, amount: i64) -> Value {
    json!({"from": from, "to": to, "amount": amount})
}

impl World {
    /// With the coin accounts `bank`, which may go negative, `a`, which has 5,000, and `b`.
    pub fn with_accounts() -> Self {
        let world = Self::bare(&[]);
        expect(world.app.put("/v1/accounts/bank", &json!({"asset": "coins", "allow_negative": true})), 201);
        world.open("a", "coins");
        world.open("b", "coins");
        world.transfer(&pay("bank", "a", 5_000));
        world
    }

    pub fn open(&self, id: &str, asset: &str) {
        expect(self.app.put(&format!("/v1/accounts/{id}"), &json!({"asset": asset})), 201);
    }

    pub fn post_with_new_key(&self, path: &str, body: &Value) -> anyhow::Result<Answer> {
        static KEYS: AtomicU64 = AtomicU64::new(0);
        self.app.key(&format!("new-{}", KEYS.fetch_add(1, Ordering::Relaxed))).post(path, body)
    }

    pub fn try_transfer(&self, body: &Value) -> anyhow::Result<Answer> {
        self.post_with_new_key("/v1/transfers", body)
    }

    /// Returns the transfer's path.
    #[track_caller]
    pub fn transfer(&self, body: &Value) -> String {
        format!("/v1/transfers/{}", text(&expect(self.try_transfer(body), 201)["id"]))
    }

    pub fn account(&self, id: &str) -> Value {
        expect(self.app.get(&format!("/v1/accounts/{id}")), 200)
    }

    pub fn balance(&self, id: &str) -> i64 {
        self.account(id)["balance"].as_i64().unwrap()
    }
}

#[test]
fn an_account_is_opened_once_and_reserved_names_are_refused() {
    let world = World::with_accounts();
    let expected = json!({
        "id": "a", "asset": "coins", "balance": 5_000, "held": 0, "available": 5_000, "version": 1,
        "allow_negative": false, "frozen": false,
    });
    assert_eq!(expect(world.app.put("/v1/accounts/a", &json!({"asset": "coins"})), 200), expected);
    refused(world.app.put("/v1/accounts/a", &json!({"asset": "gems"})), 409, "account_exists");
    refused(world.app.put("/v1/accounts/a", &json!({"asset": "coins", "allow_negative": true})), 409, "account_exists");
    refused(world.app.put("/v1/accounts/c", &json!({"asset": "a:b"})), 400, "malformed_request");
    for id in ["customer:c:coins", "customer:c", "system:mint"] {
        refused(world.app.put(&format!("/v1/accounts/{id}"), &json!({"asset": "coins"})), 422, "reserved_account");
    }
    refused(world.app.get("/v1/accounts/c"), 404, "not_found");

    assert_eq!(world.balance("customer:org:7:coins"), 0);
    world.transfer(&pay("a", "customer:org:7:coins", 5));
    assert_eq!(world.customer("org:7")["balances"], json!({"coins": 5}));
    assert_eq!(world.customer("org")["balances"], json!({}));
}

#[test]
fn a_transfer_is_found_by_id_key_and_reference() {
    let world = World::with_accounts();
    let body = r#"{"from":"a","to":"b","amount":7,"reference":"order 1","metadata":{"n":12345678901234567890123}}"#;
    let answer = world.app.key("k").send("POST", "/v1/transfers", body).unwrap();
    assert!(answer.text.contains("12345678901234567890123"), "metadata is kept as it came");
    let made = answer.with_status(201).unwrap();
    let id = text(&made["id"]);
    let ms = i64::from_str_radix(&id[..13].replace('-', ""), 16).unwrap();
    assert_eq!((&id[14..15], crate::world::time(&json!(ms))), ("7", made["created_at"].clone()));

    assert_eq!(expect(world.app.get(&format!("/v1/transfers/{id}")), 200), made);
    for query in ["idempotency_key=k", "reference=order%201"] {
        assert_eq!(world.app.list(&format!("/v1/transfers?{query}")).unwrap(), std::slice::from_ref(&made));
    }
    assert!(world.app.list("/v1/transfers?idempotency_key=other").unwrap().is_empty());
    assert_eq!(world.app.list("/v1/transfers?limit=1").unwrap().len(), 2);
    assert_eq!(world.events("transfer.").pop().unwrap()["data"], made);
    refused(world.app.get(&format!("/v1/transfers/f{}", &id[1..])), 404, "not_found");
}

#[test]
fn each_broken_rule_is_refused_by_name_and_changes_nothing() {
    let world = World::with_accounts();
    world.open("gems", "gems");
    world.open("cold", "coins");
    expect(world.app.post("/v1/accounts/cold/freeze", &json!({})), 200);
    let before = (world.app.list("/v1/balances").unwrap(), world.events("").len());

    for amount in [json!(0), json!(-1), json!(1.5), json!("1"), json!(MAX + 1), json!(1e30)] {
        let body = edited(&pay("a", "b", 1), json!({"amount": amount}));
        assert!(refused(world.try_transfer(&body), 400, "malformed_request").contains("amount"));
    }
    for change in
        [json!({"legs": []}), json!({"to": null}), json!({"metadata": 1}), json!({"hold": {"expires_in_ms": 0}})]
    {
        refused(world.try_transfer(&edited(&pay("a", "b", 1), change)), 400, "malformed_request");
    }
    for (body, code) in [
        (pay("a", "a", 1), "same_account"),
        (pay("system:purchases:coins", "a", 1), "reserved_account"),
        (pay("customer:new:coins", "nobody", 1), "unknown_account"),
        (pay("a", "gems", 1), "asset_mismatch"),
        (pay("a", "cold", 1), "account_frozen"),
        (edited(&pay("a", "b", 1), json!({"if_version": {"a": 0}})), "version_mismatch"),
        (pay("a", "b", 5_001), "insufficient_funds"),
        (json!({"legs": [pay("a", "b", 3_000), pay("a", "bank", 3_000)]}), "insufficient_funds"),
        (pay("bank", "b", MAX), "overflow"),
        (json!({"legs": vec![pay("bank", "b", MAX / 2); 100]}), "overflow"),
    ] {
        refused(world.try_transfer(&body), 422, code);
    }
    refused(world.app.post("/v1/transfers", &pay("a", "b", 1)), 400, "idempotency_key_missing");
    assert_eq!((world.app.list("/v1/balances").unwrap(), world.events("").len()), before);

    expect(world.app.post("/v1/accounts/cold/unfreeze", &json!({})), 200);
    world.transfer(&edited(&pay("a", "cold", 1), json!({"if_version": {"a": 1}})));
    world.transfer(&pay("bank", "b", MAX - 5_000));
    assert_eq!(world.balance("bank"), -MAX);
}

#[test]
fn a_refusal_stands_under_its_key_after_a_top_up() {
    let world = World::with_accounts();
    refused(world.app.key("k").post("/v1/transfers", &pay("b", "a", 10)), 422, "insufficient_funds");
    world.transfer(&pay("bank", "b", 10));
    refused(world.app.key("k").post("/v1/transfers", &pay("b", "a", 10)), 422, "insufficient_funds");
    assert_eq!(world.balance("b"), 10);
}

#[test]
fn one_key_at_once_has_one_effect_and_one_reply() {
    let world = World::with_accounts();
    let same = at_once(40, |_| world.app.key("same").post("/v1/transfers", &pay("a", "b", 1)).unwrap());
    assert!(same.iter().all(|answer| (answer.status, &answer.text) == (201, &same[0].text)));
    assert_eq!(same.iter().filter(|answer| !answer.replayed()).count(), 1);

    let rivals =
        at_once(2, |index| world.app.key("k").post("/v1/transfers", &pay("a", "b", 10 + index as i64)).unwrap());
    let winner = rivals.iter().position(|answer| answer.status == 201).unwrap();
    assert_eq!(rivals[1 - winner].json["code"], "idempotency_key_reused");
    assert_eq!(world.balance("b"), 11 + winner as i64);
}

#[test]
fn a_dry_run_gives_the_real_answer_and_leaves_even_its_key_free() {
    let world = World::with_accounts();
    let dry = |amount| edited(&pay("a", "customer:c:coins", amount), json!({"dry_run": true}));
    assert_eq!(expect(world.app.key("k").post("/v1/transfers", &dry(5_000)), 201)["status"], "committed");
    refused(world.app.post("/v1/transfers", &dry(5_001)), 422, "insufficient_funds");
    assert_eq!((world.balance("a"), world.count("accounts"), world.count("transfers")), (5_000, 3, 1));
    expect(world.app.key("k").post("/v1/transfers", &pay("a", "b", 1)), 201);
}

#[test]
fn reversals_never_pass_the_original() {
    let world = World::with_accounts();
    let original = world.transfer(&pay("a", "b", 100));
    let reverse = |body: Value| world.post_with_new_key(&format!("{original}/reverse"), &body);
    let mut rivals = at_once(2, |_| reverse(json!({"amount": 60})).unwrap());
    rivals.sort_by_key(|answer| answer.status);
    assert!(original.ends_with(text(&rivals[0].json["reverses"])) && rivals[0].status == 201);
    assert_eq!(rivals[1].json["code"], "exceeds_original");

    world.transfer(&pay("b", "bank", 30));
    refused(reverse(json!({})), 422, "insufficient_funds");
    assert_eq!(expect(reverse(json!({"allow_debt": true})), 201)["amount"], 40);
    refused(reverse(json!({"allow_debt": true})), 422, "exceeds_original");
    assert_eq!((world.balance("a"), world.balance("b")), (5_000, -30));
    assert_eq!(expect(world.app.get(&original), 200)["reversed_amount"], 100);
}

#[test]
fn every_request_is_answered_as_load_comes_and_goes() {
    let world = World::with_accounts();
    let mut sent = 0;
    for clients in [1, 64, 2, 128, 1, 32, 3] {
        at_once(clients, |_| (0..20).for_each(|_| drop(world.transfer(&pay("bank", "b", 1)))));
        sent += 20 * clients as i64;
        assert_eq!(world.balance("b"), sent);
    }
}
