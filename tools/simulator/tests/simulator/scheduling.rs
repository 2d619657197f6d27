//! When a task runs, and what becomes of one that fails.

use once::{
    Fault, Tx,
    outbox::{self, start_draining},
};
use serde_json::{Value, json};

use crate::{
    each,
    errand::{ERRANDS, Errand, NARROW, calls, errand, errand_to, schedule},
    rig::{Rig, rig},
};

const DEAD_LETTERS: &str = "/v1/admin/dead-letters";

fn drainer(script: impl AsyncFnOnce(&Rig)) {
    rig(async |rig| {
        start_draining(&rig.node, ERRANDS);
        rig.sleep(1).await;
        script(rig).await;
    });
}

fn failing(destination: &str, name: &str) -> Errand {
    Errand { takes_ms: 0, fails: true, ..errand_to(destination, name) }
}

fn attempts(rig: &Rig) -> Value {
    each(&json!(rig.logged("errand")), "attempt")
}

#[test]
fn a_task_that_is_scheduled_several_times_runs_once_at_the_earliest() {
    drainer(async |rig| {
        for in_ms in [5_000, 3_000, 4_000] {
            schedule(rig, in_ms, [errand("a")]).await;
        }
        assert!(rig.read(|tx| tx.is_scheduled(&errand("a"))).await);
        rig.sleep(3_500).await;
        // It is in flight.
        schedule(rig, 0, [errand("a")]).await;
        rig.sleep(9_000).await;
        assert_eq!(calls(rig), "a@3");
        assert!(!rig.read(|tx| tx.is_scheduled(&errand("a"))).await);
    });
}

#[test]
fn scheduling_again_during_a_call_gives_one_more_run_at_the_earliest_time_asked_for() {
    drainer(async |rig| {
        for in_ms in [0, 5_000, 3_000, 4_000] {
            rig.commit(move |tx| tx.schedule_again(&errand("a"), tx.now().plus_ms(in_ms))).await;
        }
        rig.sleep(20_000).await;
        assert_eq!(calls(rig), "a@0 a@3");
        assert_eq!(attempts(rig), json!([1, 1]));
    });
}

#[test]
fn scheduling_again_at_once_waits_for_the_call_in_flight() {
    drainer(async |rig| {
        for _ in 0..3 {
            rig.commit(|tx| tx.schedule_again(&errand("a"), tx.now())).await;
        }
        rig.sleep(9_000).await;
        assert_eq!(calls(rig), "a@0 a@1");
    });
}

#[test]
fn a_task_backs_off_until_its_last_attempt_and_scheduling_gives_a_dead_letter_fresh_ones() {
    drainer(async |rig| {
        schedule(rig, 0, [failing("x", "a")]).await;
        rig.sleep(9_000).await;
        assert_eq!(calls(rig), "a@0 a@1 a@3");
        assert_eq!((rig.logged("task_failed").len(), rig.logged("dead_letter").len()), (2, 1));
        schedule(rig, 0, [failing("x", "a")]).await;
        rig.sleep(9_000).await;
        assert_eq!(attempts(rig), json!([1, 2, 3, 1, 2, 3]));
    });
}

#[test]
fn retrying_now_cuts_short_the_back_off_of_one_destination_or_of_all_and_keeps_the_count() {
    drainer(async |rig| {
        rig.set("retry_base_ms", "3600000");
        schedule(rig, 0, [failing("x", "a"), failing("x", "b"), failing("xy", "c")]).await;
        for (destination, count) in [(Some("x"), 2), (None, 3)] {
            rig.sleep(1_000).await;
            assert_eq!(rig.commit(move |tx| tx.retry_now::<Errand>(destination)).await, count);
        }
        rig.sleep(1_000).await;
        assert_eq!(calls(rig), "a@0 b@0 c@0 a@1 b@1 a@2 b@2 c@2");
        assert_eq!(each(&rig.get(DEAD_LETTERS).await["data"], "id"), json!(["errand:a", "errand:b"]));
    });
}

#[test]
fn dead_letters_are_revived_by_id_or_by_the_start_of_their_names_and_a_live_task_is_left_alone() {
    drainer(async |rig| {
        schedule(rig, 0, ["a1", "a2", "b1", "c1"].map(|name| failing(name, name))).await;
        schedule(rig, 60_000, [errand("live")]).await;
        rig.sleep(9_000).await;
        assert_eq!(rig.commit(|tx| tx.revive::<Errand>("a", 10)).await, 2);
        let retry = async |name| rig.ask(&format!("POST {DEAD_LETTERS}/errand:{name}/retry"), json!({})).await;
        assert_eq!([&retry("b1").await["retried"], &retry("live").await["retried"]], [1, 0]);
        assert_eq!(retry("none").await["code"], "not_found");
        assert_eq!(each(&rig.get(DEAD_LETTERS).await["data"], "id"), json!(["errand:c1"]));
    });
}

#[test]
fn a_task_of_an_unknown_kind_or_with_an_unreadable_payload_is_parked_at_once() {
    rig(async |rig| {
        schedule(rig, 0, ["alien", "garbled", "sound"].map(errand)).await;
        rig.execute("UPDATE tasks SET kind = 'alien' WHERE id = 'errand:alien'");
        rig.execute("UPDATE tasks SET payload = '?' WHERE id = 'errand:garbled'");
        start_draining(&rig.node, ERRANDS);
        rig.sleep(500).await;
        assert_eq!(calls(rig), "sound@0");
        assert_eq!(each(&rig.get(DEAD_LETTERS).await["data"], "attempts"), json!([1, 1]));
    });
}

#[test]
fn a_backlog_is_what_is_due_and_not_leased_and_the_depth_counts_all_but_timers() {
    drainer(async |rig| {
        schedule(rig, 0, ["a", "b", "c"].map(|name| errand_to(NARROW, name))).await;
        let due = rig.node.now();
        schedule(rig, 60_000, [errand_to(NARROW, "later")]).await;
        for (count, is_reached) in [(1, true), (2, true), (3, false)] {
            assert_eq!(rig.read(|tx| tx.has_backlog::<Errand>(NARROW, count)).await, is_reached, "{count}");
        }
        let depths = rig.at(due.plus_ms(70), rig.read(outbox::depths)).await;
        assert_eq!(json!(depths), json!([{"lane": "errand/narrow", "depth": 3, "overdue_ms": 70, "dead_letters": 0}]));
    });
}

#[test]
fn breaking_leases_drops_the_result_of_a_call_in_flight_and_makes_it_due_again() {
    rig(async |rig| {
        rig.node.run_tasks(ERRANDS);
        schedule(rig, 0, [errand("a")]).await;
        rig.instance().commit(|tx: &mut Tx| Ok(tx.break_leases()?)).await.unwrap();
        rig.sleep(2_000).await;
        start_draining(&rig.node, ERRANDS);
        rig.sleep(9_000).await;
        assert_eq!(calls(rig), "a@0 a@2");
        assert_eq!((rig.read(|tx| Ok(tx.last_sequence())).await, rig.logged("lease_lost").len()), (1, 1));
    });
}

#[test]
fn a_run_that_succeeds_clears_the_attempts_and_the_error_before_the_next() {
    drainer(async |rig| {
        for in_ms in [0, 60_000] {
            rig.commit(move |tx| tx.schedule_again(&errand("a"), tx.now().plus_ms(in_ms))).await;
        }
        rig.execute("UPDATE tasks SET last_error = 'an earlier failure'");
        rig.sleep(2_000).await;
        let clean = "SELECT count(*) FROM tasks WHERE attempts = 0 AND last_error IS NULL";
        assert_eq!(rig.read(|tx| tx.scalar::<i64>(clean, vec![])).await, Some(1));
    });
}

#[test]
fn a_drain_says_how_many_it_started_and_waits_for_them_for_at_most_a_lease() {
    rig(async |rig| {
        let drain = async || json!(outbox::drain(&rig.instance(), ERRANDS).await.unwrap());
        assert_eq!((drain().await, rig.elapsed_ms()), (json!({"started": 0, "finished": true}), 0));
        rig.sleep(10).await;
        let drainer = rig.instance();
        for _ in 0..2 {
            schedule(rig, 0, ["a", "b"].map(errand)).await;
            let began_ms = rig.elapsed_ms();
            assert_eq!(json!(outbox::drain(&drainer, ERRANDS).await.unwrap()), json!({"started": 2, "finished": true}));
            assert_eq!((rig.elapsed_ms() - began_ms) / 1_000, 1);
        }
        schedule(rig, 0, [Errand { takes_ms: 90_000, ..errand("slow") }]).await;
        let began_ms = rig.elapsed_ms();
        assert_eq!(drain().await, json!({"started": 1, "finished": false}));
        assert_eq!((rig.elapsed_ms() - began_ms) / 1_000, 30);
    });
}

#[test]
fn a_drainer_that_fails_says_why() {
    rig(async |rig| {
        rig.intercept(|_| Some(Err(Fault::Storage("the disk is gone".into()))));
        start_draining(&rig.node, ERRANDS);
        rig.sleep(10).await;
        assert!(rig.logged("drain_failed")[0]["cause"].as_str().unwrap().contains("the disk is gone"));
    });
}
