//! What sharing a transaction saves, counted in statements and commits. These change no reply.

use futures::future::join_all;
use once::{
    Command, Stop, Tx,
    keys::{Key, Keyed},
    web::Reply,
};
use serde_json::json;

use crate::{
    books::{books, make, pay},
    edited,
    rig::{Rig, rig},
};

/// Also returns how many transactions and how many queries it took.
async fn cost<T>(rig: &Rig, work: impl Future<Output = T>) -> (T, [usize; 2]) {
    let spent = || ["BEGIN", "SELECT"].map(|start| rig.statements(start));
    let (before, output, after) = (spent(), work.await, spent());
    (output, [after[0] - before[0], after[1] - before[1]])
}

#[test]
fn requests_that_arrive_together_share_a_transaction_and_its_lookups() {
    books(async |rig| {
        let gifts = || (0..5).map(|n| pay("mint", &format!("customer:{n}:coins"), 1));
        let (made, spent) = cost(rig, join_all(gifts().map(|gift| make(rig, gift)))).await;
        assert_eq!(spent, [1, 1]);

        let items: Vec<_> = gifts().map(|gift| edited(gift.clone(), json!({"idempotency_key": gift["to"]}))).collect();
        assert_eq!(cost(rig, rig.ask("POST /v1/transfers/batch", json!({"transfers": items}))).await.1, [1, 2]);

        // The transfers, and then the names of their accounts.
        let paths: Vec<_> = made.iter().map(|it| format!("/v1/transfers/{}", it["id"].as_str().unwrap())).collect();
        assert_eq!(cost(rig, join_all(paths.iter().map(|path| rig.get(path)))).await, (made, [1, 2]));

        // The head and the events, then the accounts that were opened with the transfers, then the others' names.
        assert_eq!(cost(rig, rig.get("/v1/events")).await.1, [1, 4]);
    });
}

struct Heavy;

impl Command for Heavy {
    type Output = Reply;

    fn weight(&self) -> usize {
        3_000
    }

    fn decide(&self, _: &mut Tx) -> Result<Reply, Stop> {
        Ok(Reply::json(200, &()))
    }
}

#[test]
fn a_heavy_group_is_divided_so_that_other_instances_get_the_lock() {
    books(async |rig| {
        let heavy = |n: i32| rig.node.commit(Keyed(Key::new(n.to_string(), "/", &()).unwrap(), Heavy));
        assert_eq!(cost(rig, join_all((0..5).map(heavy))).await.1[0], 3);
    });
}

#[test]
fn a_chore_takes_the_lock_only_if_it_has_something_to_do() {
    books(async |rig| {
        let chore = |tx: &mut Tx| {
            if tx.last_sequence() < 3 {
                tx.emit("test.done", &());
            }
            Ok(())
        };
        let locks = rig.statements("BEGIN IMMEDIATE");
        for _ in 0..2 {
            rig.node.commit_if_needed(chore).await.unwrap();
            assert_eq!(rig.statements("BEGIN IMMEDIATE"), locks + 1);
        }
    });
}

#[test]
fn an_instance_that_commits_alone_among_many_rivals_is_surplus() {
    rig(async |rig| {
        let (ours, rival) = (rig.instance(), rig.instance());
        let emit = |tx: &mut Tx| Ok(tx.emit("test.done", &()));
        assert!(!ours.has_grouped());
        for (rival_commits, is_surplus) in [(0, false), (3, false), (4, true), (0, false)] {
            for _ in 0..rival_commits {
                rival.commit(emit).await.unwrap();
            }
            ours.commit(emit).await.unwrap();
            assert_eq!((ours.has_grouped(), ours.is_surplus()), (true, is_surplus), "{rival_commits}");
        }
    });
}

#[test]
fn a_drainer_that_watches_a_quiet_journal_never_takes_the_lock() {
    rig(async |rig| {
        rig.ask("PUT /v1/admin/webhooks/quiet", json!({"url": "http://away.invalid"})).await;
        rig.ask("POST /v1/drain", json!({})).await;
        let (locks, looks) = (rig.statements("BEGIN IMMEDIATE"), rig.statements("BEGIN"));
        rig.sleep(2_000).await;
        assert!(rig.statements("BEGIN") > looks + 1, "it has stopped watching");
        assert_eq!(rig.statements("BEGIN IMMEDIATE"), locks);
    });
}
