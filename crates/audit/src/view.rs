//! The audit ledger and its runs as operators see them.

use ledger::for_audit::{AccountName, Transfer};
use once::{Fault, Node, Timestamp, Tx, journal};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    chain::Head,
    checks::{self, Finding},
    run::{Kind, Run},
    snapshot,
    vault::{self, Vault},
};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AuditStatus")]
pub struct Status {
    /// Keep it elsewhere, and give it to a later verification.
    head: Option<Head>,
    /// The age of the next event to be copied.
    pub lag_ms: Option<i64>,
    /// The sequences that snapshots were taken at, newest first.
    snapshots: Vec<i64>,
    /// Why the audit ledger cannot be read.
    pub error: Option<String>,
    /// The last that has ended.
    pub last_verification: Option<RunView>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AuditRun")]
pub struct RunView {
    id: String,
    kind: Kind,
    /// `running` or `done`.
    status: &'static str,
    /// Null while it runs.
    ok: Option<bool>,
    started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// The sequence of the snapshot that it started from, or 0.
    from_sequence: i64,
    /// Events replayed.
    checked: i64,
    /// How far it has come.
    head: Option<Head>,
    /// The first 100.
    pub problems: Vec<FindingView>,
    /// Accounts that a rebuild put right.
    repaired: i64,
    /// What was wrong with the first 100 of them.
    repairs: Vec<FindingView>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AuditProblem")]
pub struct FindingView {
    kind: checks::Kind,
    detail: String,
    /// Its id, or `#` and its number if it has lost that.
    account: Option<String>,
    transfer_id: Option<String>,
    /// Of the event.
    sequence: Option<i64>,
}

impl Status {
    pub fn read(node: &Node, tx: &mut Tx) -> Result<Self, Fault> {
        let read =
            |tx: &mut Tx| Ok((vault::head(tx)?, snapshot::newest_first(tx)?.iter().map(|it| it.sequence).collect()));
        let own =
            Vault::of(node).map_err(|it| it.detail).and_then(|vault| vault.try_read(read).map_err(|it| it.to_string()));
        let (head, snapshots) = own.clone().ok().unzip();
        Ok(Self {
            lag_ms: head.map(|head| journal::lag_ms(tx, head.sequence)).transpose()?,
            last_verification: Run::last_verification(tx, "AND finished_at IS NOT NULL")?
                .map(|run| RunView::of(tx, run)),
            snapshots: snapshots.unwrap_or_default(),
            error: own.err(),
            head,
        })
    }
}

impl RunView {
    /// It reads what it can of rows that may be damaged.
    pub fn of(tx: &mut Tx, Run { id, kind, started_at, finished_at, work, .. }: Run) -> Self {
        let mut show = |Finding { kind, detail, account, transfer, sequence }| {
            let account = account
                .map(|it| tx.get::<AccountName>(&it).ok().flatten().map_or(format!("#{}", it.0), |name| name.id));
            let transfer_id = transfer.and_then(|it| tx.get::<Transfer>(&it).ok()?).map(|it| it.id(tx).to_string());
            FindingView { kind, detail, account, transfer_id, sequence }
        };
        Self {
            id,
            kind,
            status: if finished_at.is_some() { "done" } else { "running" },
            ok: finished_at.map(|_| work.problems.is_empty()),
            started_at,
            finished_at,
            from_sequence: work.start,
            checked: work.replayed,
            head: work.head,
            repaired: work.repaired,
            problems: work.0.problems.into_iter().map(&mut show).collect(),
            repairs: work.0.repairs.into_iter().map(&mut show).collect(),
        }
    }
}
