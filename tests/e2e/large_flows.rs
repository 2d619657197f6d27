//! Flows with long bodies and replies.

use sandbox::participants::{Fault, Misbehaviour};
use serde_json::{Value, json};

use crate::{
    services::{Town, charge, ending, on_ledger, saga, step_states},
    world::expect,
};

fn charge_with(note: Value) -> Value {
    let mut step = charge(1);
    step["body"]["note"] = note;
    step
}

/// Has all the sagas' first calls leased by one commit, and reads their events on one page. The host returns at most
/// 128 MiB from a query.
fn run_together(count: usize, steps: &[Value], status: &str) -> Town {
    let town = Town::with(json!({"max_in_flight": count, "timeout_ms": 60_000}));
    town.order("participants/cards/pause", json!({}));
    let ids: Vec<_> = (0..count).map(|_| town.begin("transactions", &saga(steps))).collect();
    town.order("participants/cards/resume", json!({}));
    ids.iter().for_each(|id| assert_eq!(ending(&town.ended(id)).0, status));
    let (events, kind) = (expect(town.app.get("/v1/events?limit=1000"), 200), format!("transaction.{status}"));
    assert_eq!(events["data"].as_array().unwrap().iter().filter(|it| it["type"] == kind).count(), count);
    town
}

#[test]
fn flows_whose_bodies_together_outgrow_one_query_are_run() {
    // Each time that JSON is put in a string, these double.
    let town = run_together(150, &[charge_with("\\".repeat(125_000).into())], "committed");
    assert_eq!(town.cards.funds("alice").balance, 850);
}

#[test]
fn flows_whose_own_rows_together_outgrow_one_query_are_run() {
    // These double too, and a path stays in the row. The refusal spares the test from making those calls.
    let path = format!("/?a={}", "\\".repeat(996));
    let mut steps = vec![charge(1), on_ledger("nowhere", "else", 1)];
    steps.extend(vec![json!({"participant": "cards", "action": path, "compensate": path}); 60]);
    let town = run_together(280, &steps, "rolled_back");
    assert_eq!((town.cards.calls().len(), town.cards.funds("alice").balance), (560, 1_000));
}

#[test]
fn nothing_is_kept_of_a_long_transfer_once_it_is_held_refused_or_skipped() {
    let town = Town::new();
    town.fund("wallet", 0);
    town.order("participants/cards/pause", json!({}));
    let metadata = json!({"note": "x".repeat(8_150)});
    let pay = |from, to| json!({"transfer": {"from": from, "to": to, "amount": 5, "metadata": metadata}});
    let steps = [pay("mint", "wallet"), charge(1), pay("wallet", "nowhere"), pay("mint", "wallet")];
    let id = town.begin("transactions", &saga(&steps));
    assert_eq!(town.count("flow_texts"), 2);
    town.order("participants/cards/resume", json!({}));
    assert_eq!(step_states(&town.ended(&id)), ["undone", "undone", "refused", "skipped"]);
    assert_eq!(town.count("flow_texts"), 0);
}

#[test]
fn long_bodies_and_replies_are_sent_referred_to_and_shown_whole() {
    let town = Town::new();
    town.fund("wallet", 0);
    // The first body leaves no room in the flow's row for any reply.
    let filler = "x".repeat((8 << 10) - charge_with("".into())["body"].to_string().len());
    let padding = "y".repeat(20_000);
    let credit = json!({"transfer": {"from": "mint", "to": "wallet", "amount": {"$reply": "/1/amount"}}});
    let steps = [charge_with(filler.into()), charge_with(json!([padding, {"$reply": "/0"}])), credit];
    let flow = town.run("transactions", &saga(&steps));
    assert_eq!((ending(&flow), town.books("wallet")), (("committed", ""), [1, 0]));
    let reply = &flow["steps"][0]["reply"];
    assert_eq!(reply["amount"], 1);
    let sent = |index: usize| serde_json::from_slice::<Value>(&town.cards.calls()[index].body).unwrap();
    assert_eq!((sent(0), sent(1)["note"].take()), (steps[0]["body"].clone(), json!([padding, reply])));
    // The second body, as filled in, and the two replies.
    assert_eq!(town.count("flow_texts"), 3);

    town.cards.served.misbehave(Misbehaviour::next(1, Fault::Refuse));
    assert_eq!(ending(&town.run("transactions", &saga(&[charge_with(padding.clone().into())]))).0, "rolled_back");
    assert_eq!((&*town.cards.calls()[3].op, &sent(3)["note"]), ("compensate", &json!(padding)));
}
