//! `kill -9` under load.

use std::{sync::Mutex, thread};

use harness::{at_once, eventually};
use sandbox::{Behaviour, purchase};
use serde_json::json;

use crate::world::{World, edited, expect, text};

const CLIENTS: usize = 16;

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
    eventually("the outbox to empty", || (world.count("tasks") == 0).then_some(())).unwrap();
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
