//! Backup, restore and moving to PostgreSQL, through the `onceward` command.

use std::{
    fs,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use harness::{Postgres, at_once, eventually};
use sandbox::{
    Receiver,
    participants::{Fault, Misbehaviour},
};
use serde_json::{Value, json};

use crate::{
    audit::{books, pay, problems},
    database::POSTGRES,
    services::{Town, alice_to_bob, charge, ending, saga},
    world::{World, expect, refused, skipped, text},
};

fn back_up(world: &World) -> String {
    let file = world.server.state_dir().with_file_name("backup.tar").display().to_string();
    world.server.command(&["backup", &file]).unwrap();
    file
}

fn restore(world: &mut World, file: &str) {
    world.server.kill().unwrap();
    eventually("the restore", || world.server.command(&["restore", file, "--replace"]).ok()).unwrap();
    world.restart();
}

#[test]
fn a_backup_taken_under_load_restores_to_a_ledger_that_verifies_and_whose_keys_replay() {
    let mut world = books(World::bare(&[]));
    let (acknowledged, is_done) = (Mutex::new(Vec::new()), AtomicBool::new(false));
    let send = |world: &World, key: &str| {
        world.app.key(key).post("/v1/transfers", &json!({"from": "mint", "to": "ben", "amount": 1})).unwrap()
    };
    let client = |client| {
        for key in (0..10_000).take_while(|_| !is_done.load(Ordering::Relaxed)).map(|index| format!("{client}-{index}"))
        {
            let answer = send(&world, &key);
            acknowledged.lock().unwrap().push((key, answer.text));
        }
    };
    let (before, file) = thread::scope(|scope| {
        scope.spawn(|| at_once(8, client));
        let before =
            eventually("load", || Some(acknowledged.lock().unwrap().clone()).filter(|all| all.len() >= 200)).unwrap();
        let file = back_up(&world);
        is_done.store(true, Ordering::Relaxed);
        (before, file)
    });
    let failure = |world: &World, file: &str| world.server.command(&["restore", file]).unwrap_err().to_string();
    assert!(failure(&world, &file).contains("stop it first") && world.server.command(&["backup", &file]).is_err());
    world.server.kill().unwrap();
    eventually("the refusal", || failure(&world, &file).contains("--replace").then_some(())).unwrap();
    let mut damaged = fs::read(&file).unwrap();
    damaged[9_000] ^= 1;
    fs::write(format!("{file}.damaged"), damaged).unwrap();
    let refusal = world.server.command(&["restore", &format!("{file}.damaged"), "--replace"]).unwrap_err();
    assert!(refusal.to_string().contains("checksums"), "{refusal}");

    // The disk is lost.
    fs::remove_dir_all(world.server.state_dir()).unwrap();
    world.server.settings.extend([crate::database::fresh()]);
    world.server.command(&["restore", &file]).unwrap();
    world.restart();
    assert_eq!(problems(&world), [""; 0]);
    for (key, reply) in before {
        let again = send(&world, &key);
        assert!(again.replayed() && again.text == reply, "{key}");
    }
}

#[test]
fn no_sequence_event_id_or_token_is_used_twice_however_often_a_backup_is_restored() {
    let mut world = books(World::bare(&[]));
    let receiver = Receiver::start().unwrap();
    expect(world.admin.put("/v1/admin/webhooks/w", &json!({"url": receiver.url(), "types": ["transfer"]})), 200);
    let acquire = |world: &World, lock: &str, owner: &str| {
        expect(world.app.post(&format!("/v1/locks/{lock}/acquire"), &json!({"owner": owner, "ttl_ms": 600_000})), 200)["token"].take()
    };
    let old_token = acquire(&world, "old", "one");
    let (file, mut seen) = (back_up(&world), Vec::new());
    for round in 0..3 {
        let transfer = pay(&world, "mint", "ben", 1);
        let event = eventually("the webhook", || {
            receiver.deliveries().pop().filter(|it| it.event["data"]["id"] == transfer["id"])
        });
        seen.push([event.unwrap().event["sequence"].as_i64(), acquire(&world, "new", "one").as_i64()]);
        if round < 2 {
            restore(&mut world, &file);
        }
    }
    assert!((0..2).all(|which| seen.is_sorted_by(|earlier, later| earlier[which] < later[which])), "{seen:?}");
    refused(world.app.post("/v1/locks/old/renew", &json!({"token": old_token})), 409, "lock_not_held");
    assert_eq!((world.events("backup.restored").len(), problems(&world)), (1, vec![]));
    assert_eq!(expect(world.admin.get("/v1/admin/overview"), 200)["events"]["transfer.committed"], 4);
}

#[test]
fn after_a_restore_decided_flows_go_on_and_undecided_ones_wait_for_an_operator_or_a_statement() {
    let mut town = Town::with(json!({"timeout_ms": 60_000}));
    expect(
        town.admin.put(
            "/v1/admin/participants/south",
            &json!({"url": town.south.served.url(), "statement_path": "/statement"}),
        ),
        200,
    );
    let hold = |op| Misbehaviour::always(Fault::AnswerLate { delay_ms: u64::MAX }).on(op);
    town.north.served.misbehave(hold("settle"));
    let decided = town.begin("bank-transfers", &alice_to_bob(1));
    town.north.await_calls("settle", 1);
    town.north.served.misbehave(hold("freeze"));
    town.cards.served.misbehave(hold("action"));
    let paid = town.begin("bank-transfers", &alice_to_bob(10));
    let [resumed, cancelled] = [(); 2].map(|()| town.begin("transactions", &saga(&[charge(100), charge(100)])));
    let file = back_up(&town);
    [&town.north.served, &town.cards.served].iter().for_each(|service| service.behave());
    assert!([&decided, &paid, &resumed, &cancelled].iter().all(|id| town.ended(id)["status"] == "committed"));
    let later = |town: &Town| {
        expect(town.app.key("later").with("prefer", "wait=60").post("/v1/bank-transfers", &alice_to_bob(100)), 200)["id"].take()
    };
    let (voucher, calls) = (later(&town), town.cards.calls().len());

    restore(&mut town, &file);
    assert_eq!((ending(&town.ended(&decided)), later(&town)), (("committed", ""), voucher));
    let waiting: Vec<Value> = town.admin.list("/v1/admin/flows?status=stuck").unwrap();
    assert!(
        waiting.len() == 3 && waiting.iter().all(|flow| flow["in_doubt"] == true) && town.cards.calls().len() == calls
    );
    refused(town.app.post(&format!("/v1/transactions/{cancelled}/cancel"), &json!({})), 409, "in_doubt");
    refused(town.admin.post(&format!("/v1/admin/flows/{paid}/cancel"), &json!({})), 409, "already_decided");

    town.order("participants/south/statements/fetch", json!({}));
    town.order(&format!("flows/{resumed}/retry"), json!({}));
    town.order(&format!("flows/{cancelled}/cancel"), json!({}));
    assert_eq!(
        [&paid, &resumed, &cancelled].map(|id| text(&town.ended(id)["status"]).to_owned()),
        ["committed", "committed", "rolled_back"]
    );
    assert_eq!(
        [town.north.funds("alice").balance, town.south.funds("bob").balance, town.cards.funds("alice").balance],
        [889, 111, 800]
    );
}

#[test]
fn a_sqlite_deployment_moves_to_postgresql_with_its_keys_and_unfinished_work() {
    if POSTGRES.is_some() {
        return;
    }
    let Some(postgres) = Postgres::start().unwrap() else {
        return skipped("moving to PostgreSQL, which is not installed");
    };
    let mut town = Town::new();
    town.fund("ann", 5);
    town.order("participants/cards/pause", json!({}));
    let (unfinished, events) = (town.begin("transactions", &saga(&[charge(1)])), town.events(""));
    let send = |town: &Town| {
        town.app
            .key("k")
            .post("/v1/transfers", &json!({"from": "mint", "to": "ann", "amount": 2, "reference": "é\"\\"}))
            .unwrap()
    };
    let first = send(&town);
    assert!(problems(&town).is_empty());
    town.server.kill().unwrap();

    let [url, audit_url] = [(); 2].map(|()| postgres.create_database().unwrap());
    let move_up = |town: &Town| {
        town.server.command(&["move-to-postgres", "--database-url", &url, "--audit-database-url", &audit_url])
    };
    town.execute("UPDATE transfers SET reference = reference || char(0)");
    let failure =
        eventually("the failure", || move_up(&town).err().filter(|it| !it.to_string().contains("stop it first")))
            .unwrap();
    assert!(failure.to_string().contains("transfers"), "{failure}");
    town.execute("UPDATE transfers SET reference = 'é\"\\' WHERE reference IS NOT NULL");
    postgres.query(&audit_url, "INSERT INTO blocks VALUES (1000000, 'of a ledger that is in use', 0, '')").unwrap();
    assert!(move_up(&town).unwrap_err().to_string().contains("audit.db lacks"));
    postgres.query(&audit_url, "DELETE FROM blocks WHERE last = 1000000").unwrap();
    assert!(move_up(&town).unwrap().contains("idempotency_keys: 3 rows"));
    assert!(move_up(&town).unwrap_err().to_string().contains("moved already") && town.server.restart().is_err());
    let marker = town.server.state_dir().join("moved-to-postgres");
    fs::remove_file(&marker).unwrap();
    assert!(move_up(&town).unwrap_err().to_string().contains("--replace"));
    fs::write(marker, "").unwrap();
    let stale = town.server.state_dir().join("stale.tar").display().to_string();
    assert!(town.server.command(&["backup", &stale]).unwrap_err().to_string().contains("moved"));

    town.server
        .settings
        .extend([("database_url".into(), url.clone()), ("audit_database_url".into(), audit_url.clone())]);
    town.restart();
    let again = send(&town);
    assert!(again.replayed() && again.text == first.text && town.events("").starts_with(&events));
    town.order("participants/cards/resume", json!({}));
    assert_eq!(
        (ending(&town.ended(&unfinished)), town.books("ann"), problems(&town)),
        (("committed", ""), [7, 0], vec![])
    );
    assert_eq!(postgres.query(&audit_url, "SELECT max(balance) FROM balances").unwrap(), "7");
}
