//! Leases and dead letters.

use harness::eventually;
use sandbox::{Behaviour, purchase};
use serde_json::{Value, json};

use crate::world::{World, expect, refused, text};

fn dead_letters(world: &World, count: usize) -> Vec<Value> {
    let listed = || world.admin.list("/v1/admin/dead-letters?limit=1").ok().filter(|letters| letters.len() == count);
    eventually("dead letters", listed).unwrap()
}

fn submit_pending(world: &World) -> String {
    let body = world.legacy_submission("c", &[purchase::subscription("pro")]);
    format!("/v1/receipts/{}", text(&expect(world.app.post("/v1/receipts", &body), 202)["id"]))
}

fn final_status(world: &World, path: &str) -> Value {
    expect(world.app.with("prefer", "wait=60").get(path), 200)["status"].take()
}

#[test]
fn our_own_wrong_secret_parks_a_receipt_until_an_operator_retries_it() {
    let mut world = World::with(&[("apple_shared_secret", "a-mistake")]);
    let receipt = submit_pending(&world);
    let letter = dead_letters(&world, 1).remove(0);
    assert!(text(&letter["last_error"]).contains("apple_shared_secret"), "{letter}");
    assert_eq!(expect(world.app.get(&receipt), 200)["status"], "pending");

    world.server.settings.insert("apple_shared_secret".into(), sandbox::SHARED_SECRET.into());
    world.restart();
    let retry = format!("/v1/admin/dead-letters/{}/retry", text(&letter["id"]));
    assert_eq!(expect(world.admin.post(&retry, &json!({})), 200), json!({"retried": 1}));
    assert_eq!(final_status(&world, &receipt), "confirmed");
    refused(world.admin.post(&retry, &json!({})), 404, "not_found");
}

#[test]
fn a_task_out_of_attempts_becomes_a_dead_letter() {
    let world = World::new();
    world.store.set_behaviour(Behaviour { down: true, ..Behaviour::default() });
    let receipt = submit_pending(&world);
    world.execute("UPDATE tasks SET attempts = 139");
    assert_eq!(dead_letters(&world, 1)[0]["attempts"], 140);

    world.store.set_behaviour(Behaviour::default());
    assert_eq!(expect(world.admin.post("/v1/admin/dead-letters/retry", &json!({})), 200), json!({"retried": 1}));
    assert_eq!(final_status(&world, &receipt), "confirmed");
}

#[test]
fn rows_that_cannot_be_read_are_parked_and_the_rest_flow() {
    let world = World::new();
    let damage = "INSERT INTO tasks VALUES ('a', 'verify_receipt', '{', 0, 0, NULL, NULL, 0, NULL, NULL),
        ('b', 'of_the_future', '{}', 0, 0, NULL, NULL, 0, NULL, NULL),
        ('c', 'verify_receipt', '{\"receipt_id\": \"gone\"}', 0, 0, NULL, NULL, 0, NULL, NULL)";
    world.execute(damage);
    assert_eq!(final_status(&world, &submit_pending(&world)), "confirmed");
    assert_eq!(dead_letters(&world, 3).iter().map(|letter| text(&letter["id"])).collect::<Vec<_>>(), ["a", "b", "c"]);
}

#[test]
fn a_worker_whose_lease_was_taken_cannot_write_its_result() {
    let world = World::new();
    world.store.set_behaviour(Behaviour { hold: true, ..Behaviour::default() });
    let receipt = submit_pending(&world);
    eventually("the call", || (world.store.receipt_calls() >= 1).then_some(())).unwrap();
    world.execute("UPDATE tasks SET fence = -1, due_at = due_at + 3600000");
    world.store.set_behaviour(Behaviour::default());
    eventually("the late result", || world.server.log().contains("lease_lost").then_some(())).unwrap();
    assert_eq!(expect(world.app.get(&receipt), 200)["status"], "pending");

    world.execute("UPDATE tasks SET due_at = 0");
    expect(world.admin.post("/v1/drain", &json!({})), 200);
    assert_eq!(final_status(&world, &receipt), "confirmed");
    assert_eq!(world.event_types("purchase."), ["purchase.granted"]);
}
