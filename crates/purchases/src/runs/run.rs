//! A run's row, and the differences that it finds.

use once::{
    Fault, Json, Timestamp, Tx,
    store::{Cell, Value},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Advance, Job, Place};
use crate::customer::CustomerNumber;

once::row! {
    pub struct Run in "runs" [running_kind] {
        id: String,
        number: i64,
        kind: Kind,
        /// The kind again, until the run ends.
        running_kind: Option<Kind>,
        started_at: Timestamp,
        finished_at: Option<Timestamp>,
        /// Why it failed, or is about to.
        error: Option<String>,
        work: Json<Work>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "RunKind")]
pub enum Kind {
    /// A reconciliation with the App Store.
    Apple,
    Import,
    OrderLookup,
    TestNotification,
}

impl Kind {
    /// The first word of its events' types. An errand has no events.
    pub fn subject(self) -> Option<&'static str> {
        match self {
            Self::Apple => Some("reconciliation"),
            Self::Import => Some("import"),
            Self::OrderLookup | Self::TestNotification => None,
        }
    }
}

impl Cell for Kind {
    fn to_value(&self) -> Value {
        Json(*self).to_value()
    }

    fn from_value(value: Value) -> Result<Self, String> {
        Json::from_value(value).map(|Json(kind)| kind)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub jobs: Vec<Job>,
    /// Where the next jobs come from.
    pub stage: Stage,
    pub calls: i64,
    /// Jobs that got no answer since Apple last gave one.
    pub given_up: usize,
    /// Apple Accounts, or rows of an import, that have been taken up.
    pub checked: i64,
    pub total: Option<i64>,
    pub repaired: i64,
    pub unrepaired: i64,
    /// Of the purchases in an order.
    pub purchase_ids: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    KnownAccounts {
        after: i64,
    },
    /// Purchases that no account's history has shown yet.
    UnwalkedPurchases {
        after: String,
    },
    /// Rows are numbered straight after their run.
    ImportRows {
        after: i64,
        places: Vec<Place>,
    },
    ClearImportRows,
    #[default]
    Over,
}

once::record! {
    pub struct Difference in "differences" {
        run: i64,
        position: i64,
        finding: Json<Finding>,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: String,
    pub repaired: bool,
    pub detail: String,
    pub purchase_id: Option<String>,
    pub transaction_id: Option<String>,
    pub customer: Option<CustomerNumber>,
    pub line: Option<u32>,
}

impl Finding {
    pub fn unrepaired(kind: &str, detail: impl Into<String>) -> Self {
        Self { kind: kind.into(), detail: detail.into(), ..Self::default() }
    }
}

impl Run {
    pub fn start(tx: &mut Tx, kind: Kind, work: Work) -> Result<Self, Fault> {
        let (id, number, started_at) = (tx.random_uuid().to_string(), tx.next_number(), tx.now());
        let run = Self {
            id,
            number,
            kind,
            running_kind: Some(kind),
            started_at,
            finished_at: None,
            error: None,
            work: Json(work),
        };
        tx.schedule(&Advance { run_id: run.id.clone() }, started_at)?;
        tx.put(run.clone());
        Ok(run)
    }

    pub fn report(&mut self, tx: &mut Tx, finding: Finding) {
        *if finding.repaired { &mut self.work.repaired } else { &mut self.work.unrepaired } += 1;
        tx.append(Difference {
            run: self.number,
            position: self.work.repaired + self.work.unrepaired,
            finding: Json(finding),
        });
    }

    /// What it has repaired so far stays repaired.
    pub fn fail(&mut self, cause: String) {
        self.error.get_or_insert(cause);
    }
}
