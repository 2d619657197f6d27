use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
    time::Duration,
};

use harness::{Postgres, at_once, eventually};
use sandbox::{now_ms, participants::XaParticipant};
use serde_json::json;

use crate::caller::{call, payment, secret, signed, status};

/// The server and a database's URL.
fn postgres() -> Option<(Postgres, String)> {
    let Some(postgres) = Postgres::start_with(&["max_prepared_transactions=20"]).unwrap() else {
        // Not `eprintln!`, which a passing test hides.
        std::io::stderr().write_all(b"SKIPPED: a test of prepared transactions, which needs PostgreSQL.\n").unwrap();
        return None;
    };
    let url = postgres.create_database().unwrap();
    Some((postgres, url))
}

fn start(database_url: &str) -> XaParticipant {
    let xa = XaParticipant::start(database_url).unwrap();
    xa.set_secret(&secret("key")).unwrap();
    xa
}

/// Takes 30 from the account, and asks again until the outcome is known.
fn step(xa: &XaParticipant, path: &str, gid: &str, account: &str) -> u16 {
    let request = || signed(call(path, gid, &json!({"account": account, "amount": 30})), "key", now_ms());
    eventually(path, || status(xa.url(), request()).filter(|status| ![425, 500].contains(status))).unwrap()
}

#[test]
fn repeated_and_reordered_calls_take_effect_once_across_restarts() {
    let Some((_postgres, url)) = postgres() else { return };
    start(&url).open_account("ann", 50).unwrap();
    for (path, gid, expected, balance, prepared) in [
        ("commit", "undone", 409, 50, 0),
        ("prepare", "undone", 200, 50, 1),
        ("rollback", "undone", 200, 50, 0),
        ("rollback", "undone", 200, 50, 0),
        ("prepare", "undone", 409, 50, 0),
        ("commit", "undone", 409, 50, 0),
        ("rollback", "overtaken", 200, 50, 0),
        ("prepare", "overtaken", 409, 50, 0),
        ("prepare", "paid", 200, 50, 1),
        ("prepare", "paid", 200, 50, 1),
        ("commit", "paid", 200, 20, 0),
        ("commit", "paid", 200, 20, 0),
        ("prepare", "paid", 200, 20, 0),
        ("rollback", "paid", 409, 20, 0),
        ("prepare", "short", 409, 20, 0),
        ("rollback", "short", 200, 20, 0),
        ("prepare", "it's", 400, 20, 0),
    ] {
        let xa = start(&url);
        let seen = (step(&xa, path, gid, "ann"), xa.balance("ann").unwrap(), xa.prepared().unwrap().len());
        assert_eq!(seen, (expected, balance, prepared), "{path} {gid}");
    }
    let xa = start(&url);
    assert_eq!(status(xa.url(), call("prepare", "unsigned", &payment(1))), Some(401));
    assert_eq!(step(&xa, "prepare", "early", "bo"), 409);
    xa.open_account("bo", 100).unwrap();
    assert_eq!(step(&xa, "prepare", "early", "bo"), 409);
}

#[test]
fn racing_calls_leave_nothing_prepared() {
    let Some((_postgres, url)) = postgres() else { return };
    let xa = start(&url);
    xa.open_account("ann", 100).unwrap();
    for round in 0..5 {
        let gid = format!("race{round}");
        let statuses = at_once(4, |index| step(&xa, ["prepare", "rollback"][index % 2], &gid, "ann"));
        assert_eq!(([statuses[1], statuses[3]], xa.prepared().unwrap()), ([200, 200], vec![]));
    }
    assert_eq!(at_once(4, |_| step(&xa, "prepare", "paid", "ann")), [200; 4]);
    assert_eq!(status(xa.url(), signed(call("prepare", "queued", &payment(1)), "key", now_ms())), Some(425));
    assert_eq!(at_once(4, |_| step(&xa, "commit", "paid", "ann")), [200; 4]);
    assert_eq!(xa.balance("ann").unwrap(), 70);
}

/// Answers so many questions, each with its gid as the decision. Gives the URL, and the heads of the requests.
fn coordinator(questions: usize) -> (String, thread::JoinHandle<Vec<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = move |_| {
        let (mut connection, _) = listener.accept().unwrap();
        let head: Vec<_> =
            BufReader::new(&connection).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let gid = head[0].split(' ').nth(1).unwrap().strip_prefix("/v1/participants/xa/decisions/").unwrap();
        let body = json!({"decision": gid}).to_string();
        write!(connection, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        head
    };
    (url, thread::spawn(move || (0..questions).map(answer).collect()))
}

#[test]
fn overdue_branches_end_only_as_the_coordinator_says() {
    let Some((_postgres, url)) = postgres() else { return };
    let gids = ["garbled", "undecided", "commit", "rollback"];
    for gid in gids {
        let xa = start(&url);
        xa.open_account(gid, 100).unwrap();
        assert_eq!(step(&xa, "prepare", gid, gid), 200);
    }
    let (xa, (onceward, asked)) = (start(&url), coordinator(5));
    assert_eq!(xa.settle_overdue(&onceward, "xa", Duration::from_secs(86_400)).unwrap(), 0);
    assert!(xa.settle_overdue(&onceward, "xa", Duration::ZERO).is_err());
    assert_eq!(xa.prepared().unwrap(), ["garbled", "undecided"]);
    assert_eq!(gids.map(|gid| xa.balance(gid).unwrap()), [100, 100, 70, 100]);
    assert_eq!([step(&xa, "commit", "commit", "commit"), step(&xa, "prepare", "rollback", "rollback")], [200, 409]);

    assert_eq!(step(&xa, "rollback", "garbled", "garbled"), 200);
    assert_eq!([xa.settle_overdue(&onceward, "xa", Duration::ZERO).unwrap(), xa.prepared().unwrap().len()], [0, 1]);
    let bearer = format!("authorization: Bearer {}", secret("key"));
    assert!(asked.join().unwrap().iter().all(|head| head.contains(&bearer)));
}
