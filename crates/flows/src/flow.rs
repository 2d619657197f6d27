//! A flow's row.

use ledger::AccountNumber;
use once::{Fault, Json, Problem, Stop, Timestamp, Trace, Tx};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::course::Course;

/// Its paths and attempts can make a row large, so what reads many stops at this much.
pub const LOADED_BYTES: i64 = 8 << 20;
/// In SQL, the size of one.
pub const STORED_BYTES: &str = "CAST(octet_length(course) AS BIGINT)";

once::surrogate! {
    pub FlowNumber
}

once::row! {
    pub struct Flow in "flows" [id] {
        number: FlowNumber,
        /// What callers and participants know it by.
        id: String,
        kind: Kind,
        state: State,
        created_at: Timestamp,
        ended_at: Option<Timestamp>,
        /// For as long as it can still end the flow.
        deadline: Option<Timestamp>,
        trace: Option<Trace>,
        course: Json<Course>,
    }
}

once::record! {
    /// Lets operators list a participant's flows.
    pub struct Party in "flow_parties" {
        participant: String,
        flow: FlowNumber,
    }
}

once::words! {
    #[schemars(rename = "FlowKind")]
    pub enum Kind {
        Saga = "saga",
        TwoPhase = "two_phase",
        ThreePhase = "three_phase",
        BankTransfer = "bank_transfer",
        Order = "order",
    }
}

once::words! {
    /// `stuck` is pending, with a call that keeps failing.
    #[schemars(rename = "FlowState")]
    pub enum State {
        Pending = "pending",
        Stuck = "stuck",
        Committed = "committed",
        RolledBack = "rolled_back",
    }
}

impl Kind {
    /// The first word of its events' types.
    pub fn subject(self) -> &'static str {
        match self {
            Self::Saga | Self::TwoPhase | Self::ThreePhase => "transaction",
            Self::BankTransfer | Self::Order => self.word(),
        }
    }
}

/// What a bank transfer or an order was asked to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    BankTransfer { from: Side, to: Side, amount: i64, asset: String },
    Order { lines: Vec<Line> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Bank { bank: String, account: String },
    Ledger(AccountNumber),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "OrderedLine")]
pub struct Line {
    pub sku: String,
    pub quantity: i64,
    /// The inventory service. It is left out for our own stock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub participant: Option<String>,
}

impl Flow {
    pub fn find(tx: &mut Tx, id: &String) -> Result<Option<Self>, Fault> {
        Ok(tx.find::<Self>(id)?.pop())
    }

    /// With a `subject`, a flow of another sort is not found.
    pub fn named(tx: &mut Tx, id: &String, subject: Option<&str>) -> Result<Self, Stop> {
        let flow = Self::find(tx, id)?.filter(|flow| subject.is_none_or(|subject| flow.kind.subject() == subject));
        let what = subject.unwrap_or("flow").replace('_', " ");
        Ok(flow.ok_or_else(|| Problem::not_found(format!("No {what} has this id.")))?)
    }
}

/// How many flows are running well, and how many are stuck. It reads those alone.
pub fn count_pending(tx: &mut Tx) -> Result<[i64; 2], Fault> {
    let mut count = |state: State| {
        let query = format!("SELECT count(*) FROM flows WHERE state <> 'committed' AND state = '{}'", state.word());
        tx.scalar(&query, vec![]).map(Option::unwrap_or_default)
    };
    Ok([count(State::Pending)?, count(State::Stuck)?])
}

/// The flow or participant that a piece of text names, as its type and id.
pub fn search(tx: &mut Tx, text: &String) -> Result<Vec<(&'static str, String)>, Stop> {
    // A bank may have printed the voucher in capitals.
    let flow = Flow::find(tx, &text.to_lowercase())?.map(|flow| ("flow", flow.id));
    let participant = tx.get::<crate::participant::Participant>(text)?.map(|it| ("participant", it.name));
    Ok(flow.into_iter().chain(participant).collect())
}
