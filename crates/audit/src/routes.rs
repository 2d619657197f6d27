//! Reading, verifying, snapshotting, rebuilding and resetting.

use once::{
    Id, Problem, Stop, Tx, Wait,
    store::Mode,
    web::{Access, Call, Reply, Route, openapi::Operation},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    chain::Head,
    follow::follow,
    run::{AuditEvent, Kind, Run, Work},
    snapshot,
    vault::{self, Vault},
    view::{RunView, Status},
};

/// Most books are checked within this, so that the caller need not poll.
const WAIT_MS: i64 = 20_000;

pub const ROUTES: &[Route] = &[
    Route::get(
        "/v1/admin/audit",
        Access::Admin,
        |call| {
            Box::pin(
                async move { Ok(Reply::json(200, &call.node.read(|tx| Ok(Status::read(&call.node, tx)?)).await?)) },
            )
        },
        |doc| {
            doc.summary("get_audit", "Read the audit ledger's head and lag").reply::<Status>(200, "How it stands");
        },
    ),
    Route::post(
        "/v1/admin/audit/verify",
        Access::Admin,
        |call| Box::pin(verify(call)),
        |doc| starts(doc.summary("verify_books", "Check the books against the audit ledger").body::<Verify>()),
    ),
    Route::post(
        "/v1/admin/audit/rebuild",
        Access::Admin,
        |call| Box::pin(rebuild(call)),
        |doc| starts(doc.summary("rebuild_balances", "Put damaged balances right from the journal").body::<Rebuild>()),
    ),
    Route::get(
        "/v1/admin/audit/verifications/{id}",
        Access::Admin,
        |call| Box::pin(get(call)),
        |doc| {
            doc.summary("get_audit_run", "Read a verification or a rebuild").prefer("`wait=N` waits for it to end.");
            doc.reply::<RunView>(200, "The run").refusals(404, &["not_found"]);
        },
    ),
    Route::post(
        "/v1/admin/audit/snapshots",
        Access::Admin,
        |call| Box::pin(take_snapshot(call)),
        |doc| {
            doc.summary("take_snapshot", "Snapshot the balances now").reply::<Head>(200, "Where it was taken");
        },
    ),
    Route::post(
        "/v1/admin/audit/reset",
        Access::Admin,
        |call| Box::pin(reset(call)),
        |doc| {
            doc.summary("reset_audit", "Empty the audit ledger, so that it copies the journal as it is now")
                .body::<Reset>();
            doc.reply::<Head>(200, "The head that it had");
        },
    ),
];

fn starts(doc: &mut Operation) {
    doc.prefer("`wait=N` holds the reply for up to N seconds. The default is 20.");
    doc.reply::<RunView>(200, "It has ended: see `ok`").reply::<RunView>(202, "It is running");
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Verify {
    /// One that you kept. The chain must still give it.
    head: Option<Head>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rebuild {
    /// `true` replays the whole journal, and uses no snapshot.
    full: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reset {
    /// Must be `true`: a reset destroys the evidence of any edit to the main database.
    confirm: bool,
}

async fn follow_run(call: &Call, id: &String, limit_ms: i64) -> Result<RunView, Stop> {
    let load = |tx: &mut Tx| Ok(tx.find::<Run>(id)?.pop().ok_or_else(|| Problem::not_found("No run has this id."))?);
    let run = call.node.wait(Wait { limit_ms, topic: id, pause_ms: 0 }, load, |run| run.finished_at.is_some()).await?;
    call.node.read(|tx| Ok(RunView::of(tx, run.clone()))).await
}

async fn start(call: Call, kind: Kind, work: Work) -> Result<Reply, Stop> {
    Vault::of(&call.node)?;
    let reply = call
        .commit(move |tx: &mut Tx| Ok(Reply::json(202, &json!({"id": Run::start(tx, kind, work.clone())?.id}))))
        .await?;
    let Some(id) = reply.accepted_id()? else { return Ok(reply) };
    let run = follow_run(&call, &id, call.preference("wait").map_or(WAIT_MS, |_| call.wait_ms())).await?;
    Ok(reply.updated(if run.finished_at.is_some() { 200 } else { 202 }, &run))
}

async fn verify(call: Call) -> Result<Reply, Stop> {
    let work = Work { kept_head: call.json::<Verify>()?.head, ..Work::default() };
    start(call, Kind::Verification, work).await
}

async fn rebuild(call: Call) -> Result<Reply, Stop> {
    let work = Work { uses_snapshot: call.json::<Rebuild>()?.full != Some(true), ..Work::default() };
    start(call, Kind::Rebuild, work).await
}

async fn get(call: Call) -> Result<Reply, Stop> {
    Ok(Reply::json(200, &follow_run(&call, &call.parsed::<Id>("id")?.into(), call.wait_ms()).await?))
}

/// The two databases share no transaction, so a key that has been used keeps the change from being made again.
async fn change(
    call: &Call,
    edit: fn(&mut Tx) -> Result<Head, once::Fault>,
    event: Option<&'static str>,
) -> Result<Reply, Stop> {
    let key = call.key()?;
    let is_replay = call.node.read(|tx| Ok(key.as_ref().map_or(Ok(false), |key| key.is_used(tx))?)).await?;
    let head = if is_replay { Head::default() } else { Vault::of(&call.node)?.transact(Mode::Write, edit).await? };
    call.commit(move |tx: &mut Tx| {
        event.map(|kind| tx.emit(kind, &AuditEvent { id: &String::from(head.hash), problems: 0, repaired: 0 }));
        Ok(Reply::json(200, &head))
    })
    .await
}

async fn take_snapshot(call: Call) -> Result<Reply, Stop> {
    call.no_body()?;
    follow(&call.node).await?;
    change(&call, snapshot::take, None).await
}

async fn reset(call: Call) -> Result<Reply, Stop> {
    if !call.json::<Reset>()?.confirm {
        return Err(Problem::malformed("`confirm` must be true.").into());
    }
    change(&call, |tx| vault::head(tx).and_then(|head| vault::clear(tx).map(|()| head)), Some("audit.reset")).await
}
