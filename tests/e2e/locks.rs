//! Locks.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    thread,
};

use harness::{Answer, at_once, eventually};
use sandbox::participants::{Fault, Misbehaviour};
use serde_json::{Value, json};

use crate::{
    services::{Town, charge, ending, fresh_key, saga},
    world::{World, edited, expect, refused, text},
};

fn acquire(world: &World, owner: &str, terms: Value) -> anyhow::Result<Answer> {
    world.app.post("/v1/locks/l/acquire", &edited(&json!({"owner": owner, "ttl_ms": 600_000}), terms))
}

#[track_caller]
fn token(answer: anyhow::Result<Answer>) -> i64 {
    expect(answer, 200)["token"].as_i64().unwrap()
}

fn release(world: &World, token: i64) -> anyhow::Result<Answer> {
    world.app.post("/v1/locks/l/release", &json!({"token": token}))
}

fn owners(world: &World, list: &str) -> Vec<String> {
    let lock = expect(world.app.get("/v1/locks/l"), 200);
    lock[list].as_array().unwrap().iter().map(|claim| text(&claim["owner"]).to_owned()).collect()
}

fn await_owners(world: &World, list: &str, wanted: &[&str]) {
    eventually(list, || (owners(world, list) == wanted).then_some(())).unwrap();
}

#[test]
fn a_holder_that_paused_past_its_lease_is_fenced_out_and_tokens_only_rise() {
    let mut town = Town::new();
    town.fund("a", 0);
    let write = |town: &Town, token| {
        let body = json!({"from": "mint", "to": "a", "amount": 1, "fence": {"lock": "l", "token": token}});
        town.app.key(&fresh_key()).post("/v1/transfers", &body)
    };
    let first = token(acquire(&town, "one", json!({})));
    expect(write(&town, first), 201);
    refused(acquire(&town, "two", json!({})), 409, "lock_held");
    assert_eq!(token(town.app.post("/v1/locks/l/renew", &json!({"token": first, "ttl_ms": 1}))), first);
    await_owners(&town, "holders", &[]);
    refused(write(&town, first), 422, "stale_fence");

    let second = token(acquire(&town, "two", json!({})));
    refused(write(&town, first), 422, "stale_fence");
    refused(release(&town, first), 409, "lock_not_held");
    refused(town.app.post("/v1/locks/l/renew", &json!({"token": first})), 409, "lock_not_held");
    expect(write(&town, second), 201);
    expect(release(&town, second), 200);
    refused(write(&town, second), 422, "stale_fence");
    town.restart();
    assert!(first < second && second < token(acquire(&town, "one", json!({}))));
    assert_eq!(town.books("a"), [2, 0]);
}

#[test]
fn readers_share_a_writer_is_not_starved_and_an_owner_may_enter_again() {
    let world = World::bare(&[]);
    let shared = || json!({"mode": "shared"});
    let readers = ["r1", "r2"].map(|owner| token(acquire(&world, owner, shared())));
    thread::scope(|scope| {
        let writer = scope.spawn(|| token(acquire(&world, "w", json!({"wait_ms": 60_000}))));
        await_owners(&world, "waiters", &["w"]);
        let late = scope.spawn(|| token(acquire(&world, "r3", json!({"mode": "shared", "wait_ms": 60_000}))));
        await_owners(&world, "waiters", &["w", "r3"]);
        assert_eq!(token(acquire(&world, "r1", shared())), readers[0]);
        refused(acquire(&world, "r1", json!({})), 409, "lock_held");
        assert_eq!(world.admin.list("/v1/admin/locks").unwrap()[0]["waiters"].as_array().unwrap().len(), 2);

        readers.iter().for_each(|token| drop(expect(release(&world, *token), 200)));
        let writer = writer.join().unwrap();
        assert_eq!((owners(&world, "holders"), token(acquire(&world, "w", json!({})))), (vec!["w".into()], writer));
        expect(release(&world, writer), 200);
        assert!(late.join().unwrap() > writer);
    });
}

#[test]
fn a_waiter_whose_wait_has_ended_is_passed_over_and_a_lapsed_lease_passes_the_lock_on() {
    let mut world = World::bare(&[]);
    let held = token(acquire(&world, "holder", json!({})));
    refused(acquire(&world, "hasty", json!({"wait_ms": 50})), 409, "lock_held");
    // A waiter that is killed cannot take itself out of the queue.
    let app = world.app.clone();
    let killed = thread::spawn(move || {
        app.post("/v1/locks/l/acquire", &json!({"owner": "gone", "ttl_ms": 600_000, "wait_ms": 3_000}))
    });
    await_owners(&world, "waiters", &["gone"]);
    world.restart();
    drop(killed.join());
    await_owners(&world, "waiters", &[]);
    thread::scope(|scope| {
        let patient = scope.spawn(|| token(acquire(&world, "patient", json!({"wait_ms": 60_000}))));
        await_owners(&world, "waiters", &["patient"]);
        expect(world.app.post("/v1/locks/l/renew", &json!({"token": held, "ttl_ms": 100})), 200);
        assert!(patient.join().unwrap() > held);
    });
    assert_eq!(owners(&world, "holders"), ["patient"]);
}

#[test]
fn one_owner_at_a_time_and_a_key_replays_without_taking_the_lock_again() {
    let world = World::bare(&[]);
    let inside = AtomicI64::new(0);
    at_once(12, |owner| {
        for _ in 0..5 {
            let token = token(acquire(&world, &owner.to_string(), json!({"wait_ms": 60_000})));
            assert_eq!(inside.swap(token, Ordering::SeqCst), 0);
            assert_eq!(owners(&world, "holders"), [owner.to_string()]);
            inside.store(0, Ordering::SeqCst);
            expect(release(&world, token), 200);
        }
    });
    let keyed = || world.app.key("k").post("/v1/locks/l/acquire", &json!({"owner": "o", "ttl_ms": 600_000}));
    let first = token(keyed());
    expect(release(&world, first), 200);
    assert_eq!((token(keyed()), world.count("locks")), (first, 0));
}

#[test]
fn transactions_take_their_locks_together_and_pass_the_tokens_on() {
    let town = Town::new();
    let locked = |locks: Value| edited(&saga(&[charge(1), charge(1)]), json!({"locks": locks}));
    let sets = [json!(["a b", "l"]), json!(["l", "c"]), json!(["c", "a b"])];
    let flows = at_once(30, |index| town.run("transactions", &locked(sets[index % 3].clone())));
    assert!(flows.iter().all(|flow| flow["status"] == "committed"));
    // Any two of the sets overlap, so no two flows ran at once.
    let calls = town.cards.calls();
    assert!(calls.chunks(2).all(|pair| pair[0].gid == pair[1].gid && pair[0].fences().len() == 2));
    let tokens: Vec<_> = calls.iter().filter_map(|call| call.fences().get("a b").copied()).collect();
    assert!(tokens.len() == 40 && tokens.is_sorted(), "{tokens:?}");

    let held = token(acquire(&town, "outsider", json!({})));
    let late = town.run("transactions", &edited(&locked(json!(["l", "c"])), json!({"timeout_ms": 100})));
    assert_eq!((ending(&late), town.cards.calls().len()), (("rolled_back", "timed_out"), 60));
    town.cards.served.misbehave(Misbehaviour::next(1, Fault::AnswerLate { delay_ms: u64::MAX }));
    let id = town.begin("transactions", &locked(json!(["l"])));
    expect(release(&town, held), 200);
    town.cards.await_calls("action", 61);
    refused(release(&town, town.flow(&id)["locks"][0]["token"].as_i64().unwrap()), 409, "owned_by_flow");
    town.cards.served.behave();
    assert_eq!((ending(&town.ended(&id)), town.count("locks")), (("committed", ""), 0));
}

#[test]
fn an_upgrade_passes_the_writer_that_waits_for_it_and_gets_the_highest_token() {
    let world = World::bare(&[]);
    let [_, other] = ["a", "b"].map(|owner| token(acquire(&world, owner, json!({"mode": "shared"}))));
    let fenced =
        json!({"from": "customer:a:x", "to": "customer:b:x", "amount": 1, "fence": {"lock": "l", "token": other}});
    refused(world.app.key("k").post("/v1/transfers", &fenced), 422, "stale_fence");
    thread::scope(|scope| {
        let writer = scope.spawn(|| token(acquire(&world, "w", json!({"wait_ms": 60_000}))));
        await_owners(&world, "waiters", &["w"]);
        let upgrade = scope.spawn(|| token(acquire(&world, "a", json!({"wait_ms": 60_000}))));
        await_owners(&world, "waiters", &["w", "a"]);
        expect(release(&world, other), 200);
        let upgraded = upgrade.join().unwrap();
        expect(release(&world, upgraded), 200);
        assert!(other < upgraded && upgraded < writer.join().unwrap());
    });
}
