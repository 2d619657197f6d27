//! Webhooks.

use std::collections::{BTreeMap, BTreeSet};

use harness::eventually;
use sandbox::{Delivery, Receiver, Reception, purchase};
use serde_json::{Value, json};

use crate::{
    services::fresh_key,
    world::{World, edited, expect, refused, text},
};

/// Also returns the secret.
fn register(world: &World, name: &str, terms: Value) -> (Receiver, String) {
    let receiver = Receiver::start().unwrap();
    let body = edited(&terms, json!({"url": format!("{}/hook?from=us", receiver.url())}));
    let secret = text(&expect(world.admin.put(&format!("/v1/admin/webhooks/{name}"), &body), 200)["secret"]).into();
    (receiver, secret)
}

/// One event for each amount from 1 up, paid to one of this many customers in turn.
fn emit(world: &World, events: usize, customers: usize) {
    world.app.put("/v1/accounts/mint", &json!({"asset": "coins", "allow_negative": true})).unwrap();
    let transfer = |index| json!({"idempotency_key": fresh_key(), "from": "mint", "to": format!("customer:c{}:coins", index % customers), "amount": index + 1});
    expect(
        world.app.post("/v1/transfers/batch", &json!({"transfers": (0..events).map(transfer).collect::<Vec<_>>()})),
        200,
    );
}

fn transfers_only() -> Value {
    json!({"types": ["transfer.*"]})
}

fn amount(event: &Value) -> i64 {
    event["data"]["amount"].as_i64().unwrap_or(0)
}

fn accepted(receiver: &Receiver, count: usize) -> Vec<Delivery> {
    let enough = || {
        let mut deliveries = (receiver.count() >= count).then(|| receiver.deliveries())?;
        deliveries.retain(|delivery| matches!(delivery.reception, Reception::Accept { .. } | Reception::Stream));
        Some(deliveries).filter(|deliveries| deliveries.len() >= count)
    };
    eventually("deliveries", enough).unwrap()
}

fn is_in_order_for_each_customer(deliveries: &[Delivery]) -> bool {
    let mut last = BTreeMap::new();
    deliveries.iter().all(|it| last.insert(text(&it.event["data"]["to"]), amount(&it.event)) < Some(amount(&it.event)))
}

fn await_quiet(world: &World) {
    let is_quiet = || {
        world.count("tasks WHERE kind LIKE 'webhook/%'")
            + world.count("webhook_queues")
            + world.count("webhook_waiting")
            == 0
    };
    eventually("quiet", || is_quiet().then_some(())).unwrap();
}

fn order(world: &World, path: &str, body: Value) -> Value {
    expect(world.admin.post(&format!("/v1/admin/webhooks/{path}"), &body), 200)
}

fn verifies(secret: &str, delivery: &Delivery) -> bool {
    standardwebhooks::Webhook::new(secret).unwrap().verify(&delivery.body, &delivery.headers).is_ok()
}

#[test]
fn the_standard_library_verifies_each_delivery_also_across_a_rotation() {
    let world = World::new();
    let (receiver, secret) = register(&world, "backend", json!({"types": ["purchase.granted"]}));
    let (other, other_secret) = register(&world, "other", json!({"types": ["order"]}));
    emit(&world, 1, 1);
    let caller = world
        .app
        .with("traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")
        .with("x-request-id", "req 7");
    expect(caller.post("/v1/receipts", &world.submission("c", &purchase::subscription("pro"))), 200);
    let first = accepted(&receiver, 1).remove(0);
    assert_eq!((&first.event, &*first.path), (&world.events("purchase.")[0], "/hook?from=us"));
    assert_eq!([&first.headers["webhook-id"], &first.headers["x-request-id"]], [text(&first.event["id"]), "req 7"]);
    assert!(first.headers["traceparent"].to_str().unwrap().contains("0af7651916cd43dd8448eb211c80319c"));
    assert!(verifies(&secret, &first) && !verifies(&other_secret, &first));

    let new_secret = order(&world, "backend/rotate-secret", json!({}))["secret"].take();
    let sent = order(&world, "backend/test", json!({}));
    let test = accepted(&receiver, 2).remove(1);
    assert_eq!((&test.event["type"], &test.event["id"]), (&json!("webhook.test"), &sent["event_id"]));
    assert!(verifies(&secret, &test) && verifies(text(&new_secret), &test) && !verifies(text(&new_secret), &first));
    await_quiet(&world);
    let attempts = world.admin.list("/v1/admin/webhooks/backend/attempts?limit=1").unwrap();
    assert_eq!(attempts.iter().map(|it| text(&it["type"])).collect::<Vec<_>>(), ["webhook.test", "purchase.granted"]);
    let reads = ["admin/webhooks", "admin/webhooks/backend", "admin/overview", "events"]
        .map(|it| world.admin.get(&format!("/v1/{it}")).unwrap().text);
    assert!(other.count() == 0 && !(reads.concat() + &world.server.log()).contains("whsec_"));
}

#[test]
fn events_go_several_at_a_time_and_in_order_for_each_customer_through_retries() {
    let world = World::bare(&[]);
    let (receiver, _) = register(&world, "backend", transfers_only());
    let mut seen = BTreeSet::new();
    receiver.answer(move |event| match seen.insert(amount(event)) && amount(event) % 7 == 0 {
        true => Reception::Status(500),
        false => Reception::Accept { after_ms: (amount(event) % 5 * 10) as u64 },
    });
    emit(&world, 1_500, 50);
    let deliveries = accepted(&receiver, 1_500);
    await_quiet(&world);
    assert!(is_in_order_for_each_customer(&deliveries) && !deliveries.is_sorted_by_key(|it| amount(&it.event)));
    let ids: BTreeSet<_> = receiver.deliveries().iter().map(|it| it.headers["webhook-id"].clone()).collect();
    assert_eq!((ids.len(), receiver.count()), (1_500, 1_500 + 1_500 / 7));
}

#[test]
fn a_hundred_events_that_are_rejected_for_good_step_aside_and_can_be_recovered() {
    let world = World::bare(&[("retry_base_ms", "2")]);
    let (receiver, _) = register(&world, "backend", edited(&transfers_only(), json!({"max_attempts": 8})));
    receiver.answer(|event| if amount(event) <= 100 { Reception::Status(400) } else { Reception::ACCEPT });
    emit(&world, 300, 10);
    assert!(is_in_order_for_each_customer(&accepted(&receiver, 200)));
    let dead = || Some(world.admin.list("/v1/admin/dead-letters").unwrap()).filter(|letters| letters.len() == 100);
    let letter = eventually("dead letters", dead).unwrap().remove(0);
    assert_eq!(
        (&letter["attempts"], text(&letter["last_error"]).split_once(": ").unwrap().1, receiver.count()),
        (&json!(8), "it answered 400", 1_000)
    );
    assert!(world.admin.get("/metrics").unwrap().text.contains("\nonceward_dead_letters 100\n"));

    receiver.answer(|_| Reception::ACCEPT);
    expect(world.admin.post(&format!("/v1/admin/dead-letters/{}/retry", text(&letter["id"])), &json!({})), 200);
    assert_eq!(order(&world, "backend/retry", json!({})), json!({"retried": 99}));
    assert_eq!(accepted(&receiver, 300).iter().map(|it| amount(&it.event)).collect::<BTreeSet<_>>().len(), 300);
    await_quiet(&world);
}

#[test]
fn an_outage_a_replay_and_a_kill_lose_nothing_and_keep_the_order() {
    let mut world = World::bare(&[]);
    let (receiver, _) = register(&world, "backend", edited(&transfers_only(), json!({"timeout_ms": 1_000})));
    receiver.answer(|_| Reception::Status(503));
    emit(&world, 40, 2);
    eventually("attempts", || (receiver.count() >= 14).then_some(())).unwrap();
    order(&world, "backend/replay", json!({"after": world.events("").len()}));
    expect(
        world.app.key("last").post("/v1/transfers", &json!({"from": "mint", "to": "customer:c0:coins", "amount": 41})),
        201,
    );
    let queued =
        || world.admin.get("/metrics").unwrap().text.contains("\nonceward_webhook_queued{webhook=\"backend\"} 39\n");
    eventually("the queue to show", || queued().then_some(())).unwrap();
    world.restart();
    receiver.answer(|_| Reception::ACCEPT);
    assert!(is_in_order_for_each_customer(&accepted(&receiver, 41)));
    await_quiet(&world);
}

#[test]
fn an_outage_keeps_the_order_after_the_clock_has_stepped_back() {
    let world = World::bare(&[]);
    let (receiver, _) = register(&world, "backend", transfers_only());
    emit(&world, 1, 1);
    accepted(&receiver, 1);
    await_quiet(&world);
    world.execute("UPDATE webhooks SET last_delivered_at = last_delivered_at + 3600000");
    receiver.answer(|_| Reception::Status(503));
    emit(&world, 2, 1);
    eventually("attempts", || (receiver.count() >= 8).then_some(())).unwrap();
    assert!(receiver.deliveries()[..8].iter().all(|it| amount(&it.event) == 1));
}

#[test]
fn a_receiver_that_hangs_redirects_or_streams_for_ever_harms_no_other() {
    let world = World::bare(&[]);
    let terms = edited(&transfers_only(), json!({"timeout_ms": 60_000, "max_in_flight": 20}));
    let [hanging, redirecting, streaming, healthy] =
        [Reception::Hang, Reception::Redirect, Reception::Stream, Reception::ACCEPT].map(|reception| {
            let (receiver, _) = register(&world, &fresh_key(), terms.clone());
            receiver.answer(move |_| reception);
            receiver
        });
    emit(&world, 200, 100);
    assert_eq!([accepted(&healthy, 200).len(), accepted(&streaming, 200).len(), hanging.count()], [200, 200, 20]);
    assert!(redirecting.count() > 0 && redirecting.deliveries().iter().all(|it| it.path != "/elsewhere"));
}

#[test]
fn a_webhook_starts_at_the_present_waits_while_paused_and_replays_from_any_point() {
    let world = World::bare(&[]);
    emit(&world, 3, 1);
    let (receiver, _) = register(&world, "backend", edited(&transfers_only(), json!({"paused": true})));
    emit(&world, 1, 1);
    expect(world.admin.post("/v1/drain", &json!({})), 200);
    assert_eq!(receiver.count(), 0);
    order(&world, "backend/resume", json!({}));
    let sequences =
        |count| accepted(&receiver, count).iter().map(|it| it.event["sequence"].as_i64().unwrap()).collect::<Vec<_>>();
    assert_eq!(sequences(1), [5]);
    order(&world, "backend/replay", json!({"after": 2}));
    assert_eq!(sequences(4), [5, 3, 4, 5]);
    refused(world.admin.post("/v1/admin/webhooks/backend/replay", &json!({"after": 6})), 400, "malformed_request");

    receiver.answer(|_| Reception::Status(503));
    emit(&world, 5, 1);
    eventually("a failure", || (receiver.count() > 4).then_some(())).unwrap();
    expect(world.admin.send("DELETE", "/v1/admin/webhooks/backend", ()), 200);
    await_quiet(&world);
    assert_eq!(world.count("webhook_attempts"), 0);
    let misspelt = json!({"url": receiver.url(), "types": ["purchase.*", "purchase.grated"]});
    assert_eq!(
        expect(world.admin.put("/v1/admin/webhooks/typo", &misspelt), 200)["unknown_types"],
        json!(["purchase.grated"])
    );
}

#[test]
fn deleting_a_webhook_clears_more_dead_letters_than_one_commit_takes() {
    let world = World::bare(&[]);
    let (receiver, _) = register(&world, "backend", edited(&transfers_only(), json!({"max_attempts": 1})));
    receiver.answer(|_| Reception::Status(400));
    emit(&world, 1_250, 100);
    eventually("dead letters", || (world.count("tasks WHERE due_at IS NULL") == 1_250).then_some(())).unwrap();
    expect(world.admin.send("DELETE", "/v1/admin/webhooks/backend", ()), 200);
    await_quiet(&world);
}

#[test]
fn an_event_that_cannot_be_read_is_parked_and_the_rest_flow() {
    let world = World::bare(&[]);
    let (receiver, _) = register(&world, "backend", edited(&transfers_only(), json!({"paused": true})));
    emit(&world, 3, 1);
    world.execute("UPDATE journal SET data = '{' WHERE sequence = 3");
    order(&world, "backend/resume", json!({}));
    assert_eq!(accepted(&receiver, 2).iter().map(|it| amount(&it.event)).collect::<Vec<_>>(), [1, 3]);
    let letter = eventually("the dead letter", || world.admin.list("/v1/admin/dead-letters").unwrap().pop()).unwrap();
    assert!(text(&letter["last_error"]).contains("event 3"), "{letter}");
}

#[test]
fn a_transfer_between_two_customers_is_in_order_for_both() {
    let world = World::bare(&[]);
    let (receiver, _) = register(&world, "backend", edited(&transfers_only(), json!({"paused": true})));
    let mut failures = 0;
    receiver.answer(move |event| {
        failures += i32::from(amount(event) == 9);
        if amount(event) == 9 && failures <= 3 { Reception::Status(500) } else { Reception::ACCEPT }
    });
    world.app.put("/v1/accounts/mint", &json!({"asset": "coins", "allow_negative": true})).unwrap();
    let (x, y) = ("customer:x:coins", "customer:y:coins");
    for (from, to, amount) in [("mint", x, 10), (x, y, 9), (y, "mint", 8)] {
        crate::audit::pay(&world, from, to, amount);
    }
    order(&world, "backend/resume", json!({}));
    assert_eq!(accepted(&receiver, 3).iter().map(|it| amount(&it.event)).collect::<Vec<_>>(), [10, 9, 8]);
    assert_eq!(expect(world.admin.get("/v1/admin/search?q=y"), 200)["data"], json!([{"type": "customer", "id": "y"}]));
}
