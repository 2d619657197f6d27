//! Many instances that want the database, or the same share, at once.

use futures::future::{join, join_all};
use once::{
    Fault, Stop, Tx,
    limits::{LOCK_WAIT_MS, WAITING_INSTANCES},
    web::Share,
};

use crate::rig::{Rig, rig};

const WAITING: usize = WAITING_INSTANCES as usize;

/// One command on each of this many new instances, while the lock is another's for two seconds.
async fn burst(rig: &Rig, instances: usize) -> Vec<Result<i64, Stop>> {
    rig.intercept(|statement| (statement == "BEGIN IMMEDIATE").then_some(Err(Fault::Busy)));
    let emit = async |_| rig.instance().commit(|tx: &mut Tx| Ok(tx.emit("test.done", &()))).await;
    let unlock = async {
        rig.sleep(2_000).await;
        rig.intercept(|_| None);
    };
    join(join_all((0..instances).map(emit)), unlock).await.0
}

#[test]
fn a_full_line_is_served_and_tries_the_lock_about_once_a_millisecond() {
    rig(async |rig| {
        rig.commit(|_| Ok(())).await;
        assert!(burst(rig, WAITING).await.iter().all(Result::is_ok));
        let tries = rig.statements("BEGIN IMMEDIATE");
        assert!((2_000..3_000).contains(&tries), "{tries}");
    });
}

#[test]
fn an_instance_that_finds_the_line_full_is_refused_without_connecting_until_it_has_emptied() {
    rig(async |rig| {
        rig.commit(|_| Ok(())).await;
        for round in 1..=2 {
            let outcomes = burst(rig, WAITING + 50).await;
            assert!(outcomes[..WAITING].iter().all(Result::is_ok));
            assert_eq!(outcomes[WAITING..], vec![Err(Fault::Overloaded.into()); 50]);
            assert_eq!(rig.statements("PRAGMA journal_mode"), 1 + round * WAITING);
            rig.sleep(10).await;
        }
    });
}

#[test]
fn a_full_line_of_writers_keeps_no_reader_waiting() {
    rig(async |rig| {
        rig.commit(|_| Ok(())).await;
        let read = async {
            rig.sleep(1_000).await;
            let seen = rig.instance().look_up(|_| {}, |tx| Ok(tx.last_sequence())).await;
            (seen, rig.elapsed_ms() < 1_050)
        };
        assert_eq!(join(burst(rig, WAITING), read).await.1, (Ok(0), true));
    });
}

#[test]
fn a_share_counts_for_as_long_as_it_is_held_and_one_that_was_abandoned_for_a_minute() {
    rig(async |rig| {
        let has_room = || Share::new(&rig.node, "bytes", 10).hold(1).is_ok();
        let mut held = Share::new(&rig.node, "bytes", 10);
        for second in 0..20 {
            held.hold(11).unwrap();
            rig.sleep(1_000).await;
            assert!(!has_room(), "{second}");
        }
        held.hold(10).unwrap();
        assert!(has_room());
        drop(held);

        let mut abandoned = Share::new(&rig.node, "bytes", 10);
        abandoned.hold(11).unwrap();
        rig.sleep(29_000).await;
        assert!(!has_room(), "a new counter has begun, and the old one still counts");
        rig.sleep(31_000).await;
        assert!(has_room());
        abandoned.hold(11).unwrap();
        assert!(!has_room());
    });
}

#[test]
fn instances_that_a_stall_has_brought_into_step_spread_their_tries_again() {
    rig(async |rig| {
        let mut instances = Vec::new();
        for _ in 0..100 {
            instances.push(rig.instance());
            instances.last().unwrap().commit(|_: &mut Tx| Ok(())).await.unwrap();
        }
        // With the line full already, they all count the same rivals, and begin to wait in the same millisecond.
        rig.node.count_in_window("line:writers", WAITING_INSTANCES, LOCK_WAIT_MS);
        rig.intercept(|statement| (statement == "BEGIN IMMEDIATE").then_some(Err(Fault::Busy)));
        let watch = async {
            rig.sleep(100).await;
            for _ in 0..40 {
                let before = rig.statements("BEGIN IMMEDIATE");
                rig.sleep(50).await;
                let tries = rig.statements("BEGIN IMMEDIATE") - before;
                assert!((1..50).contains(&tries), "{tries}");
            }
            rig.intercept(|_| None);
        };
        let commits = join_all(instances.iter().map(|instance| instance.commit(|_: &mut Tx| Ok(()))));
        assert!(join(commits, watch).await.0.iter().all(Result::is_ok));
    });
}
