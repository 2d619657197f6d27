//! The services that flows may call. An operator registers each, so callers never supply a URL.

use once::{Fault, Json, Problem, Stop, Tx, destination::Destination, outbox::Terms};

once::row! {
    pub struct Participant in "participants" {
        name: String,
        destination: Json<Destination>,
        /// For a bank: where its statements are fetched each day.
        statement_path: Option<String>,
        statement_options: Json<statements::Options>,
        /// For a bank: how long after our call it may book the line.
        booking_delay_ms: i64,
    }
}

impl Participant {
    /// One that a request's path names.
    pub fn named(tx: &mut Tx, name: &String) -> Result<Self, Stop> {
        Ok(tx.get(name)?.ok_or_else(|| Problem::not_found("No participant has this name."))?)
    }

    pub(crate) fn check_known(tx: &mut Tx, name: &String) -> Result<(), Stop> {
        let advice =
            || format!("There is no participant {name:?}. Register it with PUT /v1/admin/participants/{{name}}.");
        Ok(tx.get::<Self>(name)?.map(drop).ok_or_else(|| Problem::new(422, "unknown_participant", advice()))?)
    }

    pub fn terms(tx: &mut Tx, name: &str) -> Result<Option<Terms>, Fault> {
        Ok(tx.get::<Self>(&name.to_owned())?.map(|participant| participant.destination.terms()))
    }
}
