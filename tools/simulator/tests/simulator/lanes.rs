//! How many calls a lane has in flight, and who starts the next. No drainer runs unless a test starts one.

use once::{
    Timestamp,
    outbox::{depths, start_draining},
    params,
};

use crate::{
    books::{books, hold, make},
    errand::{ERRANDS, Errand, NARROW, NARROW_LEASE_MS, calls, errand, errand_to, schedule},
    rig::{Rig, rig},
};

fn worker(script: impl AsyncFnOnce(&Rig)) {
    rig(async |rig| {
        rig.node.run_tasks(ERRANDS);
        script(rig).await;
    });
}

fn wake_ups(rig: &Rig) -> usize {
    rig.host.sent.borrow().len()
}

#[test]
fn a_lane_keeps_to_its_limit_and_the_end_of_each_call_starts_the_oldest_that_waits() {
    worker(async |rig| {
        schedule(rig, 0, [errand("a"), Errand { takes_ms: 2_500, ..errand("b") }, errand("c")]).await;
        for name in ["e", "d"] {
            rig.sleep(10).await;
            schedule(rig, 0, [errand(name)]).await;
        }
        rig.sleep(9_000).await;
        assert_eq!(calls(rig), "a@0 b@0 c@1 e@2 d@2");
        assert_eq!(wake_ups(rig), 0);
    });
}

#[test]
fn calls_that_end_together_make_room_for_as_many() {
    worker(async |rig| {
        schedule(rig, 0, ["a", "b", "c", "d", "e"].map(errand)).await;
        rig.sleep(9_000).await;
        assert_eq!(calls(rig), "a@0 b@0 c@1 d@1 e@2");
        assert_eq!(wake_ups(rig), 0);
    });
}

#[test]
fn each_destination_has_a_lane_and_terms_of_its_own() {
    worker(async |rig| {
        schedule(rig, 0, ["a", "b"].map(|name| errand_to(NARROW, name))).await;
        schedule(rig, 0, ["x", "y", "z"].map(|name| errand_to("other", name))).await;
        rig.sleep(9_000).await;
        assert_eq!(calls(rig), "a@0 x@0 y@0 b@1 z@1");
    });
}

#[test]
fn the_limit_counts_the_calls_of_every_instance() {
    worker(async |rig| {
        schedule(rig, 0, [errand_to(NARROW, "a")]).await;
        start_draining(&rig.instance(), ERRANDS);
        schedule(rig, 0, [errand_to(NARROW, "b")]).await;
        let commits = rig.statements("BEGIN IMMEDIATE");
        start_draining(&rig.instance(), ERRANDS);
        rig.sleep(500).await;
        assert_eq!(rig.statements("BEGIN IMMEDIATE"), commits, "a full lane is no reason to take the lock");
        rig.sleep(9_000).await;
        assert_eq!(calls(rig), "a@0 b@1");
    });
}

#[test]
fn calling_off_a_call_in_flight_frees_its_place_and_drops_its_result() {
    worker(async |rig| {
        schedule(rig, 0, ["a", "b"].map(|name| errand_to(NARROW, name))).await;
        rig.commit(|tx| tx.call_off(&errand("a"))).await;
        rig.sleep(9_000).await;
        assert_eq!(calls(rig), "a@0 b@0");
        assert_eq!(rig.get("/v1/events").await["data"][0]["data"], "b");
        assert_eq!(rig.logged("lease_lost").len(), 1);
    });
}

#[test]
fn calling_off_a_timer_frees_no_place() {
    worker(async |rig| {
        schedule(rig, 60_000, [errand_to(NARROW, "later")]).await;
        schedule(rig, 0, ["a", "b"].map(|name| errand_to(NARROW, name))).await;
        rig.commit(|tx| tx.call_off(&errand("later"))).await;
        rig.sleep(9_000).await;
        assert_eq!(calls(rig), "a@0 b@1");
    });
}

#[test]
fn a_lease_that_is_ended_just_as_it_lapses_frees_one_place_and_not_two() {
    worker(async |rig| {
        schedule(rig, 0, [Errand { takes_ms: 60_000, ..errand_to(NARROW, "stuck") }]).await;
        let end: Timestamp = rig.read(|tx| tx.scalar("SELECT due_at FROM tasks", params![])).await.unwrap();
        rig.sleep(100).await;
        let replace = rig.commit(|tx| {
            tx.call_off(&errand("stuck"))?;
            ["a", "b"].into_iter().try_for_each(|name| tx.schedule(&errand_to(NARROW, name), tx.now()))
        });
        rig.at(end, replace).await;
        rig.sleep(9_000).await;
        let second = NARROW_LEASE_MS / 1_000;
        assert_eq!(calls(rig), format!("stuck@0 a@{second} b@{}", second + 1));
    });
}

#[test]
fn the_drainer_is_woken_if_a_lane_is_left_with_room_and_a_backlog() {
    rig(async |rig| {
        for name in ["a", "b"] {
            schedule(rig, 0, [errand_to(NARROW, name)]).await;
            rig.sleep(10).await;
        }
        assert_eq!(wake_ups(rig), 2);
        rig.node.run_tasks(ERRANDS);
        rig.commit(|tx| tx.schedule_new(&errand_to(NARROW, "a"), tx.now().plus_ms(60_000))).await;
        assert_eq!(wake_ups(rig), 3);
    });
}

#[test]
fn a_timer_wakes_the_drainer_only_if_it_is_near() {
    worker(async |rig| {
        schedule(rig, 10_001, [errand("far")]).await;
        assert_eq!(wake_ups(rig), 0);
        schedule(rig, 10_000, [errand("near")]).await;
        assert_eq!((wake_ups(rig), &*calls(rig)), (1, ""));
        let wake_up = rig.host.sent.take().remove(0);
        assert_eq!(rig.send(wake_up).await.status(), 202);
    });
}

#[test]
fn reviewing_a_lane_starts_what_waits_in_it() {
    rig(async |rig| {
        schedule(rig, 0, [errand_to(NARROW, "a")]).await;
        rig.node.run_tasks(ERRANDS);
        rig.commit(|tx| {
            tx.review_lane::<Errand>(NARROW);
            Ok(())
        })
        .await;
        rig.sleep(10).await;
        assert_eq!(calls(rig), "a@0");
    });
}

#[test]
fn a_kind_of_task_without_destinations_has_one_lane_under_its_own_name() {
    books(async |rig| {
        make(rig, hold("mint", "till", 1)).await;
        assert_eq!(rig.read(depths).await[0].lane, "expire_holds");
    });
}

#[test]
fn calling_off_a_call_and_the_one_behind_it_starts_the_third() {
    worker(async |rig| {
        for name in ["a", "b", "c"] {
            schedule(rig, 0, [errand_to(NARROW, name)]).await;
            rig.sleep(10).await;
        }
        rig.commit(|tx| ["a", "b"].into_iter().try_for_each(|name| tx.call_off(&errand(name)))).await;
        rig.sleep(10).await;
        assert_eq!(calls(rig), "a@0 c@0");
    });
}
