//! Several nodes on PostgreSQL. These run with `TEST_DATABASE=postgres`, each on a server of its own.

use std::{
    collections::BTreeSet,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

use harness::{Answer, Client, Cluster, Postgres, Redis, at_once, eventually, free_address};
use sandbox::{Receiver, participants::Bank};
use serde_json::{Value, json};

use crate::{
    database::POSTGRES,
    services::alice_to_bob,
    world::{expect, refused, skipped, text},
};

const CLIENTS: usize = 4;

fn own_postgres() -> Option<Postgres> {
    POSTGRES.as_ref().and_then(|_| Postgres::start().unwrap())
}

fn start<const NODES: usize>(postgres: &Postgres, settings: impl Fn(&str) -> Vec<(String, String)>) -> Cluster {
    let settings = |url: &str| [vec![("retry_base_ms".into(), "20".into())], settings(url)].concat();
    let cluster = Cluster::start(postgres, &[(); NODES].map(|()| free_address()), settings).unwrap();
    expect(cluster.nodes[0].app().put("/v1/accounts/mint", &json!({"asset": "EUR", "allow_negative": true})), 201);
    cluster
}

fn wallet(client: usize) -> String {
    format!("customer:{client}:EUR")
}

/// Sends the same request to two nodes at once, until both have answered.
fn send_twice(apps: &[Client], index: usize, key: &str, route: &str, body: &Value) -> Vec<Answer> {
    at_once(2, |copy| {
        let mut turn = index + copy;
        let ask = || {
            turn += 1;
            apps[turn % apps.len()].key(key).post(route, body).ok().filter(|answer| answer.status != 503)
        };
        eventually("an answer", ask).unwrap()
    })
}

/// Runs clients until `trouble` returns. It is given a way to wait for them to have made some more requests. Each
/// client gets the count of its requests so far, and the counts at the end are returned.
fn under_load(request: impl Fn(usize, usize) + Sync, trouble: impl FnOnce(&dyn Fn())) -> Vec<usize> {
    let (is_done, made) = (AtomicBool::new(false), Mutex::new(0));
    let client = |client| {
        let requests = (0..5_000).take_while(|_| !is_done.load(Relaxed));
        requests.map(|index| request(client, index)).inspect(|()| *made.lock().unwrap() += 1).count()
    };
    thread::scope(|scope| {
        let clients = scope.spawn(|| at_once(CLIENTS, client));
        trouble(&|| {
            let goal = *made.lock().unwrap() + 30;
            eventually("progress", || (*made.lock().unwrap() >= goal).then_some(())).unwrap();
        });
        is_done.store(true, Relaxed);
        clients.join().unwrap()
    })
}

fn balance(app: &Client, account: &str) -> i64 {
    let read = || app.get(&format!("/v1/accounts/{account}")).ok()?.json["balance"].as_i64();
    eventually("the balance", read).unwrap()
}

fn verifies(admin: &Client) -> bool {
    expect(admin.with("prefer", "wait=60").post("/v1/admin/audit/verify", &json!({})), 200)["ok"] == true
}

#[test]
fn three_nodes_take_duplicates_through_kills_freezes_a_database_restart_and_a_flushed_and_restarted_redis() {
    let Some(mut postgres) = own_postgres() else { return };
    let Some(mut redis) = Redis::start().unwrap() else {
        return skipped("the cluster under faults, which needs redis-server");
    };
    let mut cluster = start::<3>(&postgres, |_| vec![redis.setting().unwrap()]);
    let (admin, receiver, north, south) =
        (cluster.nodes[0].admin(), Receiver::start().unwrap(), Bank::new(), Bank::new());
    north.open_account("alice", "EUR", 1_000_000);
    south.open_account("bob", "EUR", 0);
    let banks = [north.serve().unwrap(), south.serve().unwrap()];
    for (path, url) in
        [("participants/north", banks[0].url()), ("participants/south", banks[1].url()), ("webhooks/w", receiver.url())]
    {
        expect(admin.put(&format!("/v1/admin/{path}"), &json!({"url": url, "timeout_ms": 2_000})), 200);
    }
    let (apps, vouchers): (Vec<_>, _) =
        (cluster.nodes.iter().map(|node| node.app().impatient()).collect(), Mutex::new(Vec::new()));
    // In turn: 3 in, 2 out, too much out, and a bank transfer.
    let request = |client: usize, index: usize| {
        let (route, body, status) = match index % 4 {
            0 => ("/v1/transfers", json!({"from": "mint", "to": wallet(client), "amount": 3}), 201),
            1 => ("/v1/transfers", json!({"from": wallet(client), "to": "mint", "amount": 2}), 201),
            2 => ("/v1/transfers", json!({"from": wallet(client), "to": "mint", "amount": index / 4 + 2}), 422),
            _ => ("/v1/bank-transfers", alice_to_bob(1), 202),
        };
        let answers = send_twice(&apps, index, &format!("{client}-{index}"), route, &body);
        if status == 202 {
            assert!(answers[0].json["id"].is_string() && answers[0].json["id"] == answers[1].json["id"], "{answers:?}");
            vouchers.lock().unwrap().push(text(&answers[0].json["id"]).to_owned());
        } else {
            assert!(answers.iter().all(|it| (it.status, &it.text) == (status, &answers[0].text)), "{answers:?}");
        }
    };
    let counts = under_load(request, |progress| {
        progress();
        assert_ne!(redis.ask("DBSIZE").unwrap(), ":0", "the nodes do not use Redis");
        for node in &mut cluster.nodes {
            node.kill().unwrap();
            progress();
            node.restart().unwrap();
            redis.ask("FLUSHALL").unwrap();
        }
        for node in &cluster.nodes[..2] {
            progress();
            node.daemon.as_ref().unwrap().signal("STOP").unwrap();
            progress();
            node.daemon.as_ref().unwrap().signal("CONT").unwrap();
        }
        postgres.restart().unwrap();
        progress();
        redis.restart().unwrap();
        progress();
    });
    let (app, vouchers) = (cluster.nodes[1].app(), vouchers.into_inner().unwrap());
    for (client, count) in counts.into_iter().enumerate() {
        assert_eq!(balance(&app, &wallet(client)), (0..count).map(|index| [3, -2, 0, 0][index % 4]).sum::<i64>());
    }
    for id in &vouchers {
        assert_eq!(
            expect(app.with("prefer", "wait=60").get(&format!("/v1/bank-transfers/{id}")), 200)["status"],
            "committed"
        );
    }
    let (alice, paid) = (north.funds("alice"), vouchers.len() as i64);
    assert_eq!([alice.balance, alice.frozen, south.funds("bob").balance], [1_000_000 - paid, 0, paid]);
    // The first event came before the webhook.
    let events: BTreeSet<_> = app.list("/v1/events?limit=1000").unwrap()[1..].iter().map(Value::to_string).collect();
    let heard = || receiver.deliveries().iter().map(|it| it.event.to_string()).collect::<BTreeSet<_>>();
    eventually("every webhook", || (heard() == events).then_some(())).unwrap();
    assert!(verifies(&cluster.nodes[2].admin()));
}

#[test]
fn a_failover_to_a_synchronous_standby_loses_nothing_acknowledged() {
    let Some(mut primary) = own_postgres() else { return };
    let standby = primary.start_standby().unwrap();
    let (one, both) = (format!(":{}/", primary.port()), format!(":{},127.0.0.1:{}/", primary.port(), standby.port()));
    let either = |url: &str| {
        vec![
            ("database_url".into(), url.replace(&one, &both) + "?target_session_attrs=read-write"),
            ("audit_database_url".into(), String::new()),
        ]
    };
    let cluster = start::<2>(&primary, either);
    let (apps, acknowledged): (Vec<_>, _) =
        (cluster.nodes.iter().map(|node| node.app()).collect(), Mutex::new(Vec::new()));
    let request = |client: usize, index: usize| {
        let body = json!({"from": "mint", "to": wallet(client), "amount": 1});
        let answers = send_twice(&apps, index, &format!("{client}-{index}"), "/v1/transfers", &body);
        assert!(answers.iter().all(|it| (it.status, &it.text) == (201, &answers[0].text)), "{answers:?}");
        acknowledged.lock().unwrap().push(answers[0].json.to_string());
    };
    let counts = under_load(request, |progress| {
        (0..3).for_each(|_| progress());
        primary.crash();
        standby.promote().unwrap();
        progress();
    });
    let stored: BTreeSet<_> = apps[0].list("/v1/transfers?limit=1000").unwrap().iter().map(Value::to_string).collect();
    assert_eq!(stored, acknowledged.into_inner().unwrap().into_iter().collect());
    assert!(counts.iter().enumerate().all(|(client, count)| balance(&apps[1], &wallet(client)) == *count as i64));
    assert!(cluster.nodes.iter().all(|node| verifies(&node.admin())));
}

#[test]
fn nodes_share_the_work_and_go_by_the_databases_clock() {
    let Some(postgres) = own_postgres() else { return };
    let a_year_ahead = "CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz LANGUAGE sql \
        AS $$ SELECT pg_catalog.clock_timestamp() + interval '365 days' $$; ALTER ROLE postgres SET search_path = public, pg_catalog";
    let cluster = start::<3>(&postgres, |url| postgres.query(url, a_year_ahead).map(|_| Vec::new()).unwrap());
    let [one, two, three] = [0, 1, 2].map(|index| cluster.nodes[index].admin());
    let acquire = |node: &Client, owner: &str, wait_ms: i64| {
        node.post("/v1/locks/l/acquire", &json!({"owner": owner, "ttl_ms": 600_000, "wait_ms": wait_ms}))
    };
    let held = expect(acquire(&one, "first", 0), 200);
    let expires_at: jiff::Timestamp = text(&held["expires_at"]).parse().unwrap();
    assert!(expires_at.as_millisecond() > crate::world::days_from_now(364));
    refused(acquire(&two, "second", 0), 409, "lock_held");
    thread::scope(|scope| {
        let waiter = scope.spawn(|| acquire(&two, "second", 60_000));
        eventually("the waiter", || expect(three.get("/v1/locks/l"), 200)["waiters"].get(0).map(drop)).unwrap();
        expect(three.post("/v1/locks/l/renew", &json!({"token": held["token"], "ttl_ms": 100})), 200);
        expect(waiter.join().unwrap(), 200);
    });

    let receiver = Receiver::start().unwrap();
    expect(
        one.put("/v1/admin/participants/p", &json!({"url": receiver.url(), "paused": true, "max_in_flight": 5})),
        200,
    );
    let saga = json!({"kind": "saga", "steps": [{"participant": "p", "action": "/a"}]});
    let ids: Vec<_> = (0..60)
        .map(|index| expect(one.key(&index.to_string()).post("/v1/transactions", &saga), 202)["id"].take())
        .collect();
    postgres.query(&cluster.database_url, "UPDATE head SET created_at = 0").unwrap();
    expect(two.post("/v1/admin/participants/p/resume", &json!({})), 200);
    at_once(3, |index| expect([&one, &two, &three][index].post("/v1/drain", &json!({})), 200));
    for id in ids {
        assert_eq!(
            expect(three.with("prefer", "wait=60").get(&format!("/v1/transactions/{}", text(&id))), 200)["status"],
            "committed"
        );
    }
    assert_eq!(
        (receiver.count(), &*postgres.query(&cluster.database_url, "SELECT count(*) FROM audit_runs").unwrap()),
        (60, "1")
    );
}
