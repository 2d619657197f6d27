//! Large flows. Their participant is paused, so an operator answers for it.

use serde_json::{Value, json};
use simulator::stage::Stage;

use crate::{each, rig::rig, scene};

/// Steps that take 215 KB in their flow's own row.
fn long_steps() -> Vec<Value> {
    let path = format!("/{}", "x".repeat(999));
    vec![json!({"participant": "cards", "action": path, "compensate": path}); 99]
}

/// Returns its id.
async fn saga(stage: &Stage, steps: &[Value]) -> String {
    stage.put("/v1/admin/participants/cards", json!({"url": "http://cards.invalid", "paused": true})).await;
    stage.post("/v1/transactions", json!({"kind": "saga", "steps": steps})).await["id"].as_str().unwrap().into()
}

#[test]
fn a_page_of_large_flows_ends_early_and_the_next_has_the_rest() {
    scene("keep", async |stage| {
        let mut ids = Vec::new();
        for _ in 0..42 {
            ids.insert(0, saga(stage, &long_steps()).await);
        }
        let first = stage.get("/v1/admin/flows?limit=1000").await;
        assert_eq!(each(&first["data"], "id"), json!(ids[..38]));
        let rest = stage.get(&format!("/v1/admin/flows?limit=4&after={}", first["next"].as_str().unwrap())).await;
        assert_eq!((each(&rest["data"], "id"), &rest["next"]), (json!(ids[38..]), &Value::Null));
    });
}

#[test]
fn large_flows_that_expire_together_are_ended_a_few_a_commit() {
    rig(async |rig| {
        rig.ask("PUT /v1/admin/participants/cards", json!({"url": "http://cards.invalid", "paused": true})).await;
        for _ in 0..42 {
            rig.ask("POST /v1/transactions", json!({"kind": "saga", "steps": long_steps(), "timeout_ms": 1_000})).await;
        }
        rig.sleep(2_000).await;
        rig.ask("POST /v1/drain", json!({})).await;
        // Thirty-nine, then three, and then none is left.
        assert_eq!(rig.statements("SELECT number, CAST(octet_length(course)"), 3);
        assert_eq!(rig.get("/v1/admin/flows?status=pending").await["data"], json!([]));
    });
}

#[test]
fn a_step_to_which_replies_would_add_over_a_mebibyte_rolls_its_flow_back() {
    scene("keep", async |stage| {
        for (copies, code) in [(32, Value::Null), (33, json!("body_too_large"))] {
            let step = |body| json!({"participant": "cards", "action": "/a", "compensate": "/b", "body": body});
            let id = saga(stage, &[step(json!({})), step(json!(vec![json!({"$reply": "/0"}); copies]))]).await;
            // 32 KiB with its quotes.
            let reply = "x".repeat((32 << 10) - 2);
            let answer =
                json!({"branch_id": "01", "op": "action", "outcome": "done", "reason": "Seen", "reply": reply});
            let flow = stage.post(&format!("/v1/admin/flows/{id}/settle"), answer).await;
            let asking = if code.is_null() { json!([null, "action"]) } else { json!(["compensate", null]) };
            assert_eq!((&flow["reason"]["code"], each(&flow["steps"], "asking")), (&code, asking));
        }
    });
}
