//! A host that has requests queued, and hands one over at each yield.

use futures::future::join_all;
use once::limits::REQUESTS_AT_ONCE;

use crate::{
    books::{books, make, pay},
    rig::Rig,
};

/// Enough to be worth a sync without waiting for more.
const FIRST: usize = 12;

/// Returns how many were served and how many turned away by the time of the first commit.
async fn first_group(rig: &Rig, queued: usize, yields_apart: usize) -> (usize, usize) {
    let began = rig.statements("BEGIN IMMEDIATE");
    let request = async |place: usize| {
        if place >= FIRST {
            rig.sleep(1).await;
            for _ in 0..(place + 1 - FIRST) * yields_apart {
                rig.sleep(0).await;
            }
        }
        if rig.statements("BEGIN IMMEDIATE") > began {
            return None;
        }
        Some(make(rig, pay("mint", "till", 1)).await["code"] != "overloaded")
    };
    rig.sleep(10).await;
    let outcomes = join_all((0..FIRST + queued).map(request)).await;
    [Some(true), Some(false)].map(|kind| outcomes.iter().filter(|it| **it == kind).count()).into()
}

#[test]
fn a_group_takes_in_a_backlog_but_does_not_wait_for_a_trickle() {
    for (yields_apart, served) in [(1, FIRST + 40), (4, FIRST + 40), (12, FIRST)] {
        books(async |rig| assert_eq!(first_group(rig, 40, yields_apart).await, (served, 0), "{yields_apart}"));
    }
}

#[test]
fn under_a_flood_a_full_group_goes_ahead_once_twice_as_many_have_been_turned_away() {
    books(async |rig| {
        let (served, turned_away) = first_group(rig, 3 * REQUESTS_AT_ONCE + 100, 1).await;
        assert_eq!(served, REQUESTS_AT_ONCE);
        assert!((0..2 * FIRST).contains(&turned_away.wrapping_sub(2 * REQUESTS_AT_ONCE)), "{turned_away}");
    });
}
