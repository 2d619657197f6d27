//! Each named limit: the value at it is taken, and the next one gets a refusal that names it.

use std::{iter, thread, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use harness::{Answer, Framing, Wire, at_once, eventually};
use sandbox::{
    Flaw, Receiver,
    participants::{Fault, Misbehaviour},
    purchase,
};
use serde_json::{Value, json};

use crate::{
    services::{Town, charge, ending, fresh_key, on_ledger, saga},
    transfers::pay,
    world::{DAY_MS, World, edited, expect, refused, text},
};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const DAY: usize = DAY_MS as usize;
const STATEMENTS: &str = "/v1/admin/participants/south/statements";
const BODY_LIMITS: [(&str, usize); 6] = [
    ("/v1/transfers", 256 * KIB),
    ("/v1/apple/notifications", 256 * KIB),
    ("/v1/receipts", 4 * MIB),
    ("/v1/transfers/batch", 16 * MIB),
    ("/v1/admin/imports", 32 * MIB),
    (STATEMENTS, 128 * MIB),
];
static SPACES: [u8; 64 * KIB] = [b' '; 64 * KIB];
/// As a piece of an upload, it ends the body.
const END: &[u8] = &[];

/// A limit's name, its value, and how to send a request of a given size.
type Limit<'a> = (&'a str, usize, &'a dyn Fn(usize) -> anyhow::Result<Answer>);

fn check(limits: &[Limit]) {
    for (name, most, send) in limits {
        let (past, at) = (send(most + 1).unwrap(), send(*most).unwrap());
        assert!(at.status < 300, "{name} at {most}: {}", at.text);
        assert_eq!((past.status, text(&past.json["code"])), (400, "malformed_request"), "{name}: {}", past.text);
        assert!(text(&past.json["detail"]).contains(&most.to_string()), "{name}: {}", past.text);
    }
}

/// Of two bytes each, since these limits count characters.
fn letters(count: usize) -> String {
    "é".repeat(count)
}

fn names(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("n{index}")).collect()
}

fn each_name(count: usize, value: Value) -> Value {
    names(count).into_iter().map(|name| (name, value.clone())).collect()
}

fn nested(depth: usize, core: Value) -> Value {
    (0..depth).fold(core, |inner, _| json!([inner]))
}

#[test]
fn the_ledgers_limits_are_exact() {
    let world = World::with_accounts();
    names(201).iter().for_each(|name| world.open(name, "coins"));
    let transfer = |changes| world.try_transfer(&edited(&pay("a", "b", 1), changes));
    let open = |id: &str, asset| world.app.put(&format!("/v1/accounts/{id}"), &json!({"asset": asset}));
    check(&[
        ("id", 128, &|count| open(&"%C3%A9".repeat(count), "coins".into())),
        ("asset", 128, &|count| open("odd", letters(count))),
        ("key", 255, &|count| world.app.key(&"k".repeat(count)).post("/v1/transfers", &pay("a", "b", 1))),
        ("legs", 100, &|count| world.try_transfer(&json!({"legs": vec![pay("a", "b", 1); count]}))),
        ("if_version", 200, &|count| transfer(json!({"if_version": each_name(count, json!(0))}))),
        ("reference", 255, &|count| transfer(json!({"reference": letters(count)}))),
        ("metadata", 8 * KIB, &|bytes| transfer(json!({"metadata": {"m": "x".repeat(bytes - r#"{"m":""}"#.len())}}))),
        ("nesting", 32, &|depth| transfer(json!({"metadata": {"m": nested(depth - 1, json!(0))}}))),
        ("hold", 366 * DAY, &|ms| transfer(json!({"hold": {"expires_in_ms": ms}}))),
        ("page", 1_000, &|count| world.app.get(&format!("/v1/transfers?limit={count}"))),
    ]);
    assert_eq!(world.balance("b"), 105);
    assert_eq!(world.events("transfer.").len(), 8);
    assert_eq!(expect(world.app.get("/v1/events"), 200)["data"].as_array().unwrap().len(), 100);
}

#[test]
fn the_limits_of_flows_and_locks_are_exact() {
    let town = Town::new();
    town.fund("buyer", 1_000);
    town.fund("shop", 0);
    // Paused, so that this test's flows are stored and make no calls.
    let paused = json!({"url": town.depot.served.url(), "paused": true});
    for name in names(21).iter().map(String::as_str).chain(["cards"]) {
        expect(town.admin.put(&format!("/v1/admin/participants/{name}"), &paused), 200);
    }
    let transaction = |changes| town.post_with_new_key("/v1/transactions", &edited(&saga(&[charge(1)]), changes));
    let second_step = |changes| transaction(json!({"steps": [charge(1), edited(&charge(1), changes)]}));
    let order =
        |lines: Vec<Value>| town.post_with_new_key("/v1/orders", &json!({"lines": lines, "payment": charge(1)}));
    let line = |inventory: &str| json!({"sku": "mug", "quantity": 1, "participant": inventory});
    let acquire = |changes| town.app.post("/v1/locks/l/acquire", &edited(&json!({"owner": "o", "ttl_ms": 1}), changes));
    check(&[
        ("steps", 99, &|count| transaction(json!({"steps": vec![on_ledger("buyer", "shop", 1); count]}))),
        ("locks", 32, &|count| transaction(json!({"locks": names(count)}))),
        ("timeout", 30 * DAY, &|ms| transaction(json!({"timeout_ms": ms}))),
        ("path", 1_000, &|bytes| second_step(json!({"action": format!("/{}", "p".repeat(bytes - 1))}))),
        ("nesting", 32, &|depth| second_step(json!({"body": nested(depth, json!({"$reply": "/0/amount"}))}))),
        ("lines", 500, &|count| order(vec![line("n0"); count])),
        ("inventories", 20, &|count| order(names(count).iter().map(|name| line(name)).collect())),
        ("lease", 30 * DAY, &|ms| acquire(json!({"ttl_ms": ms}))),
        ("wait", 60_000, &|ms| acquire(json!({"wait_ms": ms}))),
    ]);
    eventually("the longest saga to commit", || (town.books("shop") == [99, 0]).then_some(())).unwrap();
}

#[test]
fn the_limits_on_what_operators_define_are_exact() {
    let (world, receiver) = (World::bare(&[]), Receiver::start().unwrap());
    let put = |path: &str, body| world.admin.put(&format!("/v1/admin/{path}"), &body);
    let address = json!({"url": receiver.url(), "paused": true});
    let webhook = |changes| put("webhooks/w", edited(&address, changes));
    let grant = |name: &str, reason| {
        let terms = json!({"active": true, "until": "2101-01-01T00:00:00Z", "reason": reason});
        put(&format!("customers/c/entitlements/{name}"), terms)
    };
    (1..100).for_each(|number| drop(expect(grant(&number.to_string(), letters(1)), 200)));
    check(&[
        ("entitlements", 100, &|count| put("products/p", json!({"entitlements": names(count)}))),
        ("assets", 100, &|count| put("products/p", json!({"credits": each_name(count, json!(1))}))),
        ("trial assets", 100, &|count| put("products/p", json!({"trial_credits": each_name(count, json!(1))}))),
        ("reason", 1_000, &|count| grant("100", letters(count))),
        ("overrides", 100, &|number| grant(&number.to_string(), letters(1))),
        ("url", 2_000, &|bytes| webhook(json!({"url": format!("{:/<bytes$}", receiver.url())}))),
        ("headers", 8 * KIB, &|bytes| webhook(json!({"headers": {"h": "v".repeat(bytes - 1)}}))),
        ("timeout", 60_000, &|ms| webhook(json!({"timeout_ms": ms}))),
        ("in flight", 1_000, &|count| webhook(json!({"max_in_flight": count}))),
        ("attempts", 10_000, &|count| webhook(json!({"max_attempts": count}))),
        ("types", 100, &|count| webhook(json!({"types": names(count)}))),
        ("booking delay", 30 * DAY, &|ms| put("participants/p", edited(&address, json!({"booking_delay_ms": ms})))),
    ]);
    names(99).iter().for_each(|name| drop(expect(put(&format!("webhooks/{name}"), address.clone()), 200)));
    refused(put("webhooks/one-more", address.clone()), 422, "too_many_webhooks");
}

#[test]
fn a_customer_takes_in_five_hundred_others() {
    let world = World::bare(&[]);
    let merge = |into: &str, from: &str| world.app.post(&format!("/v1/customers/{into}/merge"), &json!({"from": from}));
    at_once(10, |group| {
        (1..50).for_each(|member| drop(expect(merge(&format!("g{group}"), &format!("g{group}-{member}")), 200)));
        expect(merge("c", &format!("g{group}")), 200);
    });
    refused(merge("c", "one-more"), 422, "too_many_merges");
}

#[test]
fn a_lock_takes_two_thousand_claims() {
    let world = World::bare(&[]);
    let share = |owner: &str| {
        world.app.post("/v1/locks/l/acquire", &json!({"owner": owner, "ttl_ms": DAY_MS, "mode": "shared"}))
    };
    // Each claim rewrites them all, so most are copied into place.
    expect(share("first"), 200);
    let first = world.text("holders FROM locks");
    let holders: Vec<_> =
        names(1_999).iter().map(|name| first.trim_matches(['[', ']']).replace("first", name)).collect();
    world.execute(&format!("UPDATE locks SET holders = '[{}]'", holders[0]));
    // In parts, since one argument of `psql` has a limit too.
    for part in holders[1..].chunks(500) {
        world.execute(&format!("UPDATE locks SET holders = '[{},' || substr(holders, 2)", part.join(",")));
    }
    expect(share("last"), 200);
    assert!(refused(share("one-more"), 503, "lock_crowded").contains("2000"));
    expect(share("last"), 200);
}

#[test]
fn a_report_that_is_not_paged_has_at_most_a_hundred_thousand_rows() {
    let world = World::with_accounts();
    let hundred_entries = json!({"legs": vec![pay("bank", "b", 1); 100]});
    let keyed = |_| edited(&hundred_entries, json!({"idempotency_key": fresh_key()}));
    expect(world.app.post("/v1/transfers/batch", &json!({"transfers": Vec::from_iter((0..1_000).map(keyed))})), 200);
    let report = || world.app.with("accept", "text/csv").get("/v1/accounts/b/entries");
    assert_eq!(report().unwrap().text.lines().count(), 1 + 100_000);
    world.transfer(&pay("bank", "b", 1));
    refused(report(), 413, "report_too_large");
    world.server.check_memory().unwrap();
}

#[test]
fn a_participants_reply_is_kept_up_to_its_limit() {
    let town = Town::new();
    let reply = || town.run("transactions", &saga(&[charge(1)]))["steps"][0]["reply"].take();
    let room = 64 * KIB - reply().to_string().len();
    for (bytes, is_kept) in [(room, true), (room + 1, false)] {
        town.cards.served.misbehave(Misbehaviour::next(1, Fault::HugeReply { bytes }));
        assert_eq!(reply().is_object(), is_kept);
    }
}

#[test]
fn waiters_beyond_the_limit_are_answered_sooner() {
    // They are counted by the minute, so this is over twice the limit in case one ends meanwhile.
    const CALLERS: usize = 520;
    let town = Town::new();
    town.cards.served.misbehave(Misbehaviour::always(Fault::AnswerLate { delay_ms: u64::MAX }));
    let path = format!("/v1/transactions/{}", town.begin("transactions", &saga(&[charge(1)])));
    let app = town.app.with("prefer", "wait=60");
    let statuses = at_once(CALLERS, |_| {
        let answer = app.get(&path).unwrap();
        // The flow can end only once someone has been sent away.
        if answer.json["status"] == "pending" {
            town.cards.served.behave();
        }
        answer.json["status"].as_str().map(String::from)
    });
    for status in ["pending", "committed"] {
        assert!(statuses.contains(&Some(status.into())), "none was told {status}");
    }
}

#[test]
fn a_flood_of_bad_chains_is_cut_short_and_a_known_chain_still_passes() {
    let world = World::new();
    let (honest, transaction) = (world.store.signer(), purchase::subscription("pro"));
    world.notify(&transaction, None);
    // A stranger's certificates under the true root, which only the costly checks can tell from a true chain.
    let stranger = honest.with_flaw(Flaw::OtherRoot);
    let signed = stranger.notification("SUBSCRIBED", None, &transaction, None);
    let (header, rest) = text(&signed["signedPayload"]).split_once('.').unwrap();
    let header = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(header).unwrap()).unwrap();
    let header = BASE64_URL_SAFE_NO_PAD.encode(header.replace(&stranger.root_base64(), &honest.root_base64()));
    let forged = json!({"signedPayload": format!("{header}.{rest}")});
    let flood = || at_once(40, |_| world.app.post("/v1/apple/notifications", &forged).unwrap());
    let limited = eventually("a 429", || flood().into_iter().find(|answer| answer.status != 422)).unwrap();
    refused(Ok(limited), 429, "too_many_new_chains");
    world.notify(&purchase::renewal(&transaction), None);
}

#[test]
fn the_deepest_body_that_fits_is_passed_to_a_participant_with_no_trap() {
    let town = Town::new();
    let deep = format!(r#"{{"account":"alice","amount":1,"m":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let body = saga(&[edited(&charge(1), json!({"body": "DEEP"}))]).to_string().replace(r#""DEEP""#, &deep);
    let flow = expect(town.app.key("k").with("prefer", "wait=60").send("POST", "/v1/transactions", body), 200);
    assert_eq!((ending(&flow), town.events("transaction.").len()), (("committed", ""), 1));
}

fn upload<'a>(
    world: &World,
    path: &str,
    framing: Framing,
    pieces: impl IntoIterator<Item = &'a [u8]> + Send,
) -> anyhow::Result<Answer> {
    Wire::open(world.server.address)?.upload(path, &fresh_key(), framing, pieces)
}

fn spaces<'a>(bytes: usize) -> impl Iterator<Item = &'a [u8]> {
    (0..bytes).step_by(SPACES.len()).map(move |sent| &SPACES[..SPACES.len().min(bytes - sent)])
}

#[test]
fn each_routes_body_limit_is_exact_however_the_body_is_framed() {
    let town = Town::new();
    for (path, most) in BODY_LIMITS {
        // A body that is let in is then found to have nothing in it.
        for framing in [Framing::Length(most), Framing::Chunked] {
            let answer = upload(&town, path, framing, spaces(most).chain([END]));
            refused(answer, 400, "malformed_request");
        }
        let past = [
            upload(&town, path, Framing::Length(most + 1), spaces(most + 1)),
            upload(&town, path, Framing::Chunked, spaces(most + 1).chain([END])),
            upload(&town, path, Framing::Chunked, iter::repeat(&SPACES[..])),
            upload(&town, path, Framing::Length(usize::MAX / 2), iter::repeat(&SPACES[..])),
        ];
        for answer in past {
            assert!(refused(answer, 413, "body_too_large").contains(&most.to_string()), "{path}");
        }
    }
    town.server.check_memory().unwrap();
}

#[test]
fn the_refusal_of_a_body_that_is_left_unread_arrives_whole() {
    let world = World::bare(&[]);
    // Spin loses about one in 5,000 if the request's body is dropped before the reply's is written.
    at_once(8, |_| {
        for _ in 0..2_500 {
            refused(upload(&world, "/v1/transfers", Framing::Length(1 << 30), []), 413, "body_too_large");
        }
    });
}

#[test]
fn a_client_that_sends_all_of_a_large_body_before_it_listens_hears_the_refusal() {
    let world = World::bare(&[]);
    let answer = Wire::open(world.server.address).unwrap().post(STATEMENTS, "k", &" ".repeat(140 * MIB));
    refused(answer, 413, "body_too_large");
}

#[test]
fn a_slow_body_is_waited_for_and_a_stalled_one_is_not() {
    let world = World::with_accounts();
    let (path, most) = BODY_LIMITS[0];
    let body = pay("a", "b", 1).to_string().into_bytes();
    let padded = |bytes| Vec::from_iter(body.chunks(4).chain(spaces(bytes - body.len())).chain([END]));
    let (too_large, too_slow) = ((413, "body_too_large"), (408, "body_too_slow"));
    let cases = [
        (path, Framing::Length(most), padded(most), (201, "")),
        (path, Framing::Chunked, padded(most), (201, "")),
        (path, Framing::Chunked, padded(most + 1), too_large),
        (path, Framing::Length(body.len() + 1), vec![&body[..]], too_slow),
        (path, Framing::Chunked, vec![&body[..]], too_slow),
        (path, Framing::Chunked, vec![], too_slow),
        // A refusal does not wait for ever on the rest of the body.
        (path, Framing::Length(most + 1), vec![&body[..]], too_large),
        (path, Framing::Chunked, spaces(2 * most).collect(), too_large),
        ("/v1/nothing", Framing::Chunked, vec![&body[..]], (404, "not_found")),
    ];
    at_once(cases.len(), |index| {
        let (path, framing, pieces, wanted) = &cases[index];
        let slowly = pieces.iter().copied().inspect(|_| thread::sleep(Duration::from_millis(100)));
        let answer = upload(&world, path, *framing, slowly).unwrap();
        assert_eq!((answer.status, text(&answer.json["code"])), *wanted, "{index}");
    });
    assert_eq!(world.balance("b"), 2);
}

#[test]
fn a_statement_has_at_most_a_million_lines() {
    let town = Town::new();
    let file = |lines| format!("date,account,amount,currency\n{}", "2026-01-05,bob,1.00,EUR\n".repeat(lines));
    let send = |lines| town.admin.key(&fresh_key()).send("POST", STATEMENTS, file(lines));
    assert!(refused(send(1_000_001), 400, "malformed_request").contains("1000000"));
    assert!(send(1_000_000).unwrap().status < 300);
    town.server.check_memory().unwrap();
}
