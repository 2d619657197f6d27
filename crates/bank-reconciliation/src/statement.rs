//! One statement's reconciliation, from its file to its end.

use jiff::{civil::Date, tz::TimeZone};
use once::{DAY_MS, Fault, Json, Timestamp, Tx, journal::Presenter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    coverage::Span,
    items::{Gathered, Item},
    reconcile::Reconcile,
};

/// Items are judged this many a commit, so that live work gets its turn in between.
pub const ITEMS_A_STEP: usize = 500;

once::row! {
    pub struct Statement in "statements" [id] {
        number: i64,
        id: String,
        bank: String,
        started_at: Timestamp,
        finished_at: Option<Timestamp>,
        work: Json<Work>,
    }
}

once::row! {
    /// Items that have not been judged yet.
    pub struct Part in "statement_parts" {
        number: i64,
        items: Json<Vec<Item>>,
    }
}

once::record! {
    pub struct Reported in "statement_differences" {
        statement: i64,
        position: i64,
        difference: String,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub report: Report,
    /// The numbers of the parts that are left, from the first to just past the last.
    pub parts: (i64, i64),
    /// The last of our own transfers that was looked for.
    pub looked_for: Option<(Timestamp, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "StatementReport")]
pub struct Report {
    /// The first day that it covers.
    #[schemars(with = "Option<String>")]
    pub from: Option<Date>,
    /// The last day that it covers.
    #[schemars(with = "Option<String>")]
    pub to: Option<Date>,
    /// The one account that it covers. Null for the whole bank.
    pub account: Option<String>,
    pub lines: i64,
    /// Lines judged so far.
    pub checked: i64,
    /// Lines that agree with a transfer of ours.
    pub matched: i64,
    /// Differences that it shows, and that were open when it was judged.
    pub unrepaired: i64,
    /// Of those, how many no earlier statement had shown.
    pub new: i64,
    pub repaired: i64,
    /// What the reader noticed about the file.
    pub notes: Vec<String>,
    /// Why it failed.
    pub error: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StatementEvent")]
struct Ended<'a> {
    id: &'a str,
    bank: &'a str,
    unrepaired: i64,
    new: i64,
    repaired: i64,
}

pub const PRESENTERS: &[Presenter] = &[Presenter::plain::<Ended>("statement", "reconciled failed")];

pub fn start_of(day: Date) -> Timestamp {
    Timestamp::from_ms(day.duration_since(Date::constant(1970, 1, 1)).as_millis() as i64)
}

pub fn day_of(time: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(jiff::Timestamp::from_millisecond(time.ms()).unwrap_or_default()).date()
}

impl Statement {
    pub fn new(tx: &mut Tx, bank: &str, report: Report) -> Self {
        let (number, id, work) =
            (tx.next_number(), tx.random_uuid().to_string(), Json(Work { report, ..Work::default() }));
        Self { number, id, bank: bank.into(), started_at: tx.now(), finished_at: None, work }
    }

    /// Stores the file's items, and has them judged. A day that the operator gave stands before the file's.
    pub fn load(&mut self, tx: &mut Tx, file: &Gathered) -> Result<(), Fault> {
        let (report, (from, to)) = (&mut self.work.report, file.period.unzip());
        (report.from, report.to, report.lines) = (report.from.or(from), report.to.or(to), file.lines);
        report.notes.clone_from(&file.notes);
        let first = tx.next_number() + 1;
        self.work.parts = (first, first);
        for items in file.items.chunks(ITEMS_A_STEP) {
            let number = tx.next_number();
            tx.put(Part { number, items: Json(items.into()) });
            self.work.parts.1 = number + 1;
        }
        tx.put(self.clone());
        tx.schedule_new(&Reconcile(self.number), tx.now())
    }

    /// Orders files by when we got them. A fetched one has its `number` from when it was first asked for.
    pub fn arrival(&self) -> i64 {
        self.work.parts.1
    }

    /// It can show nothing that happened after we were given it.
    pub fn span(&self) -> Option<Span> {
        let (from, to) = self.work.report.from.zip(self.work.report.to)?;
        Some((start_of(from), start_of(to).plus_ms(DAY_MS).min(self.started_at))).filter(|(from, to)| from < to)
    }

    pub fn finish(mut self, tx: &mut Tx, error: Option<String>) {
        let Report { unrepaired, new, repaired, .. } = self.work.report;
        let kind = if error.is_some() { "statement.failed" } else { "statement.reconciled" };
        tx.emit(kind, &Ended { id: &self.id, bank: &self.bank, unrepaired, new, repaired });
        (self.finished_at, self.work.report.error) = (Some(tx.now()), error);
        tx.put(self);
    }
}

/// The statement that a piece of text names, as its type and id.
pub fn search(tx: &mut Tx, text: &String) -> Result<Vec<(&'static str, String)>, Fault> {
    Ok(tx.find::<Statement>(text)?.into_iter().map(|statement| ("statement", statement.id)).collect())
}
