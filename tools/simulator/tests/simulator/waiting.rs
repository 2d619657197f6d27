//! Replies that are held until their resource is final.

use futures::future::{join, join_all};
use once::{
    Timestamp, Tx,
    web::{Access, Reply, Route},
};
use serde_json::json;

use crate::rig::{Rig, START_MS, body, request, rig};

/// Gives the number of events, once there is one.
const ROUTES: &[Route] = &[Route::get(
    "/first-event",
    Access::Open,
    |call| {
        Box::pin(async move { Ok(Reply::json(200, &call.wait_for(|tx| Ok(tx.last_sequence()), |it| *it > 0).await?)) })
    },
    |_| {},
)];

/// Also returns how long it took.
async fn first_event(rig: &Rig, prefer: &str) -> (i64, i64) {
    let began_ms = rig.elapsed_ms();
    let response = rig.serve(&[ROUTES], request("GET /first-event", &[("prefer", prefer)], "")).await;
    (body(&response).as_i64().unwrap(), rig.elapsed_ms() - began_ms)
}

#[test]
fn a_wait_lasts_as_long_as_is_preferred_up_to_a_minute() {
    rig(async |rig| {
        let plain = [("wait=3", 3), ("wait=59", 59), ("wait=61", 60), ("wait=4000000000", 60)];
        let odd = [("respond-async, WAIT = \"2\"; x=y", 2), ("wait", 0), ("wait=-1", 0), ("await=5", 0)];
        for (prefer, seconds) in plain.into_iter().chain(odd) {
            assert_eq!(first_event(rig, prefer).await, (0, seconds * 1_000), "{prefer}");
        }
    });
}

#[test]
fn a_wait_ends_soon_after_the_change_and_reads_less_often_as_it_goes_on() {
    for (change_ms, latest_ms, most_reads) in [(20, 30, 20), (10_000, 10_260, 80)] {
        rig(async |rig| {
            let change = async {
                rig.sleep(change_ms).await;
                rig.commit(|tx| Ok(tx.emit("test.done", &()))).await;
            };
            let ((events, waited_ms), ()) = join(first_event(rig, "wait=60"), change).await;
            assert!(events == 1 && waited_ms <= latest_ms, "{events} after {waited_ms} ms");
            assert!(rig.statements("BEGIN") <= most_reads, "{}", rig.statements("BEGIN"));
        });
    }
}

#[test]
fn a_clock_that_steps_back_does_not_prolong_a_wait() {
    rig(async |rig| {
        let step_back = rig.at(Timestamp::from_ms(START_MS - 3_600_000), async {});
        assert_eq!(join(first_event(rig, "wait=3"), step_back).await.0, (0, 3_000));
    });
}

#[test]
fn waiters_beyond_the_limit_are_answered_at_once_and_each_gives_its_place_back() {
    rig(async |rig| {
        // Other instances hold all but two of the 256 places.
        let waiters = once::commit::counter_name("waiters", rig.node.now(), 60_000);
        rig.host.tokens.0.borrow_mut().insert(waiters.clone(), 254);
        let replies = join_all([(); 4].map(|()| first_event(rig, "wait=1"))).await;
        assert_eq!(replies.iter().map(|(_, ms)| ms / 100).collect::<Vec<_>>(), [10, 10, 0, 0]);
        assert_eq!(rig.host.tokens.0.borrow()[&waiters], 254);
    });
}

#[test]
fn a_signal_ends_the_pause_of_those_who_listen_for_it() {
    rig(async |rig| {
        let signal = async {
            rig.sleep(100).await;
            rig.commit(|tx| {
                tx.signal("topic".into());
                Ok(())
            })
            .await;
        };
        // One who gives up takes no one else's place away.
        let listeners = join(rig.node.listen("topic", 50), rig.node.listen("topic", 1_000));
        assert_eq!(join(listeners, signal).await.0, (None, Some(None)));
    });
}

#[test]
fn an_accepted_resource_is_followed_for_a_caller_who_waits_or_is_replayed_to() {
    const ACCEPT: &[Route] = &[Route::post(
        "/accept",
        Access::App,
        |call| {
            Box::pin(async move {
                let reply = call.commit(|_: &mut Tx| Ok(Reply::json(202, &json!({"id": "made"})))).await?;
                Ok(Reply::json(200, &call.resource_to_follow(&reply)?))
            })
        },
        |_| {},
    )];
    rig(async |rig| {
        for (key, prefer, followed) in [("a", "", None), ("a", "", Some("made")), ("b", "wait=1", Some("made"))] {
            let accept = request("POST /accept", &[("idempotency-key", key), ("prefer", prefer)], "");
            assert_eq!(body(&rig.serve(&[ACCEPT], accept).await), json!(followed));
        }
    });
}
