//! Starting and following the work that calls the App Store Server API.

use ledger::Asset;
use once::{
    Command, Fault, Id, Problem, Stop, Timestamp, Tx, params,
    web::{Access, Call, Page, Paging, Reply, Route, openapi::Operation},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::purchases::{OwnedPurchase, owned};
use crate::{
    customer::Customer,
    purchase::Purchase,
    runs::{Difference, Finding, Job, Kind, Place, Question, Run, Work, import, reconcile},
    settings::{Apple, ServerApi},
};

const IMPORT_BYTES: usize = 32 << 20;
const IMPORT_ROWS: usize = 100_000;

pub const ROUTES: &[Route] = &[
    Route::post(
        "/v1/admin/reconciliations",
        Access::Admin,
        |call| Box::pin(start_reconciliation(call)),
        |doc| {
            starts(
                doc.summary("start_reconciliation", "Reconcile with the App Store, unless a run is under way")
                    .body::<NewReconciliation>(),
            );
        },
    ),
    Route::get(
        "/v1/admin/reconciliations",
        Access::Admin,
        |call| Box::pin(list(call)),
        |doc| {
            doc.summary("list_reconciliations", "List reconciliations").query::<Paging>();
            doc.reply::<Page<RunView>>(200, "Newest first, without their differences");
        },
    ),
    Route::get(
        "/v1/admin/reconciliations/{id}",
        Access::Admin,
        |call| Box::pin(get(call, Kind::Apple)),
        |doc| {
            reads(doc.summary("get_reconciliation", "Read a reconciliation and its differences"));
        },
    ),
    Route::post(
        "/v1/admin/imports",
        Access::Admin,
        |call| Box::pin(start_import(call)),
        |doc| {
            starts(doc.summary("start_import", "Import customers from a CSV file").csv_body());
        },
    )
    .body_limit(IMPORT_BYTES),
    Route::get(
        "/v1/admin/imports/{id}",
        Access::Admin,
        |call| Box::pin(get(call, Kind::Import)),
        |doc| {
            reads(doc.summary("get_import", "Read an import's progress and problems"));
        },
    ),
    Route::post(
        "/v1/admin/order-lookups",
        Access::Admin,
        |call| Box::pin(look_up_order(call)),
        |doc| {
            starts(
                doc.summary("start_order_lookup", "Find purchases by the order id on Apple's invoice")
                    .body::<NewOrderLookup>(),
            );
        },
    ),
    Route::get(
        "/v1/admin/order-lookups/{id}",
        Access::Admin,
        |call| Box::pin(get(call, Kind::OrderLookup)),
        |doc| {
            reads(doc.summary("get_order_lookup", "Read an order's purchases and their customers"));
        },
    ),
    Route::post(
        "/v1/admin/test-notifications",
        Access::Admin,
        |call| Box::pin(send_test(call)),
        |doc| {
            starts(doc.summary("start_test_notification", "Have Apple send a test notification").body::<NewTest>());
        },
    ),
    Route::get(
        "/v1/admin/test-notifications/{id}",
        Access::Admin,
        |call| Box::pin(get(call, Kind::TestNotification)),
        |doc| {
            reads(doc.summary("get_test_notification", "See whether a test notification has arrived"));
        },
    ),
];

const WAIT: &str = "`wait=N` holds the reply for up to N seconds, until the run has ended.";

fn starts(doc: &mut Operation) {
    doc.prefer(WAIT).reply::<RunView>(202, "It is running").reply::<RunView>(200, "It has ended");
    doc.refusals(503, &["setting_missing"]);
}

fn reads(doc: &mut Operation) {
    doc.prefer(WAIT).query::<Paging>().reply::<RunView>(200, "The run").refusals(404, &["not_found"]);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewReconciliation {
    #[expect(dead_code, reason = "parsing it is the check")]
    kind: Counterpart,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Counterpart {
    Apple,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewOrderLookup {
    order_id: Id,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewTest {
    /// By default, the first in the setting.
    bundle_id: Option<String>,
    /// `Production` or `Sandbox`. By default Production, or Sandbox for an app with no release.
    environment: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Run")]
struct RunView {
    id: String,
    kind: Kind,
    /// `running`, `done` or `failed`.
    status: &'static str,
    /// Why it failed.
    error: Option<String>,
    started_at: Timestamp,
    finished_at: Option<Timestamp>,
    /// Apple Accounts, or rows of an import, taken up so far.
    checked: i64,
    /// The rows of an import.
    total: Option<i64>,
    calls_to_apple: i64,
    repaired: i64,
    unrepaired: i64,
    /// Up to 1,000 at a time.
    differences: Vec<DifferenceView>,
    /// Pass it as `after` for more differences.
    next: Option<String>,
    /// What an order holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    purchases: Vec<OwnedPurchase>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Difference")]
struct DifferenceView {
    kind: String,
    repaired: bool,
    detail: String,
    purchase_id: Option<String>,
    transaction_id: Option<String>,
    customer_id: Option<String>,
    /// Of an imported file.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
}

fn summary(run: &Run) -> RunView {
    let Work { checked, total, calls, repaired, unrepaired, .. } = *run.work;
    RunView {
        id: run.id.clone(),
        kind: run.kind,
        status: run.finished_at.map_or("running", |_| if run.error.is_some() { "failed" } else { "done" }),
        error: run.finished_at.and(run.error.clone()),
        started_at: run.started_at,
        finished_at: run.finished_at,
        checked,
        total,
        calls_to_apple: calls,
        repaired,
        unrepaired,
        differences: Vec::new(),
        next: None,
        purchases: Vec::new(),
    }
}

fn details(tx: &mut Tx, run: &Run, paging: &Paging) -> Result<RunView, Stop> {
    let clause = "WHERE run = ?1 AND position > ?2 ORDER BY position LIMIT ?3";
    let rows = tx.scan::<Difference>(clause, params![run.number, paging.after_number()?, paging.rows_to_read()?])?;
    rows.iter().filter_map(|row| row.finding.customer).for_each(|number| tx.want::<Customer>(&number));
    let Page { data, next } = paging.page(
        rows,
        |row| row.position.to_string(),
        |row| {
            let Finding { kind, repaired, detail, purchase_id, transaction_id, customer, line } = row.finding.0;
            let customer_id = customer.map(|number| tx.require::<Customer>(&number)).transpose()?.map(|it| it.id);
            Ok(DifferenceView { kind, repaired, detail, purchase_id, transaction_id, customer_id, line })
        },
    )?;
    let purchases = run.work.purchase_ids.iter().map(|id| tx.require::<Purchase>(id).and_then(|row| owned(tx, &row)));
    Ok(RunView { differences: data, next, purchases: purchases.collect::<Result<_, Fault>>()?, ..summary(run) })
}

async fn follow(call: &Call, id: &String, kind: Kind) -> Result<RunView, Stop> {
    let Paging { after, limit } = call.query()?;
    let paging = Paging { after, limit: limit.or(Some(once::limits::PAGE_MAX)) };
    let load = |tx: &mut Tx| {
        Ok(tx
            .get::<Run>(id)?
            .filter(|run| run.kind == kind)
            .ok_or_else(|| Problem::not_found("No run has this id."))?)
    };
    let run = call.wait_for(load, |run| run.finished_at.is_some()).await?;
    call.node.read(|tx| details(tx, &run, &paging)).await
}

async fn get(call: Call, kind: Kind) -> Result<Reply, Stop> {
    let id: Id = call.parsed("id")?;
    Ok(Reply::json(200, &follow(&call, &id, kind).await?))
}

async fn list(call: Call) -> Result<Reply, Stop> {
    let paging: Paging = call.query()?;
    let before = paging.before_number()?;
    let (clause, count) = ("WHERE kind = ?1 AND number < ?2 ORDER BY number DESC LIMIT ?3", paging.rows_to_read()?);
    let runs = call.node.read(|tx| Ok(tx.scan::<Run>(clause, params![Kind::Apple, before, count])?)).await?;
    Ok(Reply::json(200, &paging.page(runs, |run| run.number.to_string(), |run| Ok(summary(&run)))?))
}

/// `weight` tells the group how much the start will write.
struct Start<F>(usize, F);

impl<F: Fn(&mut Tx) -> Result<Run, Fault> + 'static> Command for Start<F> {
    type Output = Reply;

    fn weight(&self) -> usize {
        self.0
    }

    fn decide(&self, tx: &mut Tx) -> Result<Reply, Stop> {
        Ok(Reply::json(202, &summary(&(self.1)(tx)?)))
    }
}

async fn start(call: &Call, kind: Kind, command: impl Command<Output = Reply>) -> Result<Reply, Stop> {
    let reply = call.commit(command).await?;
    let Some(id) = call.resource_to_follow(&reply)? else { return Ok(reply) };
    let run = follow(call, &id, kind).await?;
    Ok(reply.updated(if run.finished_at.is_some() { 200 } else { 202 }, &run))
}

fn bundle_ids(call: &Call) -> Result<Vec<String>, Problem> {
    call.node.configured::<ServerApi>()?;
    Ok(call.node.configured::<Apple>()?.bundle_ids.clone())
}

async fn start_reconciliation(call: Call) -> Result<Reply, Stop> {
    call.json::<NewReconciliation>()?;
    let bundle_ids = bundle_ids(&call)?;
    start(&call, Kind::Apple, Start(1, move |tx: &mut Tx| reconcile::start(tx, &bundle_ids))).await
}

async fn start_import(call: Call) -> Result<Reply, Stop> {
    let rows = roster::read(call.body(), IMPORT_ROWS).map_err(Problem::malformed)?;
    for row in &rows {
        let assets = row.balances.keys().try_for_each(|asset| Asset::try_from(asset.clone()).map(drop));
        let checked = Id::try_from(row.customer_id.clone()).and(assets);
        checked.map_err(|cause| Problem::malformed(format!("Line {}: {cause}.", row.line)))?;
    }
    let bundle_ids = if rows.iter().any(|row| row.transaction_id.is_some()) { bundle_ids(&call)? } else { Vec::new() };
    start(&call, Kind::Import, Start(rows.len(), move |tx: &mut Tx| import::start(tx, &rows, &bundle_ids))).await
}

async fn errand(call: &Call, kind: Kind, job: Job) -> Result<Reply, Stop> {
    let work = Work { jobs: vec![job], ..Work::default() };
    start(call, kind, Start(1, move |tx: &mut Tx| Run::start(tx, kind, work.clone()))).await
}

async fn look_up_order(call: Call) -> Result<Reply, Stop> {
    let order_id = call.json::<NewOrderLookup>()?.order_id.trim().into();
    errand(&call, Kind::OrderLookup, Job::new(Question::Order { order_id }, Place::all(&bundle_ids(&call)?))).await
}

async fn send_test(call: Call) -> Result<Reply, Stop> {
    let (NewTest { bundle_id, environment }, bundle_ids) = (call.json()?, bundle_ids(&call)?);
    let mut places = Place::all(&bundle_ids);
    places.retain(|place| place.bundle_id == *bundle_id.as_ref().unwrap_or(&bundle_ids[0]));
    places
        .retain(|place| environment.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(place.environment.as_str())));
    if places.is_empty() {
        return Err(
            Problem::malformed("`bundle_id` must be one of ours, and `environment` Production or Sandbox.").into()
        );
    }
    errand(&call, Kind::TestNotification, Job::new(Question::SendTest, places)).await
}
