//! Commands that share a transaction, and what one of them can do to the others.

use futures::future::{join, join_all, join3};
use once::{
    Fault, Problem, Stop, Tx,
    keys::{Key, Keyed},
    web::Reply,
};
use serde_json::{Value, json};

use crate::{
    each,
    errand::{ERRANDS, calls, errand},
    rig::{Rig, rig},
};

async fn emit(rig: &Rig, name: &'static str) -> Result<i64, Stop> {
    rig.node.commit(move |tx: &mut Tx| Ok(tx.emit("test.done", &name))).await
}

async fn emitted(rig: &Rig) -> Value {
    each(&rig.get("/v1/events").await["data"], "data")
}

fn keyed(name: &'static str) -> Keyed<impl Fn(&mut Tx) -> Result<Reply, Stop>> {
    let key = Key::new(name.into(), "/", &()).unwrap();
    Keyed(key, move |tx: &mut Tx| Ok(Reply::json(201, &tx.emit("test.done", &name))))
}

#[test]
fn a_refused_command_leaves_no_task_signal_count_or_event_and_takes_none_from_its_neighbours() {
    rig(async |rig| {
        rig.node.run_tasks(ERRANDS);
        let names = ["first", "second", "refused", "last"];
        let command = |name: &'static str| {
            rig.node.commit(move |tx: &mut Tx| {
                // The refused one's timer is near enough to wake the drainer.
                tx.schedule(&errand(name), tx.now().plus_ms(if name == "refused" { 1_000 } else { 0 }))?;
                tx.announce(name.into(), "news".into());
                tx.count(format!("commands:{name}"));
                let sequence = tx.emit("test.done", &name);
                if name == "refused" { Err(Problem::malformed("no").into()) } else { Ok(sequence) }
            })
        };
        let listeners = join_all(names.map(|name| rig.node.listen(name, 100)));
        let (heard, outcomes) = join(listeners, join_all(names.map(command))).await;
        assert_eq!(outcomes, [Ok(1), Ok(2), Err(Problem::malformed("no").into()), Ok(3)]);
        assert_eq!(json!(heard), json!(["news", "news", null, "news"]));
        assert_eq!(emitted(rig).await, json!(["first", "second", "last"]));
        let counts = rig.counts().await;
        assert_eq!(counts.counter("commands:").collect::<Vec<_>>(), [("first", 1), ("last", 1), ("second", 1)]);
        rig.sleep(5_000).await;
        assert_eq!((&*calls(rig), rig.host.sent.borrow().len()), ("first@0 second@0 last@1", 0));
    });
}

#[test]
fn when_the_database_rejects_one_commands_rows_the_others_take_effect_once() {
    rig(async |rig| {
        emit(rig, "before").await.unwrap();
        rig.execute(
            "CREATE TRIGGER no BEFORE INSERT ON journal WHEN NEW.data = '\"bad\"' BEGIN SELECT RAISE(ABORT, 'no'); END",
        );
        let (first, bad, last) = join3(emit(rig, "first"), emit(rig, "bad"), emit(rig, "last")).await;
        assert!(matches!(bad, Err(Stop::Fault(Fault::Rejected(_)))), "{bad:?}");
        assert_eq!((first, last), (Ok(2), Ok(3)));
        assert_eq!(emitted(rig).await, json!(["before", "first", "last"]));
    });
}

#[test]
fn a_group_whose_commit_may_have_landed_is_not_run_again() {
    rig(async |rig| {
        emit(rig, "before").await.unwrap();
        let (commits, lost) = (rig.statements("COMMIT"), || Fault::Storage("no answer".into()));
        rig.intercept(move |statement| (statement == "COMMIT").then(|| Err(lost())));
        assert_eq!(join(emit(rig, "a"), emit(rig, "b")).await, (Err(lost().into()), Err(lost().into())));
        assert_eq!(rig.statements("COMMIT"), commits + 1);
    });
}

#[test]
fn writers_and_readers_wait_five_seconds_for_the_lock_and_no_longer() {
    rig(async |rig| {
        emit(rig, "before").await.unwrap();
        let read = async || rig.node.read(|tx| Ok(tx.last_sequence())).await;
        for (locked_ms, outcome) in [(5_100, Err(Fault::Busy.into())), (4_900, Ok(()))] {
            rig.intercept(|statement| statement.starts_with("BEGIN").then_some(Err(Fault::Busy)));
            let unlock = async {
                rig.sleep(locked_ms).await;
                rig.intercept(|_| None);
            };
            let (written, seen, ()) = join3(emit(rig, "after"), read(), unlock).await;
            assert_eq!([written.map(drop), seen.map(drop)], [outcome.clone(), outcome]);
        }
        assert_eq!(emitted(rig).await, json!(["before", "after"]));
        assert_eq!(rig.statements("PRAGMA journal_mode"), 1, "a lock is no reason to connect again");
    });
}

#[test]
fn readers_that_share_a_snapshot_see_none_of_each_others_changes() {
    rig(async |rig| {
        let read = || rig.node.look_up(|_| {}, |tx| Ok(tx.emit("test.done", &())));
        assert_eq!(join(read(), read()).await, (Ok(1), Ok(1)));
        assert_eq!(emitted(rig).await, json!([]));
    });
}

#[test]
fn a_duplicate_on_another_instance_gets_the_first_reply_without_taking_the_lock() {
    rig(async |rig| {
        emit(rig, "before").await.unwrap();
        let (other, locks) = (rig.instance(), rig.statements("BEGIN IMMEDIATE"));
        let (first, second) = join(rig.node.commit(keyed("k")), other.commit(keyed("k"))).await;
        let (first, second) = (first.unwrap(), second.unwrap());
        assert_eq!((first.body, first.replayed), (second.body, !second.replayed));
        assert_eq!(rig.statements("BEGIN IMMEDIATE"), locks + 1);
        assert!(rig.elapsed_ms() < 20);
    });
}

#[test]
fn a_token_whose_holder_died_delays_its_request_briefly_and_no_other_at_all() {
    rig(async |rig| {
        let token = once::commit::counter_name("key:held", rig.node.now(), 10_000);
        rig.host.tokens.0.borrow_mut().insert(token, 1);
        rig.node.commit(keyed("free")).await.unwrap();
        assert!(rig.elapsed_ms() < 10);
        rig.node.commit(keyed("held")).await.unwrap();
        assert!((250..500).contains(&rig.elapsed_ms()), "{}", rig.elapsed_ms());
        assert_eq!(emitted(rig).await, json!(["free", "held"]));
    });
}

#[test]
fn a_key_is_used_once_its_command_has_committed() {
    rig(async |rig| {
        let is_used = async || rig.read(|tx| keyed("k").0.is_used(tx)).await;
        assert!(!is_used().await);
        rig.node.commit(keyed("k")).await.unwrap();
        assert!(is_used().await);
    });
}

#[test]
fn a_chore_is_done_once_a_transaction_unless_its_doer_is_undone() {
    rig(async |rig| {
        let turns = rig.read(|tx| Ok([tx.rehearse(|tx| tx.first_time("a")), tx.first_time("a"), tx.first_time("a")]));
        assert_eq!(turns.await, [true, true, false]);
    });
}

#[test]
fn rows_that_are_too_large_for_one_query_are_read_in_parts() {
    rig(async |rig| {
        for index in 0..40 {
            rig.ask(&format!("POST /v1/locks/{index}/acquire"), json!({"owner": "me", "ttl_ms": 60_000})).await;
        }
        let whole = rig.get("/v1/admin/locks").await;
        assert_eq!(whole["data"].as_array().unwrap().len(), 40);
        // The page's own query, and then the first lookup of its rows.
        let refusals = std::cell::Cell::new(2);
        rig.intercept(move |statement| {
            let reads_rows = statement.contains(" locks ") && !statement.starts_with("SELECT name FROM");
            (reads_rows && refusals.replace(refusals.get() - 1) > 0).then_some(Err(Fault::TooLarge))
        });
        let before = rig.statements("SELECT (SELECT json_group_array(json_array(found.name");
        assert_eq!(rig.get("/v1/admin/locks").await, whole);
        assert_eq!(rig.statements("SELECT (SELECT json_group_array(json_array(found.name") - before, 1 + 3);
    });
}
