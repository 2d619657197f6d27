//! Finding flows, and moving on those that are stuck.

use once::{
    Id, Problem, Reason, Stop, Tx,
    outbox::Retried,
    params,
    store::{Cell, to_json},
    web::{Access, Call, Page, Paging, Reply, Route},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::flows::{accepted, cancel, cancels, get, reads, show};
use crate::{
    call::{REPLY_BYTES, StepCall},
    course::{Attempt, Outcome, Phase, Progress, branch_id},
    flow::{Flow, Kind, LOADED_BYTES, STORED_BYTES, State},
    participant::Participant,
    view::FlowView,
};

pub const ROUTES: &[Route] = &[
    Route::get(
        "/v1/admin/flows",
        Access::Admin,
        |call| Box::pin(list(call)),
        |doc| {
            doc.summary("list_flows", "List flows by state, participant and age").query::<FlowQuery>();
            doc.reply::<Page<FlowView>>(200, "Flows, newest first");
        },
    ),
    Route::post(
        "/v1/admin/flows/retry",
        Access::Admin,
        |call| Box::pin(retry_many(call)),
        |doc| {
            doc.summary("retry_flows", "Make up to 1,000 calls that are backing off due now").body::<RetryFlows>();
            doc.reply::<Retried>(200, "They are due").refusals(404, &["not_found"]);
        },
    ),
    Route::get(
        "/v1/admin/flows/{id}",
        Access::Admin,
        |call| Box::pin(get(call, None)),
        |doc| reads(doc.summary("get_flow", "Read a flow of any kind")),
    ),
    Route::post(
        "/v1/admin/flows/{id}/retry",
        Access::Admin,
        |call| Box::pin(retry(call)),
        |doc| changes(doc.summary("retry_flow", "Make one flow's calls due now, also if it is in doubt")),
    ),
    Route::post(
        "/v1/admin/flows/{id}/cancel",
        Access::Admin,
        |call| Box::pin(cancel(call, None)),
        |doc| cancels(doc.summary("cancel_flow", "Roll back a flow that is not yet decided")),
    ),
    Route::post(
        "/v1/admin/flows/{id}/settle",
        Access::Admin,
        |call| Box::pin(settle(call)),
        |doc| {
            changes(doc.summary("settle_flow_step", "Answer a call on its participant's behalf").body::<Settlement>());
            doc.refusals(409, &["not_asking"]);
        },
    ),
];

fn changes(doc: &mut once::web::openapi::Operation) {
    reads(doc);
    doc.reply::<FlowView>(202, "It is still pending");
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FlowQuery {
    /// `pending` includes those that are `stuck`.
    status: Option<State>,
    kind: Option<Kind>,
    participant: Option<Id>,
    older_than_ms: Option<u64>,
    after: Option<String>,
    limit: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RetryFlows {
    /// The default is all.
    participant: Option<Id>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settlement {
    branch_id: String,
    /// The step's `asking`. If the flow has moved on since you looked, nothing is settled.
    op: String,
    outcome: Finding,
    /// How you know. It is kept in the step's history.
    reason: Reason,
    /// Stands for the participant's reply, if a later step uses it.
    reply: Option<serde_json::Value>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "SettledOutcome")]
enum Finding {
    Done,
    Refused,
}

impl FlowQuery {
    fn page(&self, tx: &mut Tx, paging: &Paging) -> Result<Page<FlowView>, Stop> {
        let mut before = paging.before_number()?;
        if let Some(age_ms) = self.older_than_ms {
            let latest =
                "SELECT number FROM flows WHERE created_at <= ?1 ORDER BY created_at DESC, number DESC LIMIT 1";
            let born_by = tx.now().plus_ms(-(age_ms.min(i64::MAX as u64) as i64));
            before = before.min(tx.scalar(latest, params![born_by])?.unwrap_or(0) + 1);
        }
        // Words are spelled out, so that the database can see that its partial index serves.
        let mut filters = match self.status {
            None => String::new(),
            Some(State::Committed) => " AND state = 'committed'".into(),
            Some(State::Pending) => " AND state <> 'committed' AND state IN ('pending', 'stuck')".into(),
            Some(state) => format!(" AND state <> 'committed' AND state = '{}'", state.word()),
        };
        // Few flows are not committed, so for those the expression keeps the database from the index of kinds.
        let column = if matches!(self.status, None | Some(State::Committed)) { "kind" } else { "kind || ''" };
        filters.extend(self.kind.map(|kind| format!(" AND {column} = '{}'", kind.word())));
        let mut parameters = params![before, paging.rows_to_read()?];
        parameters.extend(self.participant.as_deref().map(Cell::to_value));
        let clause = match (&self.participant, self.status) {
            (None, _) => format!("WHERE number < ?1{filters} ORDER BY number DESC LIMIT ?2"),
            (Some(_), Some(State::Pending | State::Stuck)) => format!(
                "WHERE number < ?1{filters} AND EXISTS (SELECT 1 FROM flow_parties WHERE participant = ?3 AND flow = number) \
                 ORDER BY number DESC LIMIT ?2"
            ),
            (Some(_), _) => {
                format!(
                    "JOIN flow_parties ON flow = number WHERE participant = ?3 AND flow < ?1{filters} ORDER BY flow DESC LIMIT ?2"
                )
            }
        };
        let sizes = format!("SELECT {STORED_BYTES} FROM flows {clause}");
        let sizes = tx.query(&sizes, parameters.clone())?;
        let (found, mut bytes, mut count) = (sizes.len(), 0, 0);
        for mut size in sizes.into_iter().take(paging.rows_to_read()? as usize - 1) {
            bytes += size.take::<i64>("size")?;
            count += i64::from(count == 0 || bytes <= LOADED_BYTES);
        }
        parameters[1] = count.to_value();
        let flows = tx.scan::<Flow>(&clause, parameters)?;
        let next = flows.last().filter(|_| flows.len() < found).map(|last| last.number.0.to_string());
        let data = flows.iter().map(|flow| FlowView::brief(tx, flow)).collect::<Result<_, _>>()?;
        Ok(Page { data, next })
    }
}

async fn list(call: Call) -> Result<Reply, Stop> {
    let query: FlowQuery = call.query()?;
    let paging = Paging { after: query.after.clone(), limit: query.limit };
    Ok(Reply::json(200, &call.node.read(|tx| query.page(tx, &paging)).await?))
}

async fn retry_many(call: Call) -> Result<Reply, Stop> {
    let RetryFlows { participant } = call.json()?;
    call.commit(move |tx: &mut Tx| {
        participant.iter().try_for_each(|name| Participant::named(tx, name).map(drop))?;
        Ok(Reply::json(
            200,
            &Retried { retried: tx.retry_now::<StepCall>(participant.as_ref().map(|name| name.as_str()))? },
        ))
    })
    .await
}

/// The calls that a flow is making or may have made, each with its `op`.
fn open_calls(flow: &Flow) -> Vec<(StepCall, &'static str)> {
    let remotes = flow.course.steps.iter().enumerate().filter_map(|(position, step)| Some((position, step.remote()?)));
    let turns = remotes.flat_map(|(position, remote)| remote.calls.keys().map(move |phase| (position, remote, *phase)));
    turns
        .filter(|(_, remote, phase)| match remote.progress(*phase) {
            Progress::Idle => flow.course.in_doubt && *phase == Phase::Act,
            progress => progress == Progress::Asking,
        })
        .map(|(at, remote, phase)| {
            (StepCall::new(flow.number, at, phase, &remote.participant), remote.protocol.op(phase))
        })
        .collect()
}

async fn retry(call: Call) -> Result<Reply, Stop> {
    call.no_body()?;
    let id: Id = call.parsed("id")?;
    let retry = move |tx: &mut Tx| {
        let mut flow = Flow::named(tx, &id, None)?;
        flow.end_doubt(tx)?;
        open_calls(&flow.advance(tx)?).iter().try_for_each(|(call, _)| tx.schedule(call, tx.now()))?;
        Ok(accepted(&id))
    };
    show(&call, call.commit(retry).await?).await
}

async fn settle(call: Call) -> Result<Reply, Stop> {
    let (Settlement { branch_id: branch, op, outcome, reason, reply }, id): (_, Id) =
        (call.json()?, call.parsed("id")?);
    let reply = reply.map(|reply| to_json(&reply));
    if reply.as_ref().is_some_and(|reply| reply.len() > REPLY_BYTES) {
        return Err(Problem::malformed(format!("`reply` has at most {REPLY_BYTES} bytes.")).into());
    }
    let settle = move |tx: &mut Tx| {
        let mut flow = Flow::named(tx, &id, None)?;
        let open =
            open_calls(&flow).into_iter().find(|(call, asked)| branch_id(call.position) == branch && *asked == op);
        let (call, _) = open.ok_or_else(|| {
            Problem::new(409, "not_asking", "That step is not being asked that op. Read the flow again.")
        })?;
        if outcome == Finding::Refused && call.phase > Phase::Act {
            return Err(Problem::malformed("A confirmation or a compensation can only be settled as `done`.").into());
        }
        let outcome = if outcome == Finding::Done { Outcome::Done } else { Outcome::Refused };
        let attempt =
            Attempt { at: tx.now(), outcome, status: None, detail: Some(format!("Settled by hand: {}", &*reason)) };
        flow.hear(tx, &call, attempt, reply.clone())?;
        flow.end_doubt(tx)?;
        flow.advance(tx).map(|flow| accepted(&flow.id))
    };
    show(&call, call.commit(settle).await?).await
}
