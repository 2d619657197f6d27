//! Uploading and fetching statements, and reading their reports.

use flows::participant::Participant;
use jiff::civil::Date;
use once::{
    DAY_MS, Id, Problem, Stop, Timestamp, Tx, params,
    web::{Access, Call, Page, Paging, Reply, Route, openapi::Operation},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statements::{DateOrder, DecimalMark, Options};

use crate::{
    difference::{Difference, DifferenceView},
    fetch::Fetch,
    items::{FILE_BYTES, gather},
    statement::{Report, Reported, Statement, day_of},
};

pub const ROUTES: &[Route] = &[
    Route::post(
        "/v1/admin/participants/{name}/statements",
        Access::Admin,
        |call| Box::pin(upload(call)),
        |doc| {
            starts(
                doc.summary("upload_statement", "Reconcile a bank's CSV or camt.053 statement")
                    .csv_body()
                    .or_xml_body(),
            );
            doc.query::<Upload>();
        },
    )
    .body_limit(FILE_BYTES)
    .with_query(),
    Route::post(
        "/v1/admin/participants/{name}/statements/fetch",
        Access::Admin,
        |call| Box::pin(fetch(call)),
        |doc| {
            starts(doc.summary("fetch_statement", "Get a statement from the bank, and reconcile it").body::<Days>());
            doc.refusals(409, &["no_statement_path"]);
        },
    ),
    Route::get(
        "/v1/admin/statements",
        Access::Admin,
        |call| Box::pin(list(call)),
        |doc| {
            doc.summary("list_statements", "List bank reconciliations").query::<Paging>();
            doc.reply::<Page<StatementView>>(200, "Newest first, without their differences");
        },
    ),
    Route::get(
        "/v1/admin/statements/{id}",
        Access::Admin,
        |call| Box::pin(get(call)),
        |doc| {
            doc.summary("get_statement", "Read a bank reconciliation and its differences")
                .prefer(WAIT)
                .query::<Paging>();
            doc.reply::<StatementView>(200, "The report").refusals(404, &["not_found"]);
        },
    ),
];

const WAIT: &str = "`wait=N` holds the reply for up to N seconds, until the run has ended.";

fn starts(doc: &mut Operation) {
    doc.prefer(WAIT).reply::<StatementView>(202, "It is running").reply::<StatementView>(200, "It has ended");
    doc.refusals(404, &["not_found"]);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Upload {
    /// The first day that the file covers, if it does not say.
    #[schemars(with = "Option<String>")]
    from: Option<Date>,
    /// The last day that the file covers, if it does not say.
    #[schemars(with = "Option<String>")]
    to: Option<Date>,
    /// The account, if the file does not name it.
    account: Option<Id>,
    /// The file covers every account at the bank, even if it shows only one.
    whole_bank: Option<bool>,
    /// The currency, if the file does not name it.
    asset: Option<Id>,
    /// For an asset that is not an ISO 4217 currency.
    decimals: Option<u32>,
    decimal_mark: Option<DecimalMark>,
    date_order: Option<DateOrder>,
}

/// Both days are included, in UTC.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Days {
    /// The default is yesterday, or `to` if that is earlier.
    #[schemars(with = "Option<String>")]
    from: Option<Date>,
    /// The default is today.
    #[schemars(with = "Option<String>")]
    to: Option<Date>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Statement")]
struct StatementView {
    id: String,
    bank: String,
    /// `running`, `done` or `failed`.
    status: &'static str,
    started_at: Timestamp,
    finished_at: Option<Timestamp>,
    #[serde(flatten)]
    report: Report,
    differences: Vec<DifferenceView>,
    /// Pass it as `after` for more differences.
    next: Option<String>,
}

fn summary(Statement { id, bank, started_at, finished_at, work, .. }: Statement) -> StatementView {
    let status = finished_at.map_or("running", |_| if work.report.error.is_some() { "failed" } else { "done" });
    StatementView {
        id,
        bank,
        status,
        started_at,
        finished_at,
        report: work.0.report,
        differences: Vec::new(),
        next: None,
    }
}

async fn follow(call: &Call, id: &String, paging: Paging) -> Result<StatementView, Stop> {
    let load = |tx: &mut Tx| {
        Ok(tx.find::<Statement>(id)?.pop().ok_or_else(|| Problem::not_found("No statement has this id."))?)
    };
    let statement = call.wait_for(load, |statement| statement.finished_at.is_some()).await?;
    let differences = call.node.read(|tx| {
        let clause = "WHERE statement = ?1 AND position > ?2 ORDER BY position LIMIT ?3";
        let rows =
            tx.scan::<Reported>(clause, params![statement.number, paging.after_number()?, paging.rows_to_read()?])?;
        rows.iter().for_each(|row| tx.want::<Difference>(&row.difference));
        paging.page(rows, |row| row.position.to_string(), |row| Ok(tx.require::<Difference>(&row.difference)?.view()))
    });
    let Page { data, next } = differences.await?;
    Ok(StatementView { differences: data, next, ..summary(statement) })
}

async fn start(
    call: &Call,
    begin: impl Fn(&mut Tx, Participant) -> Result<Statement, Stop> + 'static,
) -> Result<Reply, Stop> {
    let name: Id = call.parsed("name")?;
    let reply = call.commit(move |tx: &mut Tx| {
        let bank = Participant::named(tx, &name)?;
        Ok(Reply::json(202, &summary(begin(tx, bank)?)))
    });
    let reply = reply.await?;
    let Some(id) = call.resource_to_follow(&reply)? else { return Ok(reply) };
    let view = follow(call, &id, Paging { after: None, limit: None }).await?;
    Ok(reply.updated(if view.finished_at.is_some() { 200 } else { 202 }, &view))
}

fn check_order(from: Option<Date>, to: Option<Date>) -> Result<(), Problem> {
    if from.zip(to).is_some_and(|(from, to)| to < from) {
        Err(Problem::malformed("The period ends before it starts. Check `from` and `to`."))
    } else {
        Ok(())
    }
}

async fn upload(call: Call) -> Result<Reply, Stop> {
    let Upload { from, to, account, whole_bank, asset, decimals, decimal_mark, date_order } = call.query()?;
    let options = Options {
        asset: asset.map(String::from),
        account: account.map(String::from),
        decimals,
        decimal_mark,
        date_order,
    };
    let file = gather(call.body(), &options).map_err(Problem::malformed)?;
    check_order(from.or(file.period.map(|period| period.0)), to.or(file.period.map(|period| period.1)))?;
    let account = file.only_account.clone().filter(|_| whole_bank != Some(true));
    start(&call, move |tx, bank| {
        let mut statement =
            Statement::new(tx, &bank.name, Report { from, to, account: account.clone(), ..Report::default() });
        statement.load(tx, &file)?;
        Ok(statement)
    })
    .await
}

async fn fetch(call: Call) -> Result<Reply, Stop> {
    let (Days { from, to }, now) = (call.json()?, call.node.now());
    let to = to.unwrap_or(day_of(now));
    let from = from.unwrap_or(day_of(now.plus_ms(-DAY_MS)).min(to));
    check_order(Some(from), Some(to))?;
    start(&call, move |tx, bank| Fetch::start(tx, &bank, from, to)).await
}

async fn get(call: Call) -> Result<Reply, Stop> {
    let id: Id = call.parsed("id")?;
    Ok(Reply::json(200, &follow(&call, &id, call.query()?).await?))
}

async fn list(call: Call) -> Result<Reply, Stop> {
    let paging: Paging = call.query()?;
    let (clause, before, count) =
        ("WHERE number < ?1 ORDER BY number DESC LIMIT ?2", paging.before_number()?, paging.rows_to_read()?);
    let rows = call.node.read(|tx| Ok(tx.scan::<Statement>(clause, params![before, count])?)).await?;
    Ok(Reply::json(200, &paging.page(rows, |row| row.number.to_string(), |row| Ok(summary(row)))?))
}
