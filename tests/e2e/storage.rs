//! A database that is new, newer, locked, full or cut off.

use std::{
    fs,
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use harness::{Server, at_once, free_address};
use serde_json::{Value, json};

use crate::{
    audit,
    database::{self, POSTGRES},
    transfers::pay,
    world::{World, edited, expect, refused},
};

#[test]
fn instances_that_race_to_a_new_database_migrate_it_once() {
    for _ in 0..3 {
        // A malformed setting stops the start-up check before it reaches the database.
        let server =
            Server::start(free_address(), [database::fresh(), ("retry_base_ms".into(), "nonsense".into())]).unwrap();
        assert!(!server.state_dir().join("sqlite_db.db").exists());
        let admin = server.admin();
        let requests = [("/v1/customers", json!({})), ("/v1/admin/products", json!({"entitlements": []}))];
        at_once(40, |index| {
            expect(admin.put(&format!("{}/{index}", requests[index % 2].0), &requests[index % 2].1), 200)
        });
        assert_eq!(admin.list("/v1/events").unwrap().len(), 20);
    }
}

#[test]
fn a_database_from_a_later_release_is_left_alone() {
    let world = World::new();
    world.execute("UPDATE head SET version = version + 1");
    assert!(refused(world.app.put("/v1/customers/c", &json!({})), 503, "storage_unavailable").contains("newer"));
    assert_eq!(world.count("customers"), 0);
}

#[test]
fn a_locked_database_gives_503_and_leaves_the_key_free() {
    let world = World::with_accounts();
    let send = || world.app.key("k").post("/v1/transfers", &pay("a", "b", 1));
    world.while_locked(|| {
        let answer = send();
        assert_eq!(answer.as_ref().unwrap().header("retry-after"), Some("1"));
        refused(answer, 503, "storage_busy");
        assert_eq!(world.balance("b"), 0);
    });
    let retry = send().unwrap();
    assert_eq!((retry.status, retry.replayed()), (201, false));
}

#[test]
fn one_row_that_the_database_rejects_fails_no_neighbour() {
    let world = World::with_accounts();
    world.execute("CREATE UNIQUE INDEX trap ON transfers (reference) WHERE reference = 'bad'");
    let body = |index| edited(&pay("a", "b", 1), json!({"reference": if index % 4 == 0 { "bad" } else { "good" }}));
    world.transfer(&body(0));
    assert_eq!(at_once(64, |index| world.try_transfer(&body(index)).unwrap().status), [503, 201, 201, 201].repeat(16));
    assert_eq!(world.balance("b"), 49);
}

#[test]
fn sqlite_on_a_full_disk_gives_503_and_loses_nothing_acknowledged() {
    if POSTGRES.is_some() {
        return;
    }
    let mut world = World::with_accounts();
    world.server.file_limit_blocks = Some(16_000);
    world.restart();
    let body = edited(&pay("bank", "b", 1), json!({"metadata": {"filler": "x".repeat(8_000)}}));
    let send = |world: &World, index: usize| world.app.key(&index.to_string()).post("/v1/transfers", &body);
    let mut answers = (0..5_000).map(|index| (index, send(&world, index).unwrap()));
    let (acknowledged, failure) = answers.find(|(_, answer)| answer.status != 201).unwrap();
    refused(Ok(failure), 503, "storage_unavailable");

    world.server.file_limit_blocks = None;
    world.restart();
    assert_eq!(world.balance("b"), acknowledged as i64);
    let retry = send(&world, acknowledged).unwrap();
    assert_eq!((retry.status, retry.replayed()), (201, false));
}

#[test]
fn sqlites_log_stays_bounded() {
    if POSTGRES.is_some() {
        return;
    }
    let world = World::with_accounts();
    // Another connection keeps the log from being folded away when the app's last one closes.
    let database = world.sqlite();
    database.query_row("SELECT 1 FROM head", [], |_| Ok(())).unwrap();
    for round in 0..20 {
        let item = |index| edited(&pay("bank", "b", 1), json!({"idempotency_key": format!("{round}-{index}")}));
        expect(
            world.app.post("/v1/transfers/batch", &json!({"transfers": (0..5_000).map(item).collect::<Vec<_>>()})),
            200,
        );
    }
    let size = |name| fs::metadata(world.server.state_dir().join(name)).unwrap().len();
    assert!(size("sqlite_db.db-wal") < size("sqlite_db.db"));
}

#[derive(Clone, Copy, PartialEq)]
enum AtCommit {
    /// The COMMIT lands, and the connection breaks before its answer.
    LoseTheAnswer,
    /// The connection goes back to the pool inside its transaction, as it does after a trap.
    LeaveItOpen,
}

/// Passes the app's traffic on to PostgreSQL, and interferes once with the COMMIT of a transfer when told to.
fn interfere(world: &mut World, port: u16) -> Arc<Mutex<Option<AtCommit>>> {
    let (listener, plan) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Option<AtCommit>>>::default());
    let url = world.database_url.replace(&format!(":{port}/"), &format!(":{}/", listener.local_addr().unwrap().port()));
    let shared_plan = plan.clone();
    thread::spawn(move || {
        for mut app in listener.incoming().flatten() {
            let (mut server, plan) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), shared_plan.clone());
            let (mut from_server, mut to_app) = (server.try_clone().unwrap(), app.try_clone().unwrap());
            thread::spawn(move || std::io::copy(&mut from_server, &mut to_app));
            thread::spawn(move || {
                let (mut buffer, mut has_written, mut cut_next) = (vec![0; 1 << 20], false, false);
                while let Ok(count @ 1..) = app.read(&mut buffer) {
                    let find = |text: &[u8]| buffer[..count].windows(text.len()).position(|window| window == text);
                    has_written |= find(b"INSERT INTO transfers").is_some();
                    let commit_at = find(b"COMMIT\0").filter(|_| std::mem::take(&mut has_written));
                    // A statement is prepared by one message and run by the next.
                    if cut_next && buffer[0] == b'B' {
                        app.shutdown(Shutdown::Both).unwrap();
                    }
                    match commit_at.and_then(|at| Some((at, plan.lock().unwrap().take()?))) {
                        Some((_, AtCommit::LoseTheAnswer)) => cut_next = true,
                        Some((at, AtCommit::LeaveItOpen)) => buffer[at..at + 6].copy_from_slice(b"SELECT"),
                        None => {}
                    }
                    let _ = server.write_all(&buffer[..count]);
                }
                server.shutdown(Shutdown::Write)
            });
        }
    });
    world.server.settings.insert("database_url".into(), url);
    world.restart();
    plan
}

#[test]
fn a_postgres_commit_whose_outcome_is_unknown_gives_503_and_the_retry_finds_out() {
    let Some(postgres) = &*POSTGRES else { return };
    let mut world = World::with_accounts();
    *interfere(&mut world, postgres.port()).lock().unwrap() = Some(AtCommit::LoseTheAnswer);
    refused(world.app.key("k").post("/v1/transfers", &pay("a", "b", 1)), 503, "storage_unavailable");
    let retry = world.app.key("k").post("/v1/transfers", &pay("a", "b", 1)).unwrap();
    assert_eq!((retry.status, retry.replayed(), world.balance("b")), (201, true, 1));
}

#[test]
fn a_postgres_transaction_left_open_in_the_pool_is_never_committed_by_the_next_borrower() {
    let Some(postgres) = &*POSTGRES else { return };
    let mut world = World::with_accounts();
    *interfere(&mut world, postgres.port()).lock().unwrap() = Some(AtCommit::LeaveItOpen);
    // The app takes this one for committed. It stands for the half that a trapped instance leaves behind.
    world.transfer(&pay("a", "b", 100));
    world.transfer(&pay("a", "b", 1));
    assert_eq!(world.balance("b"), 1);
}

#[test]
fn a_database_url_that_leads_nowhere_is_named_and_its_password_is_not() {
    let url = format!("postgres://user:hush-hush@{}/money", free_address());
    for url in [&url, "hush-hush"] {
        let world = World::bare(&[("database_url", url)]);
        let detail = refused(world.app.get("/healthz"), 503, "storage_unavailable");
        assert!(detail.contains("database_url") && !(detail + &world.server.log()).contains("hush-hush"));
    }
}

#[test]
fn a_database_from_before_flows_and_the_audit_opens_whole() {
    let mut world = audit::books(World::bare(&[]));
    let send = |world: &World| world.app.key("old").post("/v1/transfers", &pay("ann", "ben", 5)).unwrap();
    let (reply, events) = (send(&world).text, world.events("transfer."));
    world.server.kill().unwrap();
    let later_tables = "locks participants flows flow_parties flow_texts bank_moves statements statement_parts \
        bank_bookings bank_coverage bank_differences statement_differences webhooks webhook_queues webhook_waiting \
        webhook_attempts tally activity audit_runs archive_cursors";
    let drops: String = later_tables.split(' ').map(|table| format!("DROP TABLE {table}; ")).collect();
    world.execute(&format!(
        "{drops} DROP INDEX customers_erased; ALTER TABLE tasks DROP COLUMN trace; \
         ALTER TABLE journal DROP COLUMN trace; UPDATE head SET version = 3"
    ));
    for file in ["audit.db", "audit.db-wal", "audit.db-shm"].map(|name| world.server.state_dir().join(name)) {
        file.exists().then(|| fs::remove_file(file).unwrap());
    }
    world.restart();

    let again = send(&world);
    assert_eq!((again.replayed(), again.text), (true, reply));
    let facts = |events: Vec<Value>| events.iter().map(|it| json!([it["id"], it["data"]])).collect::<Vec<_>>();
    assert_eq!(facts(world.events("transfer.")), facts(events));
    audit::pay(&world, "ann", "ben", 1);
    assert_eq!((world.balance("ben"), audit::problems(&world)), (6, vec![]));
}
