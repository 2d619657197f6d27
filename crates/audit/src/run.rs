//! A verification or a rebuild, from its start to its report.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use ledger::for_audit::{AccountName, correct};
use once::{
    DAY_MS, Fault, Json, Node, Problem, Stop, Timestamp, Tx,
    journal::Presenter,
    outbox::{Next, Setback, Task},
    params,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    chain::Head,
    checks::{Finding, Kind as FindingKind},
    inspection::{Inspection, Progress},
};

const FINDINGS_KEPT: usize = 100;
const RUNS_KEPT: i64 = 400;
const ATTEMPTS: i64 = 3;

once::row! {
    pub struct Run in "audit_runs" [id] {
        number: i64,
        id: String,
        kind: Kind,
        started_at: Timestamp,
        finished_at: Option<Timestamp>,
        work: Json<Work>,
    }
}

once::words! {
    #[schemars(rename = "AuditRunKind")]
    pub enum Kind {
        Verification = "verification",
        Rebuild = "rebuild",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub kept_head: Option<Head>,
    pub uses_snapshot: bool,
    /// Names the last step that was written down.
    #[serde(rename = "steps")]
    pub last_step: i64,
    pub start: i64,
    pub replayed: i64,
    pub head: Option<Head>,
    pub problems: Vec<Finding>,
    pub repairs: Vec<Finding>,
    pub repaired: i64,
}

#[derive(Serialize, JsonSchema)]
pub struct AuditEvent<'a> {
    /// The run's. For a reset, the hash of the head that was dropped.
    pub id: &'a str,
    pub problems: usize,
    pub repaired: i64,
}

pub const PRESENTERS: &[Presenter] = &[Presenter::plain::<AuditEvent>("audit", "verified failed rebuilt reset")];

impl Run {
    pub fn start(tx: &mut Tx, kind: Kind, work: Work) -> Result<Self, Fault> {
        let old = "WHERE finished_at IS NOT NULL ORDER BY number DESC LIMIT 10 OFFSET ?1";
        tx.scan::<Self>(old, params![RUNS_KEPT])?.into_iter().for_each(|run| tx.delete::<Self>(run.number));
        let (number, id) = (tx.next_number(), tx.random_uuid().to_string());
        let run = Self { number, id, kind, started_at: tx.now(), finished_at: None, work: Json(work) };
        tx.put(run.clone());
        tx.schedule_new(&Inspect { run: number, step: 0, prepared: None }, tx.now())?;
        Ok(run)
    }

    pub fn last_verification(tx: &mut Tx, filter: &str) -> Result<Option<Self>, Fault> {
        Ok(tx.scan(&format!("WHERE kind = 'verification' {filter} ORDER BY number DESC LIMIT 1"), vec![])?.pop())
    }
}

pub fn verify_daily(tx: &mut Tx) -> Result<(), Stop> {
    let last = Run::last_verification(tx, "")?.map_or(tx.first_start(), |run| run.started_at);
    if tx.now().ms_since(last) >= DAY_MS && tx.first_time("verify daily") {
        Run::start(tx, Kind::Verification, Work::default())?;
    }
    Ok(())
}

/// By run, each with the last step that it made. The commit that writes a step down leases the next, so a run stays on
/// one instance. If it has to move, it starts again.
type Inspections = RefCell<BTreeMap<i64, (i64, Inspection)>>;

#[derive(Serialize, Deserialize)]
pub struct Inspect {
    run: i64,
    /// New for each lease. A count would let an instance whose step was dropped go on from another's, without its findings.
    #[serde(skip)]
    step: i64,
    #[serde(skip)]
    prepared: Option<Run>,
}

impl Inspect {
    /// Also returns whether it started afresh.
    async fn step(&self, node: &Node) -> Result<(bool, Progress), Stop> {
        let (Run { kind, work, .. }, inspections) =
            (self.prepared.as_ref().expect("it was prepared"), node.state::<Inspections>());
        let going = inspections.borrow_mut().remove(&self.run).filter(|(step, _)| *step == work.last_step);
        let is_fresh = going.is_none();
        let mut inspection = match going {
            Some((_, inspection)) => inspection,
            None if work.uses_snapshot => Inspection::from_a_snapshot(node).await?,
            None => Inspection::from_the_start(node, *kind == Kind::Rebuild, work.kept_head),
        };
        let progress = inspection.step(node).await?;
        if !progress.is_done {
            inspections.borrow_mut().insert(self.run, (self.step, inspection));
        }
        Ok((is_fresh, progress))
    }
}

impl Task for Inspect {
    const KIND: &'static str = "inspect_books";
    /// Two rebuilds at once could each take away the same excess.
    const MAX_IN_FLIGHT: i64 = 1;
    const MAX_ATTEMPTS: i64 = 20;
    type Outcome = (bool, Progress);

    fn name(&self) -> String {
        self.run.to_string()
    }

    fn prepare(&mut self, tx: &mut Tx) -> Result<(), Stop> {
        (self.step, self.prepared) = (tx.next_number(), Some(tx.require(&self.run)?));
        Ok(())
    }

    async fn call(&self, node: &Rc<Node>, attempt: i64) -> Result<Self::Outcome, Setback> {
        self.step(node).await.or_else(|stop| match Problem::from(stop).detail {
            cause if attempt < ATTEMPTS => Err(Setback::Retry(cause)),
            cause => Ok((
                false,
                Progress {
                    found: vec![Finding::new(FindingKind::AuditAway, None, cause)],
                    is_done: true,
                    ..Progress::default()
                },
            )),
        })
    }

    fn settle(&self, (is_fresh, progress): &Self::Outcome, tx: &mut Tx) -> Result<Next, Stop> {
        let mut run: Run = tx.require(&self.run)?;
        let Json(work) = &mut run.work;
        if *is_fresh {
            work.problems.clear();
        }
        (work.last_step, work.start, work.replayed, work.head) =
            (self.step, progress.start, progress.replayed, Some(progress.head));
        // Where the two ledgers disagree, neither is a safe thing to rebuild from.
        let is_doubtful = |it: &Finding| matches!(it.kind, FindingKind::ChainBroken | FindingKind::LedgersDiffer);
        let repairs = run.kind == Kind::Rebuild && !work.problems.iter().chain(&progress.found).any(is_doubtful);
        for finding in progress.found.iter().cloned() {
            let list = if repairs && finding.kind == FindingKind::BalanceWrong {
                &mut work.repairs
            } else {
                &mut work.problems
            };
            // The list may be full, but a doubt must still be in it.
            if list.len() < FINDINGS_KEPT || (is_doubtful(&finding) && !list.iter().any(is_doubtful)) {
                list.push(finding);
            }
        }
        for excess in progress.excesses.iter().filter(|_| repairs) {
            // By its number, since its customer may have been erased meanwhile.
            let AccountName { id, .. } = tx.require(&excess.account)?;
            correct(tx, &id, excess.funds, excess.entries_agree)?;
            work.repaired += 1;
        }
        if progress.is_done {
            let kind = match run.kind {
                _ if !work.problems.is_empty() => "audit.failed",
                Kind::Verification => "audit.verified",
                Kind::Rebuild => "audit.rebuilt",
            };
            tx.emit(kind, &AuditEvent { id: &run.id, problems: work.problems.len(), repaired: work.repaired });
            run.finished_at = Some(tx.now());
            tx.signal(run.id.clone());
        }
        tx.put(run);
        Ok(if progress.is_done { Next::Done } else { Next::Again(tx.now()) })
    }
}
