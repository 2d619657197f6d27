//! What a webhook's receiver was sent, against the event feed.

use std::collections::{BTreeMap, BTreeSet};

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

pub async fn pause(stage: &Stage, ms: i64) -> Value {
    stage.post(&format!("{PATH}/pause"), Value::Null).await;
    stage.sleep(ms).await;
    stage.post(&format!("{PATH}/resume"), Value::Null).await
}

/// The first event that the receiver has not taken.
pub fn owed(stage: &Stage) -> Option<Value> {
    let (calls, history) = (stage.world.services().calls.borrow(), stage.world.history.borrow());
    let taken: BTreeSet<_> = calls.iter().filter(|call| call.answered(200).is_some()).map(|call| &*call.id).collect();
    history.feed.iter().find(|event| !taken.contains(text(&event["id"]))).cloned()
}

/// `last_feed` is the feed as it reads now. It ends by deleting the webhook, whose cursor would poll for ever.
pub async fn check(stage: &Stage, last_feed: &[Value]) -> Result<(), String> {
    let attempts = stage.get(&format!("{PATH}/attempts?failed=true&limit=1000")).await;
    stage.ask(Request::new("DELETE", PATH, Value::Null)).await;
    let (history, calls) = (stage.world.history.borrow(), stage.world.services().calls.borrow());
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    calls
        .iter()
        .filter(|call| call.service == RECEIVER)
        .for_each(|call| by_id.entry(&*call.id).or_default().push(call));
    let aside = stepped_aside(&history.feed, last_feed, items(&attempts["data"]));
    let mut queues = BTreeMap::<_, Vec<(&Value, Option<usize>)>>::new();
    for (event, at_last) in history.feed.iter().zip(last_feed) {
        let sendings = by_id.remove(text(&event["id"])).unwrap_or_default();
        require!(!sendings.is_empty(), "the receiver was never sent {event}");
        for Call { body, .. } in &sendings {
            require!(body == event || body == at_last, "the receiver was sent {body} for {event}");
        }
        let takings = || sendings.iter().filter_map(|call| call.answered(200));
        stage.world.reach("webhook: an event is taken twice", takings().count() > 1);
        // One whose customer was renamed before it left may have queued under either name.
        for subject in about(event).into_iter().filter(|_| sendings[0].body == *event) {
            let queue = queues.entry(subject).or_default();
            let passed: Vec<_> = queue.iter().filter(|(_, taken)| *taken > Some(sendings[0].sent)).collect();
            stage.world.reach("webhook: an event steps aside", !passed.is_empty());
            for (earlier, _) in passed {
                require!(aside.contains(earlier), "event {} was sent before {earlier} was taken", event["sequence"]);
            }
            queue.push((event, takings().min()));
        }
    }
    require!(by_id.is_empty(), "the receiver was sent {:?}, which are no events", by_id.keys());
    Ok(())
}

/// The events that may let others pass: those that ran out of patience, and those that failed right behind one.
fn stepped_aside<'a>(feed: &'a [Value], last_feed: &[Value], failures: &[Value]) -> Vec<&'a Value> {
    let (mut aside, mut broken_queues) = (Vec::new(), BTreeSet::new());
    for (event, at_last) in feed.iter().zip(last_feed) {
        let subjects = &about(event) | &about(at_last);
        let patience = if subjects.is_disjoint(&broken_queues) { PATIENCE } else { 1 };
        if failures.iter().any(|it| it["sequence"] == event["sequence"] && number(&it["attempt"]) >= patience) {
            aside.push(event);
            broken_queues.extend(subjects);
        } else if event == at_last {
            broken_queues = &broken_queues - &subjects;
        }
    }
    aside
}

/// Each customer that it names, and its flow or else its own subject.
fn about(event: &Value) -> BTreeSet<&str> {
    let data = &event["data"];
    let sides = items(&data["legs"]).iter().flat_map(|leg| [&leg["from"], &leg["to"]]);
    let accounts = sides.chain([&data["id"], &data["from"]["account"], &data["to"]["account"]]);
    let owners = accounts.filter_map(|account| text(account).strip_prefix("customer:")?.split(':').next());
    let owners = owners.chain(data["previous_customer_id"].as_str());
    owners.chain(["customer_id", "flow_id", "id"].into_iter().find_map(|field| data[field].as_str())).collect()
}
