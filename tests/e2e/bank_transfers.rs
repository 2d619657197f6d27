//! Bank transfers.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use harness::{at_once, eventually};
use sandbox::participants::{Fault, Funds, Misbehaviour};
use serde_json::{Value, json};

use crate::{
    services::{Town, alice_to_bob, ending},
    world::{edited, expect, refused, text},
};

fn funds(Funds { balance, frozen }: Funds) -> [i64; 2] {
    [balance, frozen]
}

fn stages(town: &Town, flow: &Value) -> Vec<String> {
    let its_own = town.events("bank_transfer.").into_iter().filter(|event| event["data"]["id"] == flow["id"]);
    its_own.map(|event| text(&event["type"]).replace("bank_transfer.", "")).collect()
}

#[test]
fn each_stage_is_an_event_and_a_refusal_unfreezes() {
    let town = Town::new();
    let paid = town.run("bank-transfers", &alice_to_bob(300));
    assert_eq!((ending(&paid), &paid["stage"]), (("committed", ""), &json!("settled")));
    assert_eq!(stages(&town, &paid), ["frozen", "remitted", "settled", "committed"]);
    let remit = json!({"voucher": paid["id"], "account": "bob", "amount": 300, "asset": "EUR"});
    assert_eq!(town.south.calls()[0].json(), remit);
    assert_eq!(town.events("bank_transfer.remitted")[0]["data"]["to"], json!({"bank": "south", "account": "bob"}));

    let unfunded = town.run("bank-transfers", &alice_to_bob(701));
    assert_eq!(
        (stages(&town, &unfunded), town.north.ops(text(&unfunded["id"]))),
        (vec!["rolled_back".into()], vec!["freeze".into()])
    );
    town.south.close_account("bob");
    assert_eq!(stages(&town, &town.run("bank-transfers", &alice_to_bob(100))), ["frozen", "unfrozen", "rolled_back"]);
    assert_eq!((funds(town.north.funds("alice")), funds(town.south.funds("bob"))), ([700, 0], [300, 0]));
}

#[test]
fn either_side_may_be_on_our_ledger() {
    let town = Town::new();
    ["wallet", "other"].iter().for_each(|account| town.fund(account, 0));
    let (wallet, other) = (json!({"account": "wallet"}), json!({"account": "other"}));
    let run = |amount, sides: Value| town.run("bank-transfers", &edited(&alice_to_bob(amount), sides));
    assert_eq!(ending(&run(500, json!({"to": wallet}))), ("committed", ""));
    assert_eq!(ending(&run(200, json!({"from": wallet}))), ("committed", ""));
    assert_eq!(ending(&run(50, json!({"from": wallet, "to": other}))), ("committed", ""));
    assert_eq!(ending(&run(251, json!({"from": wallet}))), ("rolled_back", "insufficient_funds"));
    expect(town.app.post("/v1/accounts/other/freeze", &json!({})), 200);
    assert_eq!(ending(&run(7, json!({"to": other}))), ("rolled_back", "account_frozen"));
    let accounts = ["wallet", "other", "system:bank:north:EUR", "system:bank:south:EUR"];
    assert_eq!(accounts.map(|account| town.books(account)), [[250, 0], [50, 0], [-500, 0], [200, 0]]);
    assert_eq!((funds(town.north.funds("alice")), funds(town.south.funds("bob"))), ([500, 0], [200, 0]));

    let cases = [
        (json!({"to": {"account": "nobody"}}), "unknown_account"),
        (json!({"to": wallet, "asset": "USD"}), "asset_mismatch"),
        (json!({"to": {"bank": "west", "account": "x"}}), "unknown_participant"),
        (json!({"from": {"account": "system:bank:south:EUR"}}), "reserved_account"),
        (json!({"to": {"bank": "north", "account": "alice"}}), "same_account"),
    ];
    for (sides, code) in cases {
        refused(town.app.key(code).post("/v1/bank-transfers", &edited(&alice_to_bob(1), sides)), 422, code);
    }
}

#[test]
fn nothing_frees_the_payer_while_the_remittance_is_unknown() {
    let town = Town::new();
    town.fund("wallet", 100);
    town.south.served.misbehave(Misbehaviour::always(Fault::DropReply));
    let body = edited(&alice_to_bob(100), json!({"from": {"account": "wallet"}, "timeout_ms": 1_500}));
    let id = town.begin("bank-transfers", &body);
    let flow = town.stuck(&id);
    let hold = text(&flow["steps"][0]["transfer_id"]);
    refused(town.app.post(&format!("/v1/transfers/{hold}/rollback"), &json!({})), 409, "owned_by_flow");
    refused(town.app.post(&format!("/v1/bank-transfers/{id}/cancel"), &json!({})), 409, "already_decided");
    eventually("the deadline", || (town.count("tasks WHERE kind = 'expire_flows'") == 0).then_some(())).unwrap();
    assert_eq!((town.books("wallet"), &town.flow(&id)["stage"]), ([100, 100], &json!("frozen")));

    town.south.served.behave();
    assert_eq!(
        (ending(&town.ended(&id)), town.books("wallet"), town.south.funds("bob").balance),
        (("committed", ""), [0, 0], 100)
    );
    refused(town.app.key("back").post(&format!("/v1/transfers/{hold}/reverse"), &json!({})), 422, "reserved_account");
}

#[test]
fn a_cancel_waits_for_the_freeze_to_be_answered() {
    let town = Town::new();
    town.north.served.misbehave(Misbehaviour::next(1, Fault::AnswerLate { delay_ms: u64::MAX }));
    let id = town.begin("bank-transfers", &alice_to_bob(100));
    town.north.await_calls("freeze", 1);
    assert!(expect(town.app.post(&format!("/v1/bank-transfers/{id}/cancel"), &json!({})), 202)["decision"].is_null());
    town.north.served.behave();
    assert_eq!(ending(&town.ended(&id)), ("rolled_back", "cancelled"));
    assert_eq!((town.north.ops(&id), town.south.calls().len()), (vec!["freeze".into(), "unfreeze".into()], 0));
}

#[test]
fn a_thousand_transfers_end_right_through_lost_replies_and_kills() {
    const TRANSFERS: usize = 1_000;
    const CLIENTS: usize = 10;
    let mut town = Town::with(json!({"timeout_ms": 500}));
    for (bank, seed) in [(&town.north, 1), (&town.south, 4)] {
        (0..5).for_each(|account| bank.open_account(&account.to_string(), "EUR", 1_000_000));
        let faults = [Fault::DropReply, Fault::AnswerLate { delay_ms: 800 }, Fault::ActLate { delay_ms: 800 }];
        faults
            .into_iter()
            .zip(seed..)
            .for_each(|(fault, seed)| bank.served.misbehave(Misbehaviour::sometimes(0.13, seed, fault)));
    }
    // A side is a bank and an account. No bank has the account 5, so every sixth transfer is refused.
    let plan = |index: usize| ((index % 2, index % 5), (1 - index % 2, index % 6), index as i64 + 1);
    let (app, sent) = (town.app.clone(), AtomicUsize::new(0));
    let send = |index: usize| {
        let (from, to, amount) = plan(index);
        let side = |(bank, account): (usize, usize)| json!({"bank": (["north", "south"][bank]), "account": account.to_string()});
        let body = json!({"from": side(from), "to": side(to), "amount": amount, "asset": "EUR"});
        let post = || {
            app.key(&format!("t{index}")).post("/v1/bank-transfers", &body).ok().filter(|answer| answer.status != 503)
        };
        let id = text(&eventually("an answer", post).unwrap().json["id"]).to_owned();
        sent.fetch_add(1, Ordering::Relaxed);
        (index, id)
    };
    let ids = thread::scope(|scope| {
        let clients = scope
            .spawn(|| at_once(CLIENTS, |client| (client..TRANSFERS).step_by(CLIENTS).map(send).collect::<Vec<_>>()));
        for kill in 1..=5 {
            eventually("load", || (sent.load(Ordering::Relaxed) >= kill * TRANSFERS / 5).then_some(())).unwrap();
            town.restart();
        }
        clients.join().unwrap()
    });
    let mut model = [[[1_000_000, 0]; 5]; 2];
    for (index, id) in ids.into_iter().flatten() {
        let (from, to, amount) = plan(index);
        assert_eq!(town.ended(&id)["status"], if to.1 == 5 { "rolled_back" } else { "committed" });
        if to.1 < 5 {
            model[from.0][from.1][0] -= amount;
            model[to.0][to.1][0] += amount;
        }
    }
    let books =
        [&town.north, &town.south].map(|bank| std::array::from_fn(|account| funds(bank.funds(&account.to_string()))));
    assert_eq!((books, town.count("flows")), (model, TRANSFERS as i64));
    // With no fault each would take three calls.
    assert!(town.north.calls().len() + town.south.calls().len() > 4 * TRANSFERS);
}
