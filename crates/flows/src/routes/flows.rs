//! Starting, reading and cancelling transactions, bank transfers and orders.

use std::{cell::Cell, rc::Rc};

use once::{
    Command, Id, Problem, Stop, Tx, Wait,
    keys::{Key, Keyed},
    web::{Access, Call, Reply, Route, openapi::Operation},
};
use serde_json::json;

use crate::{
    STEP_TASKS,
    flow::Flow,
    kinds::{Draft, Recipe, bank_transfer::NewBankTransfer, order::NewOrder, transaction::NewTransaction},
    timers::ExpireFlows,
    view::{FlowView, Status},
};

/// The instance that starts a flow is usually the one that ends it, and it says so at once.
const LISTEN_MS: i64 = 100;
const POLL_MS: i64 = 25;

pub const ROUTES: &[Route] = &[
    Route::post(
        "/v1/transactions",
        Access::App,
        |call| Box::pin(async move { start(&call, call.json::<NewTransaction>()?.check()?).await }),
        |doc| {
            starts(
                doc.summary("start_transaction", "Run a saga, or a two- or three-phase commit")
                    .body::<NewTransaction>(),
            );
            doc.refusals(422, &["unknown_participant", "same_account", "reserved_account"])
                .refusals(503, &["lock_crowded"]);
        },
    ),
    Route::get(
        "/v1/transactions/{id}",
        Access::App,
        |call| Box::pin(get(call, Some("transaction"))),
        |doc| reads(doc.summary("get_transaction", "Read a transaction and its steps")),
    ),
    Route::post(
        "/v1/transactions/{id}/cancel",
        Access::App,
        |call| Box::pin(cancel(call, Some("transaction"))),
        |doc| cancels(doc.summary("cancel_transaction", "Roll back a transaction that is not yet decided")),
    ),
    Route::post(
        "/v1/bank-transfers",
        Access::App,
        |call| Box::pin(async move { start(&call, call.json::<NewBankTransfer>()?.check()?).await }),
        |doc| {
            starts(
                doc.summary("start_bank_transfer", "Move money between banks, or to or from one")
                    .body::<NewBankTransfer>(),
            );
            let codes =
                ["unknown_participant", "unknown_account", "asset_mismatch", "same_account", "reserved_account"];
            doc.refusals(422, &codes);
        },
    ),
    Route::get(
        "/v1/bank-transfers/{id}",
        Access::App,
        |call| Box::pin(get(call, Some("bank_transfer"))),
        |doc| reads(doc.summary("get_bank_transfer", "Read a bank transfer and its stage")),
    ),
    Route::post(
        "/v1/bank-transfers/{id}/cancel",
        Access::App,
        |call| Box::pin(cancel(call, Some("bank_transfer"))),
        |doc| cancels(doc.summary("cancel_bank_transfer", "Stop a bank transfer before the payee's bank is asked")),
    ),
    Route::post(
        "/v1/orders",
        Access::App,
        |call| Box::pin(async move { start(&call, call.json::<NewOrder>()?.check()?).await }),
        |doc| {
            starts(doc.summary("start_order", "Reserve stock and take payment").body::<NewOrder>());
            doc.refusals(422, &["unknown_participant", "same_account", "reserved_account", "overflow"]);
        },
    ),
    Route::get(
        "/v1/orders/{id}",
        Access::App,
        |call| Box::pin(get(call, Some("order"))),
        |doc| reads(doc.summary("get_order", "Read an order and its steps")),
    ),
    Route::post(
        "/v1/orders/{id}/cancel",
        Access::App,
        |call| Box::pin(cancel(call, Some("order"))),
        |doc| cancels(doc.summary("cancel_order", "Undo an order that is not yet paid")),
    ),
];

const WAIT: &str = "`wait=N` holds the reply for up to N seconds, until the flow has ended.";

fn answers<'a, 'b>(doc: &'a mut Operation<'b>) -> &'a mut Operation<'b> {
    doc.prefer(WAIT).reply::<FlowView>(202, "It is pending").reply::<FlowView>(200, "It has ended: see `status`")
}

fn starts(doc: &mut Operation) {
    answers(doc).key_required();
}

pub(super) fn reads(doc: &mut Operation) {
    doc.prefer(WAIT).reply::<FlowView>(200, "The flow").refusals(404, &["not_found"]);
}

pub(super) fn cancels(doc: &mut Operation) {
    answers(doc).refusals(404, &["not_found"]).refusals(409, &["already_decided", "in_doubt"]);
}

/// The last field is where it leaves the flow as it first stood, which saves reading it back.
struct Start<R>(Key, R, Rc<Cell<Option<FlowView>>>);

impl<R: Recipe> Command for Start<R> {
    type Output = Reply;

    fn prefetch(&self, tx: &mut Tx) {
        tx.want_task(&ExpireFlows);
        self.1.prefetch(tx);
    }

    fn decide(&self, tx: &mut Tx) -> Result<Reply, Stop> {
        // 34 letters and digits, which fit a bank's end-to-end id and survive its statements.
        let id = format!("ow{:032x}", self.0.digest(tx));
        let Draft { kind, course, timeout_ms } = self.1.draft(tx, &id)?;
        let flow = Flow::start(tx, id.clone(), kind, course, timeout_ms)?;
        self.2.set(Some(FlowView::of(tx, &flow)?));
        Ok(accepted(&id))
    }
}

/// What a key keeps. Every reply shows the flow as it stands then.
pub(super) fn accepted(id: &str) -> Reply {
    Reply::json(202, &json!({"id": id}))
}

async fn start(call: &Call, recipe: impl Recipe) -> Result<Reply, Stop> {
    let key = call.key()?.ok_or_else(Key::missing)?;
    call.node.run_tasks(&[STEP_TASKS]);
    let first_view = Rc::<Cell<_>>::default();
    let reply = call.node.commit(Keyed(key.clone(), Start(key, recipe, first_view.clone()))).await?;
    match first_view.take().filter(|_| reply.status == 202 && !reply.replayed) {
        Some(view) if view.status != Status::Pending => Ok(Reply::json(200, &view)),
        Some(view) if call.wait_ms() == 0 => Ok(Reply::json(202, &view)),
        Some(view) => match call.node.listen(&view.id, LISTEN_MS).await.flatten() {
            Some(ended) => Ok(Reply::text(200, "application/json", ended)),
            None => show(call, reply).await,
        },
        None => show(call, reply).await,
    }
}

pub(super) async fn show(call: &Call, reply: Reply) -> Result<Reply, Stop> {
    let Some(id) = reply.accepted_id()? else { return Ok(reply) };
    let (has_ended, view) = follow(call, &id, None).await?;
    Ok(reply.updated(if has_ended { 200 } else { 202 }, &view))
}

async fn follow(call: &Call, id: &String, subject: Option<&str>) -> Result<(bool, FlowView), Stop> {
    let read = |tx: &mut Tx| {
        let flow = Flow::named(tx, id, subject)?;
        Ok((flow.ended_at.is_some(), FlowView::of(tx, &flow)?))
    };
    let wait = Wait { limit_ms: call.wait_ms(), topic: id, pause_ms: POLL_MS };
    call.node.wait(wait, read, |(has_ended, _)| *has_ended).await
}

pub(super) async fn get(call: Call, subject: Option<&str>) -> Result<Reply, Stop> {
    let id: Id = call.parsed("id")?;
    Ok(Reply::json(200, &follow(&call, &id, subject).await?.1))
}

pub(super) async fn cancel(call: Call, subject: Option<&'static str>) -> Result<Reply, Stop> {
    call.no_body()?;
    let id: Id = call.parsed("id")?;
    let cancel = move |tx: &mut Tx| {
        let flow = Flow::named(tx, &id, subject)?;
        if flow.course.in_doubt && subject.is_some() {
            let cause = "The database was restored, and this flow may have been decided since. An operator must look.";
            return Err(Problem::new(409, "in_doubt", cause).into());
        }
        flow.cancel(tx).map(|flow| accepted(&flow.id))
    };
    show(&call, call.commit(cancel).await?).await
}
