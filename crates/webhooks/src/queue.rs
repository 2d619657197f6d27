//! Keeps the events of one customer or flow in order. Only the first of a queue has a task.
//!
//! A queue is a chain of rows: one names its last event, and one for each other event names the event after it.

use once::{
    Fault, Tx,
    journal::{Entry, Event},
};

use crate::{Catalogue, Deliver};

once::row! {
    struct Link in "webhook_queues" {
        id: String,
        sequence: i64,
    }
}

/// What an event is about: its customer, else its flow, else the thing that it names.
pub fn about(event: &Event) -> String {
    let data = &event.data;
    let legs = data["legs"].as_array().into_iter().flatten().flat_map(|leg| [&leg["from"], &leg["to"]]);
    let mut accounts = legs.chain([&data["id"]]).filter_map(|account| account.as_str());
    let wallet_owner = accounts.find_map(|account| Some(account.strip_prefix("customer:")?.rsplit_once(':')?.0));
    let customer = data["customer_id"].as_str().or(wallet_owner);
    customer.or(data["flow_id"].as_str()).or(data["id"].as_str()).unwrap_or(&event.kind).into()
}

fn ids<C>(delivery: &Deliver<C>) -> [String; 2] {
    [delivery.queue.clone(), format!("{}/{}", delivery.queue, delivery.sequence)]
}

pub fn prefetch<C>(tx: &mut Tx, delivery: &Deliver<C>) {
    ids(delivery).iter().for_each(|id| tx.want::<Link>(id));
}

pub fn join<C: Catalogue>(tx: &mut Tx, delivery: &Deliver<C>) -> Result<(), Fault> {
    match tx.get::<Link>(&delivery.queue)? {
        Some(last) => tx.put(Link { id: format!("{}/{}", delivery.queue, last.sequence), sequence: delivery.sequence }),
        None => tx.schedule_new(delivery, tx.now())?,
    }
    tx.put(Link { id: delivery.queue.clone(), sequence: delivery.sequence });
    Ok(())
}

/// Lets the next event go. Leaving twice does nothing.
pub fn leave<C: Catalogue>(tx: &mut Tx, delivery: &Deliver<C>) -> Result<(), Fault> {
    let [queue, own] = ids(delivery);
    if let Some(next) = tx.get::<Link>(&own)? {
        tx.delete::<Link>(own);
        tx.trace = tx.get::<Entry>(&next.sequence).ok().flatten().and_then(|entry| entry.trace);
        tx.schedule_new(&delivery.followed_by(next.sequence), tx.now())?;
    } else if tx.get::<Link>(&queue)?.is_some_and(|last| last.sequence == delivery.sequence) {
        tx.delete::<Link>(queue);
    }
    Ok(())
}
