//! `kill -9` under load.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
    thread,
};

use harness::{at_once, eventually};
use sandbox::{Behaviour, purchase};
use serde_json::{Value, json};

use crate::{
    transfers::pay,
    world::{World, edited, expect, text},
};

const CLIENTS: usize = 16;

/// A body, and its first reply if one came.
type Sent = (Value, Option<(u16, String)>);

#[test]
fn every_acknowledged_purchase_survives_and_every_pending_receipt_finishes_unaided() {
    let mut world = World::new();
    // Some legacy receipts are then killed mid-call, and the others before their turn.
    world.store.set_behaviour(Behaviour { hold: true, ..Behaviour::default() });
    let acknowledged = Mutex::new(Vec::new());
    for round in 1..=2 {
        let (app, store) = (world.app.clone(), &world.store);
        let buy = |customer: &str, kind: usize| {
            let transaction = purchase::subscription("pro");
            match kind {
                0 => app.post(
                    "/v1/receipts",
                    &json!({"customer_id": customer, "signed_transaction": store.signer().sign(&transaction)}),
                ),
                1 => app.post(
                    "/v1/receipts",
                    &json!({"customer_id": customer, "receipt": store.legacy_receipt(&[transaction])}),
                ),
                _ => {
                    let bound = app.put(&format!("/v1/customers/{customer}"), &json!({}))?.json;
                    let transaction = edited(&transaction, json!({"appAccountToken": bound["app_account_token"]}));
                    app.post(
                        "/v1/apple/notifications",
                        &store.signer().notification("SUBSCRIBED", None, &transaction, None),
                    )
                }
            }
        };
        let client = |client: usize| {
            for index in 0..10_000 {
                let customer = format!("c-{round}-{client}-{index}");
                let Ok(answer) = buy(&customer, (client + index) % 3) else { return };
                assert!([200, 202].contains(&answer.status), "{answer:?}");
                acknowledged.lock().unwrap().push((customer, answer.status));
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| at_once(CLIENTS, client));
            let loaded = || acknowledged.lock().unwrap().len() >= 150 * round && store.receipt_calls() > 0;
            eventually("load", || loaded().then_some(())).unwrap();
            world.server.kill().unwrap();
        });
        world.restart();
    }
    let acknowledged = acknowledged.into_inner().unwrap();
    for (customer, status) in &acknowledged {
        assert_eq!(world.has(customer, "pro"), *status == 200, "{customer}");
    }

    // From here the test only reads.
    world.store.set_behaviour(Behaviour::default());
    eventually("the outbox to empty", || (world.open_tasks() == 0).then_some(())).unwrap();
    let events = world.app.list("/v1/events").unwrap();
    assert!(events.iter().zip(1..).all(|(event, sequence)| event["sequence"] == sequence));
    for (customer, _) in &acknowledged {
        assert!(world.has(customer, "pro"), "{customer}");
        let own = events.iter().filter(|event| event["data"]["customer_id"] == *customer);
        assert_eq!(own.map(|event| text(&event["type"])).collect::<Vec<_>>(), ["purchase.granted"]);
    }
    assert_eq!(world.count("receipts WHERE state NOT LIKE '%confirmed%'"), 0);
    expect(world.app.get("/healthz"), 200);
}

#[test]
fn racing_clients_that_resend_leave_exactly_the_acknowledged_transfers_and_whole_others() {
    const ACCOUNTS: [&str; 4] = ["a", "b", "c", "d"];
    let mut world = World::with_accounts();
    world.open("c", "coins");
    world.open("d", "coins");
    let sent = Mutex::new(BTreeMap::<String, Sent>::new());
    for round in 1..=2 {
        let app = world.app.clone();
        let client = |client: usize| {
            for index in 0..10_000 {
                let (key, turn) = (format!("{round}-{client}-{index}"), client + index);
                let [from, to, other] = [0, 1, 2].map(|step| ACCOUNTS[(turn + step) % 4]);
                let legs = [pay(from, to, 1 + (turn * 37 % 900) as i64), pay(from, other, 1)];
                let body = json!({"legs": legs, "reference": key});
                sent.lock().unwrap().insert(key.clone(), (body.clone(), None));
                for _ in 0..if turn % 3 == 0 { 2 } else { 1 } {
                    let Ok(answer) = app.key(&key).post("/v1/transfers", &body) else { return };
                    // On a starved machine the lock can be out of reach. That is no answer, and is retried at the end.
                    if answer.json["code"] == "storage_busy" {
                        continue;
                    }
                    let reply = (answer.status, answer.text);
                    assert!([201, 422].contains(&reply.0), "{reply:?}");
                    assert_eq!(*sent.lock().unwrap().get_mut(&key).unwrap().1.get_or_insert(reply.clone()), reply);
                }
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| at_once(64, client));
            eventually("load", || (sent.lock().unwrap().len() >= 1_000 * round).then_some(())).unwrap();
            world.server.kill().unwrap();
        });
        world.restart();
    }

    let sent = sent.into_inner().unwrap();
    let check_books = |acknowledged: &BTreeMap<&str, Option<u16>>| {
        let mut model = BTreeMap::from([("a", 5_000), ("b", 0), ("c", 0), ("d", 0)]);
        let mut stored = BTreeSet::new();
        for transfer in world.app.list("/v1/transfers?limit=1000").unwrap().iter().skip(1) {
            let (key, (body, _)) = sent.get_key_value(text(&transfer["reference"])).unwrap();
            assert!(stored.insert(key.as_str()), "{key} ran twice");
            for leg in body["legs"].as_array().unwrap() {
                *model.get_mut(text(&leg["from"])).unwrap() -= leg["amount"].as_i64().unwrap();
                *model.get_mut(text(&leg["to"])).unwrap() += leg["amount"].as_i64().unwrap();
            }
            assert!(model.values().all(|balance| *balance >= 0), "{key} overdrew");
        }
        for (key, status) in acknowledged {
            assert!(status.is_none_or(|status| stored.contains(key) == (status == 201)), "{key}");
        }
        assert_eq!(ACCOUNTS.map(|id| world.balance(id)), ACCOUNTS.map(|id| model[id]));
    };
    check_books(&sent.iter().map(|(key, (_, reply))| (key.as_str(), reply.as_ref().map(|it| it.0))).collect());

    let retry = |(key, (body, first)): (&String, &Sent)| {
        let answer = world.app.key(key).post("/v1/transfers", body).unwrap();
        assert!(
            first
                .as_ref()
                .is_none_or(|first| answer.replayed() && (first.0, &first.1) == (answer.status, &answer.text))
        );
        Some(answer.status)
    };
    check_books(&sent.iter().map(|request| (request.0.as_str(), retry(request))).collect());
}
