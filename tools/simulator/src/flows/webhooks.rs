//! What a webhook's receiver was sent, against the event feed.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::plan::number;
use crate::{
    message::{Request, items, text},
    stage::Stage,
    world::services::{Call, DOMAIN, RECEIVER},
};

const PATH: &str = "/v1/admin/webhooks/all";
/// An event that has failed this often may let those behind it pass.
const PATIENCE: i64 = 5;

/// To be called before there is any event.
pub async fn register(stage: &Stage) {
    let max_in_flight = stage.world.random.pick(&[2, 100]);
    stage
        .put(
            PATH,
            json!({"url": format!("http://{RECEIVER}{DOMAIN}/"), "timeout_ms": 2_000, "max_in_flight": max_in_flight}),
        )
        .await;
}

pub fn is_registered(stage: &Stage) -> bool {
    stage.world.history.borrow().deliveries.iter().any(|delivery| delivery.request.target == PATH)
}

pub async fn pause(stage: &Stage, ms: i64) -> Value {
    stage.post(&format!("{PATH}/pause"), Value::Null).await;
    stage.sleep(ms).await;
    stage.post(&format!("{PATH}/resume"), Value::Null).await
}

/// The first event that the receiver has not taken.
pub fn owed(stage: &Stage) -> Option<Value> {
    let (calls, history) = (stage.world.services().calls.borrow(), stage.world.history.borrow());
    history.feed.iter().find(|event| first_taken(&calls, event).is_none()).cloned()
}

/// It ends by deleting the webhook, whose cursor would poll for ever.
pub async fn check(stage: &Stage) -> Result<(), String> {
    let attempts = stage.get(&format!("{PATH}/attempts?limit=1000")).await;
    stage.ask(Request::new("DELETE", PATH, Value::Null)).await;
    let (feed, calls) = (stage.events(), stage.world.services().calls.borrow());
    for Call { id, body, .. } in calls.iter().filter(|call| call.service == RECEIVER) {
        require!(body["id"] == **id && feed.contains(body), "the receiver was sent {body} as {id}");
    }
    let has_stepped_aside = |event: &Value| {
        let mut own = items(&attempts["data"]).iter().filter(|attempt| attempt["sequence"] == event["sequence"]);
        own.any(|attempt| number(&attempt["attempt"]) >= PATIENCE && attempt["error"].is_string())
    };
    let mut queues = BTreeMap::<_, Vec<&Value>>::new();
    for event in &feed {
        let sendings: Vec<_> = calls.iter().filter(|call| event["id"] == *call.id).collect();
        let (first_sent, queue) = (sendings.first().map(|call| call.sent), queues.entry(about(event)).or_default());
        let passed: Vec<_> = queue.iter().filter(|earlier| first_taken(&calls, earlier) > first_sent).collect();
        stage.world.reach("webhook: an event steps aside", !passed.is_empty());
        for earlier in passed {
            require!(has_stepped_aside(earlier), "event {} was sent before {earlier} was taken", event["sequence"]);
        }
        queue.push(event);
        let times_taken = sendings.iter().filter_map(|call| call.answered(200)).count();
        stage.world.reach("webhook: an event is taken twice", times_taken > 1);
    }
    Ok(())
}

fn first_taken(calls: &[Call], event: &Value) -> Option<usize> {
    let id = text(&event["id"]);
    calls.iter().filter(|call| call.id == id).filter_map(|call| call.answered(200)).min()
}

/// The first customer that it names, else its flow, else its own subject.
fn about(event: &Value) -> &str {
    let data = &event["data"];
    let mut accounts = items(&data["legs"]).iter().flat_map(|leg| [text(&leg["from"]), text(&leg["to"])]);
    let wallet = accounts.find(|account| account.starts_with("customer:"));
    wallet.or(data["flow_id"].as_str()).unwrap_or(text(&data["id"]))
}
