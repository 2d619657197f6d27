//! Two- and three-phase commit.

use std::time::Duration;

use harness::{Postgres, eventually};
use sandbox::participants::{Fault, Misbehaviour, XaParticipant};
use serde_json::{Value, json};

use crate::{
    services::{Town, ending, on_ledger},
    world::{edited, expect, refused, text},
};

fn authorize(amount: i64) -> Value {
    let body = json!({"account": "alice", "amount": amount});
    json!({"participant": "cards", "prepare": "/authorize", "commit": "/capture", "rollback": "/void", "body": body})
}

fn reserve(quantity: i64) -> Value {
    let body = json!({"lines": [{"sku": "mug", "quantity": quantity}]});
    json!({"participant": "depot", "prepare": "/reserve", "commit": "/confirm", "rollback": "/release", "body": body})
}

fn two_phase(steps: &[Value]) -> Value {
    json!({"kind": "two_phase", "steps": steps})
}

#[test]
fn all_commit_or_all_roll_back() {
    let town = Town::new();
    town.depot.add("mug", 3);
    let done = town.run("transactions", &two_phase(&[authorize(100), reserve(2)]));
    assert_eq!(
        (ending(&done), town.cards.ops(text(&done["id"]))),
        (("committed", ""), vec!["try".into(), "confirm".into()])
    );
    let undone = town.run("transactions", &two_phase(&[authorize(100), reserve(2)]));
    assert_eq!(
        (ending(&undone), town.cards.ops(text(&undone["id"]))),
        (("rolled_back", "refused"), vec!["try".into(), "cancel".into()])
    );
    let (funds, level) = (town.cards.funds("alice"), town.depot.level("mug"));
    assert_eq!([funds.balance, funds.frozen, level.available, level.reserved, level.sold], [900, 0, 1, 0, 2]);
}

#[test]
fn once_decided_nothing_turns_it_back_and_a_participant_can_ask() {
    let town = Town::new();
    town.depot.add("mug", 1);
    town.depot.served.misbehave(Misbehaviour::next(1, Fault::AnswerLate { delay_ms: u64::MAX }));
    town.cards.served.misbehave(Misbehaviour::always(Fault::Refuse).on("confirm"));
    let id = town.begin("transactions", &two_phase(&[authorize(100), reserve(1)]));
    let ask = |name: &str, secret: &str| {
        town.server.anyone().bearer(secret).get(&format!("/v1/participants/{name}/decisions/{id}"))
    };
    town.depot.await_calls("try", 1);
    assert_eq!(expect(ask("cards", &town.cards.secret), 200), json!({"decision": "undecided"}));
    refused(ask("cards", &town.depot.secret), 401, "unauthorized");
    refused(ask("north", &town.north.secret), 404, "not_found");

    town.depot.served.behave();
    town.cards.await_calls("confirm", 3);
    assert_eq!(expect(ask("cards", &town.cards.secret), 200), json!({"decision": "commit"}));
    refused(town.app.post(&format!("/v1/transactions/{id}/cancel"), &json!({})), 409, "already_decided");
    assert_eq!(town.flow(&id)["status"], "pending");
    town.cards.served.behave();
    assert_eq!((ending(&town.ended(&id)), town.cards.funds("alice").balance), (("committed", ""), 900));
}

#[test]
fn a_cancel_that_arrives_before_its_try_leaves_nothing_reserved() {
    let town = Town::new();
    town.cards.served.misbehave(Misbehaviour::always(Fault::ActLate { delay_ms: u64::MAX }).on("try"));
    let id = town.begin("transactions", &two_phase(&[authorize(100)]));
    town.cards.await_calls("try", 1);
    for _ in 0..2 {
        let cancelled =
            expect(town.app.with("prefer", "wait=60").post(&format!("/v1/transactions/{id}/cancel"), &json!({})), 200);
        assert_eq!(ending(&cancelled), ("rolled_back", "cancelled"));
    }
    town.cards.served.behave();
    eventually("the late answer", || town.server.log().contains("lease_lost").then_some(())).unwrap();
    assert_eq!([town.cards.funds("alice").balance, town.cards.funds("alice").frozen], [1_000, 0]);
}

#[test]
fn a_three_phase_check_reserves_nothing() {
    let town = Town::new();
    town.fund("wallet", 0);
    let checked = |amount| edited(&authorize(amount), json!({"check": "/check"}));
    let run = |amount| {
        let steps = [on_ledger("mint", "wallet", 5), checked(1), checked(amount)];
        let flow = town.run("transactions", &json!({"kind": "three_phase", "steps": steps}));
        (flow["status"].clone(), town.cards.ops(text(&flow["id"])).join(" "))
    };
    let (status, ops) = run(5_000);
    assert!(status == "rolled_back" && ops.split(' ').all(|op| op == "check"), "{status} {ops}");
    assert!(town.events("transfer.").is_empty());
    assert_eq!(run(2), (json!("committed"), "check check try try confirm confirm".into()));
    assert_eq!((town.books("wallet"), town.cards.funds("alice").balance), ([5, 0], 997));
}

#[test]
fn a_postgresql_participant_prepares_and_learns_a_decision_that_never_reached_it() {
    let Some(postgres) = Postgres::start_with(&["max_prepared_transactions=20"]).unwrap() else {
        return crate::world::skipped("a flow with prepared transactions, which needs PostgreSQL");
    };
    let (town, xa) = (Town::new(), XaParticipant::start(&postgres.create_database().unwrap()).unwrap());
    xa.set_secret(text(&expect(town.admin.put("/v1/admin/participants/xa", &json!({"url": xa.url()})), 200)["secret"]))
        .unwrap();
    xa.open_account("carol", 100).unwrap();
    let body = json!({"account": "carol", "amount": 30});
    let debit =
        json!({"participant": "xa", "prepare": "/prepare", "commit": "/commit", "rollback": "/rollback", "body": body});
    assert_eq!(town.run("transactions", &two_phase(&[debit.clone(), authorize(5_000)]))["status"], "rolled_back");
    assert_eq!((xa.balance("carol").unwrap(), xa.prepared().unwrap().len()), (100, 0));

    town.cards.served.misbehave(Misbehaviour::next(1, Fault::AnswerLate { delay_ms: u64::MAX }));
    let id = town.begin("transactions", &two_phase(&[debit, authorize(1)]));
    town.cards.await_calls("try", 2);
    town.order("participants/xa/pause", json!({}));
    let settle = || xa.settle_overdue(&town.server.url(), "xa", Duration::ZERO).unwrap();
    assert_eq!((settle(), xa.prepared().unwrap().len()), (0, 1));
    town.cards.served.behave();
    town.cards.await_calls("confirm", 1);
    assert_eq!((settle(), xa.balance("carol").unwrap()), (1, 70));
    town.order("participants/xa/resume", json!({}));
    assert_eq!((ending(&town.ended(&id)), xa.balance("carol").unwrap()), (("committed", ""), 70));
}
