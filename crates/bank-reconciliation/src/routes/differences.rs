//! Listing differences, and closing one.

use once::{
    Id, Problem, Reason, Stop, Tx, params,
    web::{Access, Call, Page, Paging, Reply, Route},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::difference::{Difference, DifferenceView, Status};

pub const ROUTES: &[Route] = &[
    Route::get(
        "/v1/admin/bank-differences",
        Access::Admin,
        |call| Box::pin(list(call)),
        |doc| {
            doc.summary("list_bank_differences", "List the differences that statements have shown")
                .query::<DifferenceQuery>();
            doc.reply::<Page<DifferenceView>>(200, "Newest first");
        },
    ),
    Route::post(
        "/v1/admin/bank-differences/{id}/close",
        Access::Admin,
        |call| Box::pin(close(call)),
        |doc| {
            doc.summary("close_bank_difference", "Close a difference, with a reason").body::<Closing>();
            doc.reply::<DifferenceView>(200, "It is closed, and stays so").refusals(404, &["not_found"]);
        },
    ),
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DifferenceQuery {
    /// The default is `open`.
    status: Option<Status>,
    after: Option<String>,
    limit: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Closing {
    reason: Reason,
}

async fn list(call: Call) -> Result<Reply, Stop> {
    let DifferenceQuery { status, after, limit } = call.query()?;
    let (paging, clause) = (Paging { after, limit }, "WHERE status = ?1 AND number < ?2 ORDER BY number DESC LIMIT ?3");
    let parameters = params![status.unwrap_or(Status::Open), paging.before_number()?, paging.rows_to_read()?];
    let rows = call.node.read(|tx| Ok(tx.scan::<Difference>(clause, parameters.clone())?)).await?;
    Ok(Reply::json(200, &paging.page(rows, |row| row.number.to_string(), |row| Ok(row.view()))?))
}

async fn close(call: Call) -> Result<Reply, Stop> {
    let (Closing { reason }, id): (_, Id) = (call.json()?, call.parsed("id")?);
    call.commit(move |tx: &mut Tx| {
        let difference: Difference = tx.get(&*id)?.ok_or_else(|| Problem::not_found("No difference has this id."))?;
        Ok(Reply::json(200, &difference.close(tx, &reason).view()))
    })
    .await
}
