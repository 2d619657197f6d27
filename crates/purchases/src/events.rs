//! The `purchase.*` events. Each tells of a difference between a purchase's state and what was last said of it, so
//! evidence that changes nothing says nothing.

use appstore::Transaction;
use once::{
    Fault, Timestamp, Tx,
    journal::{Entry, Presenter},
};
use serde::{Deserialize, Serialize};

use crate::{
    customer::{Customer, CustomerNumber},
    history::{History, is_subscription, revoked_share},
};

#[derive(Serialize, Deserialize)]
struct Stored {
    customer: CustomerNumber,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_customer: Option<CustomerNumber>,
    #[serde(flatten)]
    facts: serde_json::Map<String, serde_json::Value>,
}

#[derive(Serialize)]
struct Facts<'a> {
    customer: CustomerNumber,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_customer: Option<CustomerNumber>,
    id: &'a str,
    bundle_id: &'a str,
    environment: &'a str,
    product_id: &'a str,
    transaction_id: &'a str,
    original_transaction_id: &'a str,
    quantity: u32,
    purchased_at: Timestamp,
    expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offer_type: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offer_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revocation_percentage: Option<u32>,
}

impl<'a> Facts<'a> {
    fn new(id: &'a str, transaction: &'a Transaction, customer: CustomerNumber) -> Self {
        Self {
            customer,
            previous_customer: None,
            id,
            bundle_id: &transaction.bundle_id,
            environment: transaction.environment.as_str(),
            product_id: &transaction.product_id,
            transaction_id: &transaction.id,
            original_transaction_id: &transaction.original_id,
            quantity: transaction.quantity,
            purchased_at: Timestamp::from_ms(transaction.purchased_ms),
            expires_at: transaction.expires_ms.map(Timestamp::from_ms),
            offer_type: transaction.offer_type,
            offer_id: transaction.offer_id.as_deref(),
            revocation_percentage: transaction.revoked_ms.map(|_| revoked_share(transaction)),
        }
    }
}

/// Nothing is said of a period until it has an owner.
pub fn announce(tx: &mut Tx, id: &str, history: &mut History) {
    let timeline = history.timeline();
    for (index, (key, transaction)) in timeline.iter().enumerate() {
        let Some(period) = history.periods.get_mut(key) else { continue };
        let Some(owner) = period.owner else { continue };
        let share = revoked_share(transaction);
        let kind = match period.announced_revoked_share.replace(share) {
            Some(announced) if announced == share => continue,
            Some(announced) if announced > share => "purchase.refund_reversed",
            _ if share > 0 => "purchase.refunded",
            _ if transaction.is_renewal.unwrap_or(index > 0) => "purchase.renewed",
            _ => "purchase.granted",
        };
        tx.emit(kind, &Facts::new(id, transaction, owner));
    }
    if let Some((key, latest)) = timeline.last().filter(|(_, latest)| is_subscription(latest))
        && let Some(owner) = history.periods[key].owner
    {
        let off = history.renewal_for(latest).is_some_and(|renewal| !renewal.auto_renew);
        if std::mem::replace(&mut history.announced_renewal_off, off) != off {
            let kind = if off { "purchase.renewal_turned_off" } else { "purchase.renewal_turned_on" };
            tx.emit(kind, &Facts::new(id, latest, owner));
        }
    }
}

pub fn transferred(tx: &mut Tx, id: &str, latest: &Transaction, from: CustomerNumber, to: CustomerNumber) {
    tx.emit("purchase.transferred", &Facts { previous_customer: Some(from), ..Facts::new(id, latest, to) });
}

pub const PRESENTER: Presenter = Presenter { subject: "purchase", prefetch, present };

fn prefetch(tx: &mut Tx, entries: &[&Entry]) -> Result<(), Fault> {
    entries.iter().try_for_each(|entry| entry.parse().map(|stored: Stored| tx.want::<Customer>(&stored.customer)))
}

fn present(tx: &mut Tx, entry: &Entry) -> Result<serde_json::Value, Fault> {
    let Stored { customer, previous_customer, mut facts } = entry.parse()?;
    facts.insert("customer_id".into(), tx.require::<Customer>(&customer)?.id.into());
    if let Some(previous) = previous_customer {
        facts.insert("previous_customer_id".into(), tx.require::<Customer>(&previous)?.id.into());
    }
    Ok(facts.into())
}
