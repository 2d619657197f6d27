//! What operators do about participants and flows.

use harness::eventually;
use sandbox::participants::{Fault, Misbehaviour};
use serde_json::{Value, json};

use crate::{
    services::{Town, alice_to_bob, charge, ending, saga},
    world::{edited, expect, refused, text},
};

fn listed(town: &Town, query: &str) -> Vec<String> {
    let flows = town.admin.list(&format!("/v1/admin/flows?limit=1&{query}")).unwrap();
    flows.iter().map(|flow| text(&flow["id"]).to_owned()).collect()
}

#[test]
fn a_compensation_that_keeps_getting_401_is_stuck_alerted_and_retried_after_the_fix() {
    let town = Town::new();
    let paid = text(&town.run("bank-transfers", &alice_to_bob(1))["id"]).to_owned();
    town.cards.served.misbehave(Misbehaviour::always(Fault::Status(401)).on("compensate"));
    let id = town.begin("transactions", &saga(&[charge(100), charge(5_000)]));
    let flow = town.stuck(&id);
    assert_eq!((ending(&flow), &flow["steps"][1]["asking"]), (("pending", "refused"), &json!("compensate")));
    assert_eq!(town.event_types("transaction."), ["transaction.stuck"]);
    for query in ["status=stuck", "status=pending&participant=cards", "participant=cards", "kind=saga"] {
        assert_eq!(listed(&town, query), [&*id], "{query}");
    }
    assert_eq!([listed(&town, "status=committed"), listed(&town, "participant=south")], [[&*paid], [&*paid]]);
    assert_eq!([listed(&town, "older_than_ms=0").len(), listed(&town, "older_than_ms=3600000").len()], [2, 0]);

    town.order("participants/cards/pause", json!({}));
    harness::eventually("quiet", || (town.count("tasks WHERE fence IS NOT NULL") == 0).then_some(())).unwrap();
    town.cards.served.behave();
    town.execute(
        "UPDATE participants SET destination = replace(destination, '\"paused\":true', '\"paused\":false');
        UPDATE tasks SET due_at = due_at + 3600000",
    );
    assert_eq!(town.order("flows/retry", json!({"participant": "north"})), json!({"retried": 0}));
    assert_eq!(town.order("flows/retry", json!({})), json!({"retried": 1}));
    assert_eq!((ending(&town.ended(&id)), town.cards.funds("alice").balance), (("rolled_back", "refused"), 1_000));
}

#[test]
fn a_paused_participant_is_not_called_and_a_step_that_never_left_is_not_compensated() {
    let town = Town::new();
    town.order("participants/cards/pause", json!({}));
    let [cancelled, resumed] = [(); 2].map(|()| town.begin("transactions", &saga(&[charge(10)])));
    assert_eq!(ending(&town.order(&format!("flows/{cancelled}/cancel"), json!({}))), ("rolled_back", "cancelled"));
    expect(town.admin.post("/v1/drain", &json!({})), 200);
    assert!(town.cards.calls().is_empty());
    town.order("participants/cards/resume", json!({}));
    assert_eq!((ending(&town.ended(&resumed)), town.cards.calls().len()), (("committed", ""), 1));
}

#[test]
fn a_step_is_settled_by_hand_with_a_recorded_reason() {
    let town = Town::new();
    town.south.served.misbehave(Misbehaviour::always(Fault::DropReply));
    let id = town.begin("bank-transfers", &alice_to_bob(100));
    town.south.await_calls("remit", 1);
    let settlement =
        json!({"branch_id": "02", "op": "remit", "outcome": "done", "reason": "The bank confirmed it by phone"});
    let settle = |changes| {
        town.admin
            .with("prefer", "wait=60")
            .post(&format!("/v1/admin/flows/{id}/settle"), &edited(&settlement, changes))
    };
    refused(settle(json!({"reason": " "})), 400, "malformed_request");
    refused(settle(json!({"branch_id": "01", "op": "freeze"})), 409, "not_asking");
    let flow = expect(settle(json!({})), 200);
    let last = flow["steps"][1]["history"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (ending(&flow), text(&last["detail"])),
        (("committed", ""), "Settled by hand: The bank confirmed it by phone")
    );
    refused(settle(json!({"outcome": "refused"})), 409, "not_asking");
    assert_eq!([town.north.funds("alice").balance, town.south.funds("bob").balance], [900, 100]);
}

#[test]
fn a_participant_keeps_its_secret_across_changes_and_no_read_shows_one() {
    let town = Town::new();
    let sound = json!({"url": format!("{}/", town.cards.served.url()), "headers": {"x-api-key": "header-secret"}});
    let put = |changes| town.admin.put("/v1/admin/participants/cards", &edited(&sound, changes));
    assert_eq!(expect(put(json!({})), 200)["secret"], town.cards.secret);
    let rotated = town.order("participants/cards/rotate-secret", json!({}));
    for secret in [&town.cards.secret, text(&rotated["secret"])] {
        town.cards.set_secret(secret).unwrap();
        assert_eq!(town.run("transactions", &saga(&[charge(1)]))["status"], "committed");
    }
    assert_eq!(town.cards.calls()[0].header("x-api-key"), Some("header-secret"));
    let reads = ["participants", "participants/cards", "flows"]
        .map(|path| town.admin.get(&format!("/v1/admin/{path}")).unwrap().text);
    let shown = reads.concat() + &town.server.log();
    assert!(shown.contains("x-api-key") && !shown.contains("header-secret") && !shown.contains("whsec_"));

    let urls = [
        "",
        "/x",
        "ftp://a",
        "http://u:p@a",
        "http://a?q",
        "http://a#f",
        "http://a:99999",
        "http://drainer.spin.internal",
    ];
    let others = [
        json!({"timeout_ms": 0}),
        json!({"max_in_flight": 1_001}),
        json!({"headers": {"Host": "a"}}),
        json!({"headers": {"a": "\n"}}),
    ];
    for changes in urls.map(|url| json!({"url": url})).into_iter().chain(others) {
        refused(put(changes), 400, "malformed_request");
    }
}

#[test]
fn a_flow_that_is_cancelled_in_doubt_compensates_with_the_replies_that_the_backup_has() {
    let mut town = Town::new();
    town.order("participants/cards/pause", json!({}));
    let like = |pointer| edited(&charge(0), json!({"body": {"account": "alice", "amount": {"$reply": pointer}}}));
    let id = town.begin("transactions", &saga(&[charge(1), charge(2), like("/0/amount"), like("/1/amount")]));
    let answer =
        json!({"branch_id": "01", "op": "action", "outcome": "done", "reason": "Seen", "reply": {"amount": 1}});
    town.order(&format!("flows/{id}/settle"), answer);
    let file = town.server.state_dir().with_file_name("backup.tar").display().to_string();
    town.server.command(&["backup", &file]).unwrap();
    town.server.kill().unwrap();
    eventually("the restore", || town.server.command(&["restore", &file, "--replace"]).ok()).unwrap();
    town.restart();

    town.order(&format!("flows/{id}/cancel"), json!({}));
    town.order("participants/cards/resume", json!({}));
    assert_eq!(ending(&town.ended(&id)), ("rolled_back", "cancelled"));
    let amount = |branch: &str| {
        let call = town.cards.calls().into_iter().find(|call| call.branch_id == branch).unwrap();
        serde_json::from_slice::<Value>(&call.body).unwrap()["amount"].take()
    };
    assert_eq!(["03", "04"].map(amount), [json!(1), json!({"$reply": "/1/amount"})]);
}
