//! Keeps the events of one customer or flow in order. An event has a task once it is first in all its queues.
//!
//! A queue is a chain of rows: one names its last delivery, and one for each other delivery names the next. Events join
//! all their queues at once, so no two can wait for each other.

use std::collections::BTreeSet;

use once::{
    Fault, Tx,
    journal::{Entry, Event},
    outbox::Task,
};

use crate::{Catalogue, Deliver};

once::row! {
    struct Link in "webhook_queues" {
        id: String,
        delivery: String,
    }
}

once::row! {
    struct Waiting in "webhook_waiting" {
        delivery: String,
        /// In how many queues it is not first.
        behind: i64,
        task: String,
    }
}

/// Whom and what an event is about: each customer in it, and its flow or else the thing that it names.
pub fn about(event: &Event) -> BTreeSet<&str> {
    let data = &event.data;
    let legs = data["legs"].as_array().into_iter().flatten().flat_map(|leg| [&leg["from"], &leg["to"]]);
    let accounts =
        legs.chain([&data["id"], &data["from"]["account"], &data["to"]["account"]]).filter_map(|it| it.as_str());
    let owners = accounts.filter_map(|account| Some(account.strip_prefix("customer:")?.rsplit_once(':')?.0));
    let own = data["customer_id"].as_str().or(data["flow_id"].as_str()).or(data["id"].as_str()).unwrap_or(&event.kind);
    owners.chain(data["previous_customer_id"].as_str()).chain([own]).collect()
}

fn link_after(queue: &str, delivery: &str) -> String {
    format!("{queue}/{delivery}")
}

pub fn prefetch<C: Catalogue>(tx: &mut Tx, delivery: &Deliver<C>) {
    for queue in &delivery.queues {
        tx.want::<Link>(queue);
        tx.want::<Link>(&link_after(queue, &delivery.name()));
    }
}

/// Returns whether it has to wait.
pub fn join<C: Catalogue>(tx: &mut Tx, delivery: &Deliver<C>) -> Result<bool, Fault> {
    let (name, mut behind) = (delivery.name(), 0);
    for queue in &delivery.queues {
        if let Some(last) = tx.get::<Link>(queue)? {
            tx.put(Link { id: link_after(queue, &last.delivery), delivery: name.clone() });
            behind += 1;
        }
        tx.put(Link { id: queue.clone(), delivery: name.clone() });
    }
    match behind {
        0 => tx.schedule_new(delivery, tx.now())?,
        _ => tx.put(Waiting { delivery: name, behind, task: once::store::to_json(delivery) }),
    }
    Ok(behind > 0)
}

/// Lets those behind it move up, and returns how many of them may now go. Leaving twice does nothing.
pub fn leave<C: Catalogue>(tx: &mut Tx, delivery: &Deliver<C>, was_refused: bool) -> Result<i64, Fault> {
    let (name, mut released) = (delivery.name(), 0);
    for queue in &delivery.queues {
        let Some(next) = tx.get::<Link>(&link_after(queue, &name))? else {
            if tx.get::<Link>(queue)?.is_some_and(|last| last.delivery == name) {
                tx.delete::<Link>(queue.clone());
            }
            continue;
        };
        tx.delete::<Link>(next.id);
        let waiting: Waiting = tx.require(&next.delivery)?;
        if waiting.behind > 1 {
            tx.put(Waiting { behind: waiting.behind - 1, ..waiting });
            continue;
        }
        tx.delete::<Waiting>(waiting.delivery);
        let mut task: Deliver<C> =
            serde_json::from_str(&waiting.task).map_err(|it| Fault::Unreadable(it.to_string()))?;
        task.follows_refusal = was_refused;
        tx.trace = tx.get::<Entry>(&task.sequence).ok().flatten().and_then(|entry| entry.trace);
        tx.schedule_new(&task, tx.now())?;
        released += 1;
    }
    Ok(released)
}
