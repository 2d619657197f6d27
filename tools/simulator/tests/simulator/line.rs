//! Many instances that want the database, or the same share, at once.

use futures::future::{join, join_all};
use once::{Fault, Stop, Tx, limits::WAITING_INSTANCES, web::Share};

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
fn a_share_counts_for_as_long_as_it_is_held_and_one_that_was_abandoned_for_a_minute() {
    rig(async |rig| {
        let has_room = || Share::new(&rig.node, "bytes", 10).hold(1).is_ok();
        let mut held = Share::new(&rig.node, "bytes", 10);
        for second in 0..20 {
            held.hold(11).unwrap();
            rig.sleep(1_000).await;
            assert!(!has_room(), "{second}");
        }
        drop(held);
        assert!(has_room());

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
