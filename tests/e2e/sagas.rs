//! Sagas, and what every kind of flow has in common.

use harness::{at_once, eventually};
use sandbox::participants::{Fault, Misbehaviour, REDIRECT_PATH};
use serde_json::{Value, json};

use crate::{
    services::{Town, charge, ending, on_ledger, saga, step_states},
    world::{edited, expect, refused, text},
};

fn calls(town: &Town) -> Vec<String> {
    town.cards.calls().iter().map(|call| format!("{} {}", call.branch_id, call.op)).collect()
}

#[test]
fn a_saga_charges_the_card_and_credits_the_wallet_with_what_the_reply_says() {
    let town = Town::new();
    town.fund("wallet", 0);
    let reply = |field: &str| json!({"$reply": format!("/0/{field}")});
    let credit =
        json!({"from": "mint", "to": "wallet", "amount": reply("amount"), "metadata": {"charge": reply("charge_id")}});
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let caller = town.app.key("top-up").with("prefer", "wait=60").with("traceparent", trace);
    let body = saga(&[charge(300), json!({"transfer": credit})]);
    let answers = at_once(8, |_| caller.post("/v1/transactions", &body).unwrap());
    assert_eq!(answers.iter().filter(|answer| !answer.replayed()).count(), 1);
    let flow = &answers[0].json;
    assert!(answers.iter().all(|answer| (answer.status, &answer.json) == (200, flow)));
    assert_eq!(
        (ending(flow), town.books("wallet"), town.cards.funds("alice").balance),
        (("committed", ""), [300, 0], 700)
    );

    let transfer = expect(town.app.get(&format!("/v1/transfers/{}", text(&flow["steps"][1]["transfer_id"]))), 200);
    assert_eq!(
        (&transfer["metadata"]["charge"], &transfer["flow_id"]),
        (&flow["steps"][0]["reply"]["charge_id"], &flow["id"])
    );
    let [call] = &town.cards.calls()[..] else { panic!("one call") };
    assert_eq!((&*call.gid, &*call.trans_type, call.header("traceparent")), (text(&flow["id"]), "saga", Some(trace)));
    assert_eq!(town.event_types("transaction."), ["transaction.committed"]);
}

#[test]
fn a_refusal_compensates_in_reverse_and_starts_nothing_after_it() {
    let town = Town::new();
    town.fund("wallet", 0);
    let flow = town
        .run("transactions", &saga(&[charge(1), on_ledger("mint", "wallet", 5), charge(2), charge(5_000), charge(3)]));
    assert_eq!((ending(&flow), &flow["reason"]["branch_id"]), (("rolled_back", "refused"), &json!("04")));
    assert_eq!(step_states(&flow), ["undone", "undone", "undone", "refused", "skipped"]);
    assert_eq!(
        calls(&town),
        ["01 action", "03 action", "04 action", "04 compensate", "03 compensate", "01 compensate"]
    );
    assert_eq!((town.books("wallet"), town.books("mint"), town.cards.funds("alice").balance), ([0, 0], [0, 0], 1_000));
}

#[test]
fn a_ledger_step_may_spend_an_earlier_one_but_no_one_else_may_before_the_end() {
    let town = Town::new();
    [("a", 10), ("b", 0), ("c", 0)].iter().for_each(|(account, amount)| town.fund(account, *amount));
    town.cards.served.misbehave(Misbehaviour::next(1, Fault::AnswerLate { delay_ms: u64::MAX }));
    let id = town.begin("transactions", &saga(&[on_ledger("a", "b", 10), on_ledger("b", "c", 7), charge(1)]));
    town.cards.await_calls("action", 1);
    refused(
        town.app.key("early").post("/v1/transfers", &json!({"from": "c", "to": "a", "amount": 1})),
        422,
        "insufficient_funds",
    );
    let hold = format!("/v1/transfers/{}", text(&town.flow(&id)["steps"][0]["transfer_id"]));
    for ending in ["commit", "rollback"] {
        refused(town.app.post(&format!("{hold}/{ending}"), &json!({})), 409, "owned_by_flow");
    }
    town.cards.served.behave();
    assert_eq!(ending(&town.ended(&id)), ("committed", ""));
    assert_eq!(["a", "b", "c"].map(|account| town.books(account)), [[0, 0], [3, 0], [7, 0]]);

    let too_much = town.run("transactions", &saga(&[on_ledger("c", "b", 7), on_ledger("b", "a", 11)]));
    assert_eq!(ending(&too_much), ("rolled_back", "insufficient_funds"));
    assert_eq!(["a", "b", "c"].map(|account| town.books(account)), [[0, 0], [3, 0], [7, 0]]);
}

#[test]
fn an_unknown_outcome_is_asked_again_under_the_same_ids() {
    let town = Town::with(json!({"timeout_ms": 1_000}));
    for fault in
        [Fault::DropReply, Fault::Status(500), Fault::Status(425), Fault::Status(404), Fault::Redirect, Fault::Hang]
    {
        town.cards.served.misbehave(Misbehaviour::next(1, fault));
    }
    let flow = town.run("transactions", &saga(&[charge(100)]));
    let outcomes: Vec<_> =
        flow["steps"][0]["history"].as_array().unwrap().iter().map(|it| text(&it["outcome"])).collect();
    assert_eq!(outcomes[..6], ["unknown", "unknown", "working", "unknown", "unknown", "unknown"]);
    assert_eq!((ending(&flow), town.cards.funds("alice").balance), (("committed", ""), 900));
    let id = format!("{}_01_action", text(&flow["id"]));
    assert!(town.cards.calls().iter().all(|call| call.header("webhook-id") == Some(&id) && call.path != REDIRECT_PATH));
}

#[test]
fn a_huge_or_endless_reply_is_cut_off() {
    let town = Town::new();
    town.cards.served.misbehave(Misbehaviour::next(1, Fault::HugeReply { bytes: 200 << 20 }));
    town.cards.served.misbehave(Misbehaviour::next(1, Fault::EndlessReply));
    let flow = town.run("transactions", &saga(&[charge(1), charge(2)]));
    assert_eq!((ending(&flow), town.cards.funds("alice").balance), (("committed", ""), 997));
    for step in flow["steps"].as_array().unwrap() {
        assert!(step["reply"].is_null() && text(&step["history"][0]["detail"]).contains("cut off"), "{step}");
    }
}

#[test]
fn the_deadline_compensates_a_step_that_may_have_started_and_its_late_action_is_refused() {
    let town = Town::new();
    town.cards.served.misbehave(Misbehaviour::always(Fault::ActLate { delay_ms: u64::MAX }).on("action"));
    let flow = town.run("transactions", &edited(&saga(&[charge(100), charge(1)]), json!({"timeout_ms": 2_000})));
    assert_eq!((ending(&flow), step_states(&flow)), (("rolled_back", "timed_out"), vec!["undone", "skipped"]));
    town.cards.served.behave();
    eventually("the late answer", || town.server.log().contains("lease_lost").then_some(())).unwrap();
    assert_eq!((town.flow(text(&flow["id"])), town.cards.funds("alice").balance), (flow, 1_000));
}

#[test]
fn a_reference_to_nothing_rolls_back_without_a_call() {
    let town = Town::new();
    let flow =
        town.run("transactions", &saga(&[charge(1), edited(&charge(1), json!({"body": {"$reply": "/0/absent"}}))]));
    assert_eq!(
        (ending(&flow), calls(&town)),
        (("rolled_back", "reply_missing"), vec!["01 action".into(), "01 compensate".into()])
    );
}

#[test]
fn one_participant_that_hangs_holds_up_no_other_and_gets_no_more_than_its_share() {
    let town = Town::with(json!({"max_in_flight": 2, "timeout_ms": 60_000}));
    town.cards.served.misbehave(Misbehaviour::always(Fault::AnswerLate { delay_ms: u64::MAX }));
    let ids: Vec<_> = (0..10).map(|_| town.begin("transactions", &saga(&[charge(1)]))).collect();
    town.cards.await_calls("action", 2);
    assert_eq!(ending(&town.run("bank-transfers", &crate::services::alice_to_bob(1))), ("committed", ""));
    assert_eq!((town.cards.calls().len(), town.north.calls().len()), (2, 2));
    town.cards.served.behave();
    assert!(ids.iter().all(|id| town.ended(id)["status"] == "committed"));
    assert_eq!(town.cards.calls().len(), 10);
}

#[test]
fn a_bad_request_is_refused_before_anything_is_stored() {
    let town = Town::new();
    let step = |changes: Value| saga(&[charge(1), edited(&charge(1), changes)]);
    let cases = [
        (step(json!({"participant": "nobody"})), 422, "nobody"),
        (step(json!({"action": "/a/../../b"})), 400, "dot segment"),
        (step(json!({"compensate": "/%2e%2e/b"})), 400, "dot segment"),
        (step(json!({"action": "http://127.0.0.1:1/"})), 400, "slash"),
        (step(json!({"prepare": "/p"})), 400, "steps[1]"),
        (step(json!({"action": null})), 400, "`action`"),
        (step(json!({"url": "x"})), 400, "url"),
        (step(json!({"body": {"$reply": "/1/id"}})), 400, "earlier step"),
        (saga(&[on_ledger("system:x:EUR", "a", 1)]), 422, "system:"),
        (
            saga(&[json!({"transfer": {"from": "a", "to": "b", "amount": 1, "hold": {"expires_in_ms": 1}}})]),
            400,
            "hold",
        ),
        (
            saga(&[charge(1), json!({"transfer": {"from": "a", "too": "b", "amount": {"$reply": "/0/amount"}}})]),
            400,
            "too",
        ),
        (saga(&[on_ledger("a", "system:stock:mug:units", 1)]), 422, "stock"),
        (saga(&vec![charge(1); 100]), 400, "99"),
        (saga(&[]), 400, "steps"),
        (edited(&saga(&[charge(1)]), json!({"timeout_ms": 0})), 400, "timeout_ms"),
    ];
    for (index, (body, status, cause)) in cases.iter().enumerate() {
        let problem = expect(town.app.key(&index.to_string()).post("/v1/transactions", body), *status);
        assert!(text(&problem["detail"]).contains(cause), "{problem}");
    }
    refused(town.app.post("/v1/transactions", &saga(&[charge(1)])), 400, "idempotency_key_missing");
    assert_eq!((town.count("flows"), town.count("tasks"), town.cards.calls().len()), (0, 0, 0));
}

#[test]
fn a_last_step_that_nothing_undoes_is_asked_until_it_answers() {
    let town = Town::new();
    town.cards.served.misbehave(Misbehaviour::always(Fault::DropReply));
    let id = town.begin("transactions", &saga(&[edited(&charge(100), json!({"compensate": null}))]));
    town.cards.await_calls("action", 1);
    refused(town.app.post(&format!("/v1/transactions/{id}/cancel"), &json!({})), 409, "already_decided");
    town.cards.served.behave();
    assert_eq!((ending(&town.ended(&id)), town.cards.funds("alice").balance), (("committed", ""), 900));
}
