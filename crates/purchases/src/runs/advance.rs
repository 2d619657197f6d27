//! The task that takes a run one step further.

use std::rc::Rc;

use appstore::{Environment, api::Failure};
use futures::future::try_join_all;
use once::{
    DAY_MS, Node, Stop, Timestamp, Tx,
    outbox::{BackOff, Next, Setback, Task},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Finding, Job, Kind, Question, Run, Stage,
    client::{self, Asked, Found},
    errands, import, reconcile,
};
use crate::settings::{Rules, ServerApi};

/// Calls at once. Their results make one short commit, so live requests hardly wait for the lock.
const JOBS: usize = 16;
/// About a minute at the default back-off.
const MAX_FAILURES: i64 = 7;
const MAX_RUN_MS: i64 = 3 * DAY_MS;

#[derive(Serialize, Deserialize)]
pub struct Advance {
    pub run_id: String,
}

pub struct Step {
    /// For each of the run's jobs, or why none could be asked.
    asked: Result<Vec<Asked>, String>,
    rules: Rules,
    back_off: Rc<BackOff>,
}

impl Task for Advance {
    const KIND: &'static str = "apple_run";
    /// Room for an operator's errands beside a reconciliation and an import.
    const MAX_IN_FLIGHT: i64 = 8;
    const MAX_ATTEMPTS: i64 = 20;
    type Outcome = Step;

    fn name(&self) -> String {
        self.run_id.clone()
    }

    async fn call(&self, node: &Rc<Node>, _: i64) -> Result<Step, Setback> {
        let (rules, back_off) = (*node.configured().map_err(Stop::from)?, node.configured().map_err(Stop::from)?);
        let run = node.read(|tx| Ok(tx.require::<Run>(&self.run_id)?)).await?;
        if is_over(&run) && (run.error.is_some() || run.work.unrepaired > 0) {
            let fields = json!({"id": run.id, "kind": run.kind, "unrepaired": run.work.unrepaired, "cause": run.error});
            node.log("error", "run_needs_attention", fields);
        }
        let asked = match node.configured::<ServerApi>() {
            _ if run.work.jobs.is_empty() => Ok(Vec::new()),
            Ok(api) => Ok(try_join_all(run.work.jobs.iter().map(|job| client::ask(node, &api, job))).await?),
            Err(problem) => Err(problem.detail),
        };
        Ok(Step { asked, rules, back_off })
    }

    fn settle(&self, step: &Step, tx: &mut Tx) -> Result<Next, Stop> {
        let mut run: Run = tx.require(&self.run_id)?;
        if is_over(&run) {
            finish(tx, run);
            return Ok(Next::Done);
        }
        let (jobs, mut due) = (std::mem::take(&mut run.work.jobs), tx.now());
        match &step.asked {
            Err(cause) => run.fail(cause.clone()),
            Ok(asked) => {
                for (job, asked) in jobs.into_iter().zip(asked) {
                    due = due.max(follow(tx, &mut run, job, asked, step)?);
                }
            }
        }
        if tx.now().ms_since(run.started_at) > MAX_RUN_MS {
            run.fail("It did not end within three days. Apple may be limiting our calls.".into());
        }
        refill(tx, &mut run)?;
        tx.put(run);
        Ok(Next::Again(due))
    }
}

fn is_over(run: &Run) -> bool {
    run.work.jobs.is_empty() && run.work.stage == Stage::Over
}

fn finish(tx: &mut Tx, run: Run) {
    if let Some(subject) = run.kind.subject() {
        let kind = format!("{subject}.{}", if run.error.is_some() { "failed" } else { "done" });
        tx.emit(
            &kind,
            &crate::events::RunEvent { id: &run.id, repaired: run.work.repaired, unrepaired: run.work.unrepaired },
        );
    }
    tx.put(Run { running_kind: None, finished_at: Some(tx.now()), ..run });
}

/// Puts the job's successors in the run, and returns the earliest time for the next step.
fn follow(tx: &mut Tx, run: &mut Run, mut job: Job, asked: &Asked, step: &Step) -> Result<Timestamp, Stop> {
    let answer = match asked {
        Asked::Answered(answer) => answer,
        Asked::NotYet { until_ms } => {
            run.work.jobs.push(job);
            return Ok(Timestamp::from_ms(*until_ms));
        }
    };
    run.work.calls += 1;
    let mut due = tx.now();
    let awaits_test = matches!(job.question, Question::TestStatus { .. });
    match answer {
        Ok(found) if found.has_more && found.cursor == job.cursor => {
            give_up(tx, run, &job, "unreadable_page", "Apple gives the same page again")
        }
        Ok(found) if !awaits_test || !found.send_results.is_empty() => take(tx, run, job, found, &step.rules)?,
        Err(Failure::RateLimited { until_ms }) => {
            due = Timestamp::from_ms(*until_ms);
            run.work.jobs.push(job);
        }
        Err(Failure::Unauthorized) => try_elsewhere(tx, run, job),
        Err(Failure::NotFound) if !awaits_test => try_elsewhere(tx, run, Job { was_let_in: true, ..job }),
        Err(Failure::StaleCursor) if job.cursor.is_some() && !job.restarted => {
            run.work.jobs.push(Job { cursor: None, restarted: true, ..job });
        }
        Err(Failure::StaleCursor) => give_up(tx, run, &job, "unreadable_page", "Apple refuses its own cursor"),
        Err(Failure::Unreadable(cause) | Failure::Refused(cause)) => give_up(tx, run, &job, "unreadable_page", cause),
        Ok(_) | Err(Failure::NotFound | Failure::Retry(_)) => {
            job.failures += 1;
            let cause =
                if let Err(Failure::Retry(cause)) = answer { cause } else { "the test notification has no result" };
            // Some endpoints allow one call a second, which is less than the client's windows can keep to.
            let spacing_ms = 1_000 / i64::from(job.query().per_second(job.places[0].environment));
            due = due.plus_ms(step.back_off.delay_ms(job.failures, tx.random()).max(spacing_ms));
            if job.failures < MAX_FAILURES {
                run.work.jobs.push(job);
            } else if matches!(job.question, Question::History { .. } | Question::Statuses { .. })
                && run.work.given_up < JOBS
            {
                // It may be this one account. If it is an outage, the next ones fail as well.
                run.work.given_up += 1;
                give_up(tx, run, &job, "unanswered", cause);
            } else if job.places[0].environment == Environment::Sandbox {
                give_up(tx, run, &job, "unanswered", &format!("Apple's sandbox did not answer: {cause}"));
            } else {
                run.fail(format!("Apple did not answer in {MAX_FAILURES} tries: {cause}."));
            }
        }
    }
    Ok(if run.error.is_some() { tx.now() } else { due })
}

fn take(tx: &mut Tx, run: &mut Run, mut job: Job, found: &Found, rules: &Rules) -> Result<(), Stop> {
    for cause in &found.unreadable {
        run.report(tx, job.describe(Finding::unrepaired("unreadable_payload", cause)));
    }
    job.skipped |= !found.unreadable.is_empty();
    job.places.truncate(1);
    (job.failures, job.was_let_in, run.work.given_up) = (0, true, 0);
    match job.question {
        Question::Notifications { .. } => reconcile::take_notifications(tx, run, job, found, rules),
        Question::History { .. } => reconcile::take_history(tx, run, job, found, rules),
        Question::Statuses { .. } => reconcile::take_statuses(tx, run, found, rules),
        Question::Order { .. } => errands::take_order(tx, run, found, rules),
        Question::SendTest | Question::TestStatus { .. } => errands::take_test(tx, run, job, found),
    }
}

/// An app with no release yet gets 401 from Production, so that alone does not condemn the key.
fn try_elsewhere(tx: &mut Tx, run: &mut Run, mut job: Job) {
    let place = job.places.remove(0);
    let is_feed = matches!(job.question, Question::Notifications { .. });
    if !job.places.is_empty() {
        run.work.jobs.push(Job { cursor: None, ..job });
    } else if job.was_let_in {
        give_up(
            tx,
            run,
            &job,
            "unknown_to_apple",
            "Apple knows no such id, or answers 401 in the environment that has it",
        );
    } else if !(is_feed && place.environment == Environment::Production) {
        let settings = "`apple_issuer_id`, `apple_key_id` and `apple_private_key`";
        run.fail(format!("Apple answered 401 for {}. Check {settings}.", place.bundle_id));
    }
}

/// An errand has only the one job, so it fails. Other runs report it and go on, and revoke nothing.
fn give_up(tx: &mut Tx, run: &mut Run, job: &Job, kind: &str, cause: &str) {
    match run.kind {
        Kind::Apple | Kind::Import => run.report(tx, job.describe(Finding::unrepaired(kind, format!("{cause}.")))),
        Kind::OrderLookup | Kind::TestNotification => run.fail(format!("{cause}.")),
    }
}

fn refill(tx: &mut Tx, run: &mut Run) -> Result<(), Stop> {
    if run.error.is_some() {
        run.work.jobs.clear();
        if run.work.stage != Stage::ClearImportRows {
            run.work.stage = if run.kind == Kind::Import { Stage::ClearImportRows } else { Stage::Over };
        }
    }
    let room = JOBS.saturating_sub(run.work.jobs.len()) as i64;
    match run.work.stage.clone() {
        _ if room == 0 => Ok(()),
        Stage::KnownAccounts { after } => reconcile::next_known_accounts(tx, run, after, room),
        Stage::UnwalkedPurchases { after } => reconcile::next_unwalked(tx, run, &after, room),
        Stage::ImportRows { after, places } => import::next_rows(tx, run, after, places, room),
        Stage::ClearImportRows => import::clear_rows(tx, run),
        Stage::Over => Ok(()),
    }
}
