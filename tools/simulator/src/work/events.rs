//! A reader who follows the feed as docs/api.md says to: by the last sequence number that it handled.

use super::Clients;
use crate::message::{Request, items};

pub async fn follow(clients: &Clients, goes_on: impl Fn() -> bool) {
    let (random, mut after) = (clients.random(), 0);
    while goes_on() {
        clients.world.executor.sleep(random.between(0, 6_000)).await;
        let page = clients.ask(Request::get(format!("/v1/events?after={after}&limit={}", random.between(1, 12)))).await;
        after = items(&page.body["data"]).last().and_then(|event| event["sequence"].as_u64()).unwrap_or(after);
    }
}
