//! The one ordered log of what happened. An event is written in the transaction that made it true.
//!
//! Entries never change, so they hold surrogate numbers and no personal text. Each subject turns its entries into
//! what callers see when they are read.

use schemars::{JsonSchema, Schema, SchemaGenerator};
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

/// Shows and describes the entries of one subject.
pub struct Presenter {
    pub subject: &'static str,
    /// What can follow the subject and a dot in a type, with spaces between.
    pub happenings: &'static str,
    /// Of an event's `data`.
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    pub prefetch: fn(&mut Tx, &[&Entry]) -> Result<(), Fault>,
    pub present: fn(&mut Tx, &Entry) -> Result<serde_json::Value, Fault>,
}

/// Every presenter, a list a subject.
pub type Presenters<'a> = &'a [&'a [Presenter]];

impl Presenter {
    /// For entries that hold no personal text, and are shown as they are stored.
    pub const fn plain<T: JsonSchema>(subject: &'static str, happenings: &'static str) -> Self {
        let schema = SchemaGenerator::subschema_for::<T>;
        Self { subject, happenings, schema, prefetch: |_, _| Ok(()), present: |_, entry| entry.parse() }
    }

    pub fn types(&self) -> impl Iterator<Item = String> {
        self.happenings.split_whitespace().map(|happening| format!("{}.{happening}", self.subject))
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Event {
    /// Unique across deployments.
    pub id: String,
    /// Counts from 1 in commit order, with no gaps but at a restore. Pass the last one you have handled as `after`.
    sequence: i64,
    #[serde(rename = "type")]
    pub kind: String,
    timestamp: Timestamp,
    pub data: serde_json::Value,
}

/// Up to `count` entries that follow a sequence.
pub fn after(tx: &mut Tx, sequence: i64, count: i64) -> Result<Vec<Entry>, Fault> {
    tx.scan("WHERE sequence > ?1 ORDER BY sequence LIMIT ?2", params![sequence, count])
}

/// How old the first entry after a sequence is, or 0 if there is none.
pub fn lag_ms(tx: &mut Tx, sequence: i64) -> Result<i64, Fault> {
    Ok(after(tx, sequence, 1)?.first().map_or(0, |next| tx.now().ms_since(next.at).max(0)))
}

pub fn page(tx: &mut Tx, paging: &Paging, presenters: Presenters) -> Result<Page<Event>, Stop> {
    let entries = after(tx, paging.after_number()?, paging.rows_to_read()?)?;
    prefetch(tx, &entries, presenters);
    paging.page(entries, |entry| entry.sequence.to_string(), |entry| Ok(present(tx, entry, presenters)?))
}

/// Only a hint, so an entry that cannot be read fails when it is presented, and not here.
pub fn prefetch(tx: &mut Tx, entries: &[Entry], presenters: Presenters) {
    for presenter in presenters.iter().copied().flatten() {
        let its_own: Vec<_> = entries.iter().filter(|entry| entry.subject() == presenter.subject).collect();
        let _ = (presenter.prefetch)(tx, &its_own);
    }
}

pub fn event_id(tx: &Tx, sequence: i64) -> String {
    format!("evt_{:016x}_{sequence}", tx.deployment())
}

pub fn present(tx: &mut Tx, entry: Entry, presenters: Presenters) -> Result<Event, Fault> {
    let presenter = presenters.iter().copied().flatten().find(|presenter| presenter.subject == entry.subject());
    Ok(Event {
        id: event_id(tx, entry.sequence),
        data: presenter.map_or_else(|| entry.parse(), |presenter| (presenter.present)(tx, &entry))?,
        sequence: entry.sequence,
        kind: entry.kind,
        timestamp: entry.at,
    })
}
