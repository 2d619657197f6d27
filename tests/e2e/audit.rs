//! The audit ledger: verifying, rebuilding and resetting. Every edit is made directly in a database.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use harness::eventually;
use serde_json::{Value, json};

use crate::{
    services::fresh_key,
    world::{World, expect, text},
};

pub fn order(world: &World, what: &str, body: Value) -> Value {
    expect(world.admin.with("prefer", "wait=60").post(&format!("/v1/admin/audit/{what}"), &body), 200)
}

/// Each problem as its kind and account.
pub fn problems(world: &World) -> Vec<String> {
    named(&order(world, "verify", json!({})))
}

fn named(report: &Value) -> Vec<String> {
    let problems = report["problems"].as_array().unwrap();
    assert_eq!(report["ok"], problems.is_empty());
    problems.iter().map(|it| format!("{} {}", text(&it["kind"]), text(&it["account"])).trim().to_owned()).collect()
}

pub fn pay(world: &World, from: &str, to: &str, amount: i64) -> Value {
    expect(world.app.key(&fresh_key()).post("/v1/transfers", &json!({"from": from, "to": to, "amount": amount})), 201)
}

/// `ann` is paid 100, 20 and 3, and 7 of it is held for `ben`.
pub fn books(world: World) -> World {
    for (account, allow_negative) in [("mint", true), ("ann", false), ("ben", false)] {
        expect(
            world
                .app
                .put(&format!("/v1/accounts/{account}"), &json!({"asset": "EUR", "allow_negative": allow_negative})),
            201,
        );
    }
    [100, 20, 3].into_iter().for_each(|amount| drop(pay(&world, "mint", "ann", amount)));
    let hold = json!({"from": "ann", "to": "ben", "amount": 7, "hold": {"expires_in_ms": 3_600_000}});
    expect(world.app.key("hold").post("/v1/transfers", &hold), 201);
    assert_eq!(problems(&world), [""; 0]);
    world
}

fn pay_many(world: &World, count: usize) {
    let transfer = |index| json!({"idempotency_key": fresh_key(), "from": "mint", "to": format!("customer:{}:EUR", index % 6_000), "amount": 1});
    for first in (0..count).step_by(2_000) {
        let transfers: Vec<_> = (first..count.min(first + 2_000)).map(transfer).collect();
        expect(world.app.post("/v1/transfers/batch", &json!({"transfers": transfers})), 200);
    }
}

fn in_audit_file(world: &World, statements: &str) {
    world.open_sqlite("audit.db").execute_batch(statements).unwrap();
}

fn balance(world: &World, account: &str) -> Value {
    expect(world.app.get(&format!("/v1/accounts/{account}")), 200)["balance"].take()
}

#[test]
fn a_changed_balance_is_named_alerted_and_rebuilt() {
    let world = books(World::bare(&[]));
    world.execute(
        "UPDATE accounts SET balance = 9000 WHERE id = 'ann'; UPDATE accounts SET incoming = 0 WHERE id = 'ben'",
    );
    assert_eq!(problems(&world), ["balance_wrong ann", "balance_wrong ben"]);
    assert!(world.admin.get("/metrics").unwrap().text.contains("\nonceward_audit_problems 2\n"));
    pay(&world, "mint", "ann", 1);
    let rebuilt = order(&world, "rebuild", json!({}));
    assert_eq!((named(&rebuilt), &rebuilt["repaired"], balance(&world, "ann")), (vec![], &json!(2), json!(124)));
    assert_eq!(problems(&world), [""; 0]);
    assert_eq!(world.event_types("audit."), ["audit.verified", "audit.failed", "audit.rebuilt", "audit.verified"]);
}

#[test]
fn a_changed_added_or_deleted_entry_is_named() {
    let world = books(World::bare(&[]));
    let transfer = world.app.list("/v1/transfers").unwrap().remove(1);
    world.execute("UPDATE entries SET amount = 21 WHERE amount = 20");
    let report = order(&world, "verify", json!({}));
    assert_eq!(
        (named(&report), &report["problems"][0]["transfer_id"]),
        (vec!["entry_wrong ann".into(), "unbalanced".into()], &transfer["id"])
    );
    world.execute("UPDATE entries SET amount = 20, counterparty = account WHERE amount = 21");
    assert_eq!(problems(&world), ["entry_wrong ann"]);
    world.execute("DELETE FROM entries WHERE amount = -3");
    assert_eq!(problems(&world), ["entry_wrong mint", "entry_wrong ann", "unbalanced"]);
    world.execute(
        "DELETE FROM entries; INSERT INTO entries SELECT number, 0, 0, 0, 0, 5, 5 FROM accounts WHERE id = 'ben'",
    );
    assert_eq!(problems(&world), ["entry_wrong mint", "entry_wrong ann", "entry_wrong ben", "unbalanced"]);
}

#[test]
fn a_main_ledger_that_was_rewritten_consistently_is_named_and_a_kept_head_outlives_a_reset() {
    let world = books(World::bare(&[]));
    let kept = expect(world.admin.get("/v1/admin/audit"), 200)["head"].take();
    assert_eq!(order(&world, "verify", json!({"head": kept}))["ok"], true);
    world.execute(
        "UPDATE transfers SET legs = replace(legs, '\"amount\":3}', '\"amount\":903}');
         UPDATE entries SET amount = amount * 301, balance = balance + amount * 300 WHERE amount IN (3, -3);
         UPDATE accounts SET balance = balance + 900 WHERE id = 'ann'; UPDATE accounts SET balance = balance - 900 WHERE id = 'mint'",
    );
    let report = order(&world, "verify", json!({}));
    assert_eq!((&*named(&report)[0], &report["problems"][0]["sequence"]), ("ledgers_differ mint", &json!(6)));
    assert_eq!((&order(&world, "rebuild", json!({}))["repaired"], balance(&world, "ann")), (&json!(0), json!(1_023)));

    order(&world, "reset", json!({"confirm": true}));
    assert_eq!(problems(&world), [""; 0], "the rewriting was not consistent");
    assert_eq!(named(&order(&world, "verify", json!({"head": kept}))), ["chain_broken"]);
}

#[test]
fn a_lost_event_a_lost_account_and_an_edited_audit_ledger_are_named() {
    let world = books(World::bare(&[]));
    world.execute("UPDATE transfers SET status = 1 WHERE status = 0");
    assert_eq!(problems(&world), ["ledgers_differ"]);
    world.execute("UPDATE transfers SET status = 0 WHERE due_at IS NOT NULL");
    in_audit_file(&world, "UPDATE balances SET balance = 1000000 WHERE held > 0");
    order(&world, "snapshots", json!({}));
    assert_eq!((&order(&world, "rebuild", json!({}))["repaired"], balance(&world, "ann")), (&json!(0), json!(123)));
    assert_eq!(problems(&world), ["audit_balance_wrong ann"]);
    in_audit_file(&world, "UPDATE blocks SET records = replace(records, ',100,', ',101,')");
    assert_eq!(problems(&world)[..2], ["chain_broken", "ledgers_differ mint"]);
    order(&world, "reset", json!({"confirm": true}));
    assert_eq!(problems(&world), [""; 0]);
    world.execute("DELETE FROM journal WHERE sequence = 4; DELETE FROM accounts WHERE id = 'ben'");
    assert_eq!(problems(&world), ["ledgers_differ mint", "account_wrong ben"]);
}

#[test]
fn verifying_beside_live_traffic_finds_nothing_and_a_rebuild_passes_over_a_damaged_snapshot() {
    let world = books(World::bare(&[]));
    pay_many(&world, 26_000);
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            for index in (0..20_000).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                pay(&world, "mint", &format!("customer:{}:EUR", index * 37 % 7_000), 1);
            }
        });
        let found = problems(&world);
        is_done.store(true, Ordering::Relaxed);
        assert_eq!(found, [""; 0]);
    });
    let by_itself = expect(world.admin.get("/v1/admin/audit"), 200)["snapshots"][0].take();
    let by_hand = order(&world, "snapshots", json!({}))["sequence"].take();
    assert!(by_itself.as_i64() >= Some(25_000) && by_itself != by_hand);
    let rebuild = |body| {
        world.execute("UPDATE accounts SET balance = 0 WHERE id = 'ann'");
        let report = order(&world, "rebuild", body);
        assert_eq!((&report["repaired"], balance(&world, "ann")), (&json!(1), json!(123)));
        report["from_sequence"].clone()
    };
    assert_eq!(rebuild(json!({})), by_hand);
    in_audit_file(
        &world,
        &format!("UPDATE snapshot_parts SET balances = replace(balances, '[123,', '[124,') WHERE sequence = {by_hand}"),
    );
    assert_eq!([rebuild(json!({})), rebuild(json!({"full": true}))], [by_itself, json!(0)]);
}

#[test]
fn only_the_three_newest_snapshots_are_kept() {
    let world = books(World::bare(&[]));
    let take = |_| {
        pay(&world, "mint", "ben", 1);
        order(&world, "snapshots", json!({}))["sequence"].take()
    };
    let taken = [0; 5].map(take);
    assert_eq!(expect(world.admin.get("/v1/admin/audit"), 200)["snapshots"], json!([taken[4], taken[3], taken[2]]));
    let parts = "SELECT count(DISTINCT sequence) FROM snapshot_parts";
    assert_eq!(world.open_sqlite("audit.db").query_row(parts, [], |row| row.get(0)), Ok(3));
}

#[test]
fn the_main_ledger_goes_on_while_the_audit_ledger_is_away_and_it_catches_up_and_verifies_daily() {
    let world = books(World::bare(&[]));
    let status = || expect(world.admin.get("/v1/admin/audit"), 200);
    let locked = world.open_sqlite("audit.db");
    locked.execute_batch("BEGIN IMMEDIATE").unwrap();
    pay(&world, "mint", "ben", 1);
    eventually("the failure", || world.server.log().contains("audit_failed").then_some(())).unwrap();
    assert!(status()["lag_ms"].as_i64() > Some(0));
    assert_eq!(problems(&world), ["audit_away"]);
    drop(locked);
    let last = world.events("").pop().unwrap()["sequence"].take();
    eventually("it to catch up", || (status()["head"]["sequence"] == last).then_some(())).unwrap();
    world.execute("UPDATE audit_runs SET started_at = started_at - 86400000");
    eventually("the daily run", || (status()["last_verification"]["ok"] == true).then_some(())).unwrap();
}
