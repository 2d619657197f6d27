//! Several requests of one owner that wait for a lock at once.

use futures::future::{join, join_all};
use serde_json::{Value, json};
use simulator::stage::Stage;

use crate::{each, rig::rig, scene};

const ACQUIRE: &str = "/v1/locks/l/acquire";

/// Each request is a key and when it is sent. The lock comes free after the first wait has ended, and before the others
/// have. Gives the replies, and the holders.
async fn wait_together(stage: &Stage, requests: &[(&str, i64)]) -> (Vec<Value>, Value) {
    stage.post(ACQUIRE, json!({"owner": "other", "ttl_ms": 3_000})).await;
    let ask = async |&(key, after_ms)| {
        stage.sleep(after_ms).await;
        stage.post_with_key(key, ACQUIRE, json!({"owner": "me", "ttl_ms": 20_000, "wait_ms": 2_000})).await
    };
    let replies = join_all(requests.iter().map(ask)).await;
    stage.sleep(2_000).await;
    (replies, each(&stage.get("/v1/locks/l").await["holders"], "owner"))
}

#[test]
fn a_retry_that_is_told_of_the_first_refusal_is_not_granted_the_lock() {
    scene("keep", async |stage| {
        let (replies, holders) = wait_together(stage, &[("same", 0), ("same", 1_700)]).await;
        assert_eq!((&replies[0]["code"], &replies[1], holders), (&json!("lock_held"), &replies[0], json!([])));
    });
}

#[test]
fn a_request_with_another_key_waits_on_after_the_first_is_refused_even_if_that_was_retried() {
    for count in [2, 3] {
        scene("keep", async move |stage| {
            let (replies, holders) = wait_together(stage, &[("one", 0), ("two", 1_500), ("one", 1_700)][..count]).await;
            assert_eq!(json!([replies[0]["code"], replies[1]["owner"], holders]), json!(["lock_held", "me", ["me"]]));
        });
    }
}

#[test]
fn a_refused_request_lends_its_lease_to_no_other() {
    for wait_ms in [0, 500] {
        scene("keep", async move |stage| {
            stage.post(ACQUIRE, json!({"owner": "other", "ttl_ms": 3_000})).await;
            let patient = stage.post(ACQUIRE, json!({"owner": "me", "ttl_ms": 1_000, "wait_ms": 5_000}));
            let hasty = async {
                stage.sleep(100).await;
                stage.refusal(ACQUIRE, json!({"owner": "me", "ttl_ms": 900_000, "wait_ms": wait_ms})).await
            };
            assert_eq!(join(patient, hasty).await.0["ttl_ms"], 1_000);
        });
    }
}

#[test]
fn a_request_whose_grant_has_ended_unseen_is_told_so_without_waiting_on() {
    rig(async |rig| {
        let acquire = format!("POST {ACQUIRE}");
        let token = rig.ask(&acquire, json!({"owner": "other", "ttl_ms": 9_000})).await["token"].take();
        let waiting = rig.ask(&acquire, json!({"owner": "me", "ttl_ms": 1_000, "wait_ms": 60_000}));
        let pass_and_release = async {
            rig.sleep(100).await;
            // Tokens are consecutive here, so one commit can hold both releases.
            let tokens = [0, 1].map(|later| json!({"token": token.as_i64().unwrap() + later}));
            join_all(tokens.map(|token| rig.ask("POST /v1/locks/l/release", token))).await
        };
        let (reply, released) = join(waiting, pass_and_release).await;
        assert_eq!([&released[1]["owner"], &reply["code"]], ["me", "lock_held"]);
        assert!(reply["detail"].as_str().unwrap().contains("was granted") && rig.elapsed_ms() < 1_000, "{reply}");
    });
}
