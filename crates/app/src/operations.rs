//! The routes that span every subject.

use std::rc::Rc;

use once::{
    Node, Stop, Tx,
    journal::{self, Event},
    outbox::{self, BackOff, Drained, WAKE_HEADER},
    web::{Access, ApiKeys, Call, Page, Paging, Reply, Route},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::{PRESENTERS, TASKS};

pub const DRAIN: &[Route] = &[Route::post(
    "/v1/drain",
    Access::Admin,
    |call| Box::pin(drain(call)),
    |doc| {
        doc.summary("drain", "Run the tasks that are due").prefer("`respond-async` answers 202 at once.");
        doc.reply::<Drained>(200, "They have had their turn").reply::<serde_json::Value>(202, "They are being run");
    },
)];

pub const ROUTES: &[Route] = &[
    Route::get(
        "/healthz",
        Access::Open,
        |call| Box::pin(health(call)),
        |doc| {
            doc.summary("get_health", "Check the settings and the database").reply::<Health>(200, "Both are sound");
            doc.refusals(503, &["setting_missing", "setting_malformed", "storage_busy", "storage_unavailable"]);
        },
    ),
    Route::get(
        "/openapi.json",
        Access::Open,
        |_| Box::pin(openapi()),
        |doc| {
            doc.summary("get_openapi", "Read this document").reply::<serde_json::Value>(200, "OpenAPI 3.1");
        },
    ),
    Route::get(
        "/v1/events",
        Access::App,
        |call| Box::pin(events(call)),
        |doc| {
            doc.summary("list_events", "Read everything that happened").query::<Paging>();
            doc.reply::<Page<Event>>(200, "Events in commit order");
        },
    ),
];

#[derive(Serialize, JsonSchema)]
struct Health {
    status: &'static str,
    /// `ready`, or the setting that receipts and notifications still need.
    apple: String,
    /// `ready`, or the setting that reconciliation still needs.
    reconciliation: String,
}

async fn drain(call: Call) -> Result<Reply, Stop> {
    call.no_body()?;
    call.node.configured::<BackOff>()?;
    let reply = if call.preference("respond-async").is_some() {
        outbox::start_draining(&call.node, TASKS);
        Reply::json(202, &json!({}))
    } else {
        Reply::json(200, &outbox::drain(&call.node, TASKS).await?)
    };
    if call.header_items(WAKE_HEADER).next().is_none() {
        tick(&call.node).await?;
    }
    // Draining twice does no harm, so a key has only the reply to fix.
    if call.key()?.is_some() { call.commit(move |_: &mut Tx| Ok(reply.clone())).await } else { Ok(reply) }
}

/// What a scheduler's call sees to, besides the tasks.
async fn tick(node: &Rc<Node>) -> Result<(), Stop> {
    once::commit::sweep_tokens(node);
    // One that fails must not keep the others from their turn.
    let chores = [
        audit::tick(node).await,
        oversight::note_tick(node).await,
        purchases::keep_daily_schedule(node).await,
        node.commit_if_needed(bank_reconciliation::keep_daily_schedule).await,
    ];
    chores.into_iter().collect()
}

async fn health(call: Call) -> Result<Reply, Stop> {
    call.node.configured::<ApiKeys>()?;
    call.node.configured::<BackOff>()?;
    archive::check_settings(&call.node)?;
    let [apple, reconciliation] = purchases::check_settings(&call.node)?;
    call.node.read(|_| Ok(())).await?;
    Ok(Reply::json(200, &Health { status: "ok", apple, reconciliation }))
}

async fn openapi() -> Result<Reply, Stop> {
    Ok(Reply::text(200, "application/json", include_str!("../../../openapi.json").into()))
}

async fn events(call: Call) -> Result<Reply, Stop> {
    let paging: Paging = call.query()?;
    Ok(Reply::json(200, &call.node.read(|tx| journal::page(tx, &paging, PRESENTERS)).await?))
}
