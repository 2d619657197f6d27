//! Writes and shows the events that are about a customer, and keeps each customer's timeline of them.

use std::collections::BTreeMap;

use once::{
    Fault, Timestamp, Tx,
    journal::{Entry, Presenter},
};
use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::{
    access::Entitlement,
    customer::{Customer, CustomerNumber},
    news::News,
    routes::products::ProductView,
    view::{self, Facts},
};

once::row! {
    pub struct TimelineEntry in "timeline" {
        number: i64,
        customer: CustomerNumber,
        sequence: i64,
        /// An operator's words, which may be personal and so stay out of the journal.
        reason: Option<String>,
    }
}

type Entitlements = BTreeMap<String, Entitlement>;

#[derive(Serialize)]
struct Written<'a, F> {
    customer: CustomerNumber,
    entitlements: &'a Entitlements,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_customer: Option<CustomerNumber>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_entitlements: Option<&'a Entitlements>,
    #[serde(flatten)]
    facts: F,
}

#[derive(Deserialize)]
struct Stored {
    customer: CustomerNumber,
    previous_customer: Option<CustomerNumber>,
    #[serde(flatten)]
    facts: serde_json::Map<String, serde_json::Value>,
}

/// For events that follow one change, which is complete. Each carries its customer's entitlements after it.
#[derive(Default)]
pub struct Herald {
    pub reason: Option<String>,
    entitlements: BTreeMap<CustomerNumber, Entitlements>,
}

impl Herald {
    pub fn with_reason(reason: Option<String>) -> Self {
        Self { reason, ..Self::default() }
    }

    pub fn tell_news(&mut self, tx: &mut Tx, purchase_id: &str, news: &News) -> Result<(), Fault> {
        self.tell(tx, news.kind, news.customer, news.previous_customer, Facts::new(purchase_id, &news.period))
    }

    pub fn tell(
        &mut self,
        tx: &mut Tx,
        kind: &str,
        customer: CustomerNumber,
        previous_customer: Option<CustomerNumber>,
        facts: impl Serialize,
    ) -> Result<(), Fault> {
        let concerned = || [customer].into_iter().chain(previous_customer);
        for number in concerned().filter(|number| !self.entitlements.contains_key(number)).collect::<Vec<_>>() {
            self.entitlements.insert(number, view::entitlements(tx, number)?);
        }
        let (entitlements, previous_entitlements) =
            (&self.entitlements[&customer], previous_customer.map(|it| &self.entitlements[&it]));
        let sequence =
            tx.emit(kind, &Written { customer, entitlements, previous_customer, previous_entitlements, facts });
        for customer in concerned() {
            let number = tx.next_number();
            tx.put(TimelineEntry { number, customer, sequence, reason: self.reason.clone() });
        }
        Ok(())
    }
}

/// What [`present`] makes of a [`Written`].
#[derive(JsonSchema)]
#[schemars(rename = "{F}Event")]
#[expect(dead_code, reason = "it only describes")]
struct Shown<F> {
    customer_id: String,
    /// The customer's, after the change.
    entitlements: Entitlements,
    /// Whom a purchase moved from, or who was merged in.
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_customer_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_entitlements: Option<Entitlements>,
    #[serde(flatten)]
    facts: F,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes")]
struct CustomerChange {
    /// The customer's.
    id: String,
    /// The one that an operator granted or revoked.
    #[serde(skip_serializing_if = "Option::is_none")]
    entitlement: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Timestamp>,
}

#[derive(Serialize, JsonSchema)]
pub struct RunEvent<'a> {
    pub id: &'a str,
    pub repaired: i64,
    pub unrepaired: i64,
}

pub const PRESENTERS: &[Presenter] = &[
    Presenter {
        subject: "purchase",
        happenings: "granted renewed offer_redeemed product_changed renewal_turned_off renewal_turned_on billing_issue \
            grace_started expired refund_requested refunded refund_reversed transferred",
        schema: SchemaGenerator::subschema_for::<Shown<Facts>>,
        prefetch,
        present,
    },
    Presenter {
        subject: "customer",
        happenings: "entitlement_granted entitlement_revoked override_ended merged erased",
        schema: SchemaGenerator::subschema_for::<Shown<CustomerChange>>,
        prefetch,
        present,
    },
    Presenter::plain::<ProductView>("product", "updated"),
    Presenter::plain::<RunEvent>("reconciliation", "done failed"),
    Presenter::plain::<RunEvent>("import", "done failed"),
];

fn prefetch(tx: &mut Tx, entries: &[&Entry]) -> Result<(), Fault> {
    entries.iter().try_for_each(|entry| entry.parse().map(|stored: Stored| tx.want::<Customer>(&stored.customer)))
}

fn present(tx: &mut Tx, entry: &Entry) -> Result<serde_json::Value, Fault> {
    let Stored { customer, previous_customer, mut facts } = entry.parse()?;
    let customer_id = tx.require::<Customer>(&customer)?.id;
    facts.entry("id").or_insert_with(|| customer_id.as_str().into());
    facts.insert("customer_id".into(), customer_id.into());
    if let Some(previous) = previous_customer {
        facts.insert("previous_customer_id".into(), tx.require::<Customer>(&previous)?.id.into());
    }
    Ok(facts.into())
}
