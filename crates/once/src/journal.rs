//! The one ordered log of what happened. An event is written in the transaction that made it true.
//!
//! Entries never change, so they hold surrogate numbers and no personal text. Each subject turns its entries into
//! what callers see when they are read.

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Fault, Stop, Timestamp, Trace, Tx, params,
    store::to_json,
    web::{Page, Paging},
};

crate::row! {
    pub struct Entry in "journal" write_once {
        sequence: i64,
        at: Timestamp,
        kind: String,
        data: String,
        trace: Option<Trace>,
    }
}

impl Entry {
    fn subject(&self) -> &str {
        self.kind.split('.').next().unwrap_or_default()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        serde_json::from_str(&self.data)
            .map_err(|cause| Fault::Unreadable(format!("event {} cannot be read: {cause}", self.sequence)))
    }
}

impl Tx<'_> {
    /// `kind` is the subject, a dot, and what happened to it. Returns the event's sequence.
    pub fn emit(&mut self, kind: &str, data: &impl Serialize) -> i64 {
        self.head.sequence += 1;
        let (sequence, trace) = (self.head.sequence, self.trace.clone());
        self.append(Entry { sequence, at: self.now(), kind: kind.into(), data: to_json(data), trace });
        self.head.sequence
    }
}

/// Shows the entries of one subject. Those of a subject that has no presenter are shown as they are stored.
pub struct Presenter {
    pub subject: &'static str,
    pub prefetch: fn(&mut Tx, &[&Entry]) -> Result<(), Fault>,
    pub present: fn(&mut Tx, &Entry) -> Result<serde_json::Value, Fault>,
}

#[derive(Serialize, JsonSchema)]
pub struct Event {
    /// Unique across deployments.
    id: String,
    /// Counts from 1 in commit order, with no gaps. Pass the last one you have handled as `after`.
    sequence: i64,
    #[serde(rename = "type")]
    kind: String,
    timestamp: Timestamp,
    data: serde_json::Value,
}

pub fn page(tx: &mut Tx, paging: &Paging, presenters: &[&[Presenter]]) -> Result<Page<Event>, Stop> {
    let clause = "WHERE sequence > ?1 ORDER BY sequence LIMIT ?2";
    let entries = tx.scan::<Entry>(clause, params![paging.after_number()?, paging.rows_to_read()?])?;
    for presenter in presenters.iter().copied().flatten() {
        let its_own: Vec<_> = entries.iter().filter(|entry| entry.subject() == presenter.subject).collect();
        (presenter.prefetch)(tx, &its_own)?;
    }
    paging.page(entries, |entry| entry.sequence.to_string(), |entry| Ok(present(tx, entry, presenters)?))
}

pub fn present(tx: &mut Tx, entry: Entry, presenters: &[&[Presenter]]) -> Result<Event, Fault> {
    let presenter = presenters.iter().copied().flatten().find(|presenter| presenter.subject == entry.subject());
    Ok(Event {
        id: format!("evt_{:016x}_{}", tx.deployment(), entry.sequence),
        data: presenter.map_or_else(|| entry.parse(), |presenter| (presenter.present)(tx, &entry))?,
        sequence: entry.sequence,
        kind: entry.kind,
        timestamp: entry.at,
    })
}
