//! What an operator does about one customer.

use once::{
    Id, Problem, Reason, Stop, Timestamp, Tx,
    journal::{self, Entry, Event},
    params,
    web::{Access, Call, Page, Paging, Reply, Route},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    customer::{self, Customer},
    erase,
    events::PRESENTERS,
    overrides::{self, Override},
    view::{self, CustomerView},
};

const MAX_OVERRIDES: usize = 100;

pub const ROUTES: &[Route] = &[
    Route::get(
        "/v1/admin/customers/{id}/timeline",
        Access::Admin,
        |call| Box::pin(timeline(call)),
        |doc| {
            doc.summary("get_timeline", "Read what has happened to a customer").query::<Paging>();
            doc.reply::<Page<TimelineItem>>(200, "Their events, oldest first");
        },
    ),
    Route::put(
        "/v1/admin/customers/{id}/entitlements/{name}",
        Access::Admin,
        |call| Box::pin(set_override(call)),
        |doc| {
            doc.summary("override_entitlement", "Grant or revoke an entitlement by hand").body::<NewOverride>();
            doc.reply::<CustomerView>(200, "The customer");
        },
    ),
    Route::post(
        "/v1/admin/customers/{id}/erase",
        Access::Admin,
        |call| Box::pin(erase(call)),
        |doc| {
            doc.summary("erase_customer", "Remove a customer's identity, for good")
                .reply::<Erased>(200, "The id is free again");
            doc.refusals(404, &["not_found"]).refusals(409, &["receipt_pending"]);
        },
    ),
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewOverride {
    /// True grants it, and false revokes it whatever has been bought.
    active: bool,
    /// When purchases alone decide again. A time in the past ends an earlier override now.
    until: Timestamp,
    reason: Reason,
}

#[derive(Serialize, JsonSchema)]
struct TimelineItem {
    #[serde(flatten)]
    event: Event,
    /// Of the operator who caused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Erased {
    /// The id that events and accounts now show in the customer's place.
    id: String,
}

async fn timeline(call: Call) -> Result<Reply, Stop> {
    let (id, paging): (Id, Paging) = (call.parsed("id")?, call.query()?);
    let (after, count) = (paging.after_number()?, paging.rows_to_read()?);
    let page = call.node.read(|tx| {
        let Some(number) = customer::find_for_support(tx, &id)? else { return Ok(Page { data: Vec::new(), next: None }) };
        // An event between two customers who were later merged is on the timeline of each.
        let query = format!(
            "SELECT sequence, max(reason) FROM timeline WHERE customer IN ({}) AND sequence > ?1 GROUP BY sequence ORDER BY sequence LIMIT ?2",
            tx.require::<Customer>(&number)?.merged_numbers_in_sql()
        );
        let rows = tx.query(&query, params![after, count])?.into_iter().map(|mut row| Ok((row.take("sequence")?, row.take("reason")?)));
        let rows: Vec<(i64, Option<String>)> = rows.collect::<Result<_, Stop>>()?;
        rows.iter().for_each(|(sequence, _)| tx.want::<Entry>(sequence));
        paging.page(rows, |(sequence, _)| sequence.to_string(), |(sequence, reason)| {
            let entry = tx.require(&sequence)?;
            Ok(TimelineItem { event: journal::present(tx, entry, &[PRESENTERS])?, reason })
        })
    });
    Ok(Reply::json(200, &page.await?))
}

async fn set_override(call: Call) -> Result<Reply, Stop> {
    let (id, name): (Id, Id) = (call.parsed("id")?, call.parsed("name")?);
    let NewOverride { active, until, reason } = call.json()?;
    call.commit(move |tx: &mut Tx| {
        let number = customer::find_or_create(tx, &id)?;
        let given = Override { active, since: tx.now(), until, ended: until <= tx.now() };
        overrides::set(tx, number, &name, given, &reason)?;
        if tx.require::<Customer>(&number)?.holdings.overrides.len() > MAX_OVERRIDES {
            return Err(Problem::malformed(format!(
                "A customer has at most {MAX_OVERRIDES} entitlements set by hand."
            ))
            .into());
        }
        Ok(Reply::json(200, &view::customer(tx, number)?))
    })
    .await
}

async fn erase(call: Call) -> Result<Reply, Stop> {
    call.no_body()?;
    let id: Id = call.parsed("id")?;
    call.commit(move |tx: &mut Tx| {
        let known = customer::find(tx, &id)?;
        // An erased customer's accounts bear their stand-in, and must stay where a refund will look for them.
        let is_stand_in = customer::find_for_support(tx, &id)?.is_some_and(|number| Some(number) != known);
        if is_stand_in || (known.is_none() && ledger::balances_of_customer(tx, &id)?.is_empty()) {
            return Err(Problem::not_found("No customer has this id. It may have been erased already.").into());
        }
        let number = customer::find_or_create(tx, &id)?;
        Ok(Reply::json(200, &Erased { id: erase::erase(tx, number)? }))
    })
    .await
}
