//! Two requests of one owner that wait for a lock at once.

use serde_json::{Value, json};
use simulator::stage::Stage;

use crate::{each, scene};

const ACQUIRE: &str = "/v1/locks/l/acquire";

/// The lock comes free after the first wait has ended, and before the second has. Gives both replies, and the holders.
async fn wait_twice(stage: &Stage, keys: [&str; 2]) -> (Value, Value, Value) {
    stage.post(ACQUIRE, json!({"owner": "other", "ttl_ms": 3_000})).await;
    let ask = async |key, after_ms| {
        stage.sleep(after_ms).await;
        stage.post_with_key(key, ACQUIRE, json!({"owner": "me", "ttl_ms": 20_000, "wait_ms": 2_000})).await
    };
    let (first, second) = futures::future::join(ask(keys[0], 0), ask(keys[1], 1_700)).await;
    stage.sleep(2_000).await;
    (first, second, each(&stage.get("/v1/locks/l").await["holders"], "owner"))
}

#[test]
fn a_retry_that_is_told_of_the_first_refusal_is_not_granted_the_lock() {
    scene("keep", async |stage| {
        let (first, retry, holders) = wait_twice(stage, ["same", "same"]).await;
        assert_eq!((&first["code"], &retry, holders), (&json!("lock_held"), &first, json!([])));
    });
}

#[test]
fn a_request_with_another_key_waits_on_after_the_first_is_refused() {
    scene("keep", async |stage| {
        let (first, second, holders) = wait_twice(stage, ["one", "two"]).await;
        assert_eq!(json!([first["code"], second["owner"], holders]), json!(["lock_held", "me", ["me"]]));
    });
}
