//! A task that never succeeds. No seed's faults last that long.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use simulator::stage::{DAY_MS, Stage};

use crate::scene;

const DEAD_LETTERS: &str = "/v1/admin/dead-letters";
const RECEIPT_ATTEMPTS: i64 = 140;

/// Also returns how often it had to skip a back-off.
async fn dead_letter(stage: &Stage) -> (Value, i64) {
    for skips in 0..2 * RECEIPT_ATTEMPTS {
        stage.sleep(6_000).await;
        if let Some(letter) = stage.get(DEAD_LETTERS).await["data"].get(0) {
            return (letter.clone(), skips);
        }
        stage.skip(DAY_MS / 100);
    }
    panic!("the task is never given up");
}

#[test]
fn a_failing_task_backs_off_becomes_a_dead_letter_and_gets_fresh_attempts_on_a_retry() {
    scene("keep", async |stage| {
        let apple_is_busy = BASE64_STANDARD.encode(json!({"status": 21005}).to_string());
        stage.post("/v1/receipts", json!({"customer_id": "ann", "receipt": apple_is_busy})).await;
        for _ in 0..2 {
            let (letter, skips) = dead_letter(stage).await;
            assert_eq!(letter["attempts"], RECEIPT_ATTEMPTS);
            assert!(letter["last_error"].as_str().is_some_and(|cause| cause.contains("21005")), "{letter}");
            assert!(skips > RECEIPT_ATTEMPTS / 4, "it used up its attempts with only {skips} back-offs");
            assert_eq!(stage.post(&format!("{DEAD_LETTERS}/retry"), json!({})).await["retried"], 1);
        }
    });
}
