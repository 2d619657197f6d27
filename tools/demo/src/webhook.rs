//! A receiver that listens through the whole walk.

use std::collections::BTreeSet;

use harness::eventually;
use sandbox::Receiver;
use serde_json::json;

use crate::stage::{Stage, heading, say};

pub fn register(stage: &Stage) -> anyhow::Result<Receiver> {
    let receiver = Receiver::start()?;
    stage.admin.put("/v1/admin/webhooks/demo", &json!({"url": receiver.url()}))?.with_status(200)?;
    Ok(receiver)
}

pub fn check(stage: &Stage, receiver: &Receiver) -> anyhow::Result<()> {
    heading("A webhook that heard all of this");
    let events = stage.app.list("/v1/events")?;
    eventually("every event to be delivered", || {
        let heard: BTreeSet<_> = receiver.deliveries().iter().map(|it| it.event["id"].to_string()).collect();
        events.iter().all(|event| heard.contains(&event["id"].to_string())).then_some(())
    })?;
    say(format!("=> It was sent each of the {} events", events.len()));
    Ok(())
}
