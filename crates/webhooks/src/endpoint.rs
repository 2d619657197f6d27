//! An endpoint, and how far it has come.

use once::{
    Fault, Json, Problem, Stop, Timestamp, Tx,
    destination::{Destination, DestinationView},
    journal,
};
use schemars::JsonSchema;
use serde::Serialize;

once::row! {
    pub struct Endpoint in "webhooks" {
        name: String,
        /// Tells it from an earlier endpoint of its name.
        number: i64,
        destination: Json<Destination>,
        types: Json<Option<Vec<String>>>,
        max_attempts: i64,
        /// The last event that has been made a delivery or passed over.
        position: i64,
        /// Counts replays, whose deliveries are apart from those before.
        pass: i64,
        queued: i64,
        delivered: i64,
        failed: i64,
        last_delivered_at: Option<Timestamp>,
        last_failed_at: Option<Timestamp>,
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Webhook")]
pub struct EndpointView {
    pub name: String,
    #[serde(flatten)]
    destination: DestinationView,
    /// Null for all.
    types: Option<Vec<String>>,
    max_attempts: i64,
    /// The sequence of the last event that it has taken up.
    position: i64,
    /// How old the next event is, if one is waiting to be taken up.
    pub lag_ms: i64,
    /// Events that it has taken up, and that wait behind an earlier one of their customer or flow.
    pub queued: i64,
    /// Attempts that were answered with a 2xx.
    pub delivered: i64,
    /// Attempts that were not.
    pub failed: i64,
    last_delivered_at: Option<Timestamp>,
    last_failed_at: Option<Timestamp>,
}

/// A filter is a type, a subject such as `purchase` or `purchase.*`, or `*`.
pub fn matches(filter: &str, kind: &str) -> bool {
    let subject = filter.strip_suffix(".*").unwrap_or(filter);
    filter == "*" || filter == kind || kind.split_once('.').is_some_and(|(its_subject, _)| its_subject == subject)
}

impl Endpoint {
    pub fn named(tx: &mut Tx, name: &String) -> Result<Self, Stop> {
        Ok(tx.get(name)?.ok_or_else(|| Problem::not_found("No webhook has this name."))?)
    }

    pub fn wants(&self, kind: &str) -> bool {
        self.types.as_ref().is_none_or(|filters| filters.iter().any(|filter| matches(filter, kind)))
    }

    pub fn view(self, tx: &mut Tx) -> Result<EndpointView, Fault> {
        let lag_ms = journal::lag_ms(tx, self.position)?;
        let Self {
            name,
            types: Json(types),
            max_attempts,
            position,
            queued,
            delivered,
            failed,
            last_delivered_at,
            last_failed_at,
            ..
        } = self;
        let destination = self.destination.view();
        Ok(EndpointView {
            name,
            destination,
            types,
            max_attempts,
            position,
            lag_ms,
            queued,
            delivered,
            failed,
            last_delivered_at,
            last_failed_at,
        })
    }
}

pub fn views(tx: &mut Tx) -> Result<Vec<EndpointView>, Fault> {
    tx.all::<Endpoint>()?.into_iter().map(|endpoint| endpoint.view(tx)).collect()
}
