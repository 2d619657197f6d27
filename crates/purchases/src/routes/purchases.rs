//! Finding purchases, and moving one to another customer.

use once::{
    Fault, Id, Problem, Reason, Stop, Tx, params,
    web::{Access, Call, Page, Paging, Reply, Route},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    customer::{self, Customer},
    purchase::{self, Purchase},
    record::{Recording, Takes},
    settings::Apple,
    view::{self, PurchaseView},
};

pub const ROUTES: &[Route] = &[
    Route::get(
        "/v1/admin/purchases",
        Access::Admin,
        |call| Box::pin(list(call)),
        |doc| {
            doc.summary("list_purchases", "Find purchases and their customers").query::<PurchaseQuery>();
            doc.reply::<Page<OwnedPurchase>>(200, "Purchases, by id");
        },
    ),
    Route::post(
        "/v1/admin/purchases/{id}/move",
        Access::Admin,
        |call| Box::pin(move_to(call)),
        |doc| {
            doc.summary("move_purchase", "Give a purchase to a customer").body::<PurchaseMove>();
            doc.reply::<OwnedPurchase>(200, "It is theirs. Credits already granted stay where they are");
            doc.refusals(404, &["not_found"]);
        },
    ),
];

/// It takes at most one filter.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PurchaseQuery {
    /// Of any period, or the original one.
    transaction_id: Option<Id>,
    /// All that this customer owns now.
    customer_id: Option<Id>,
    /// `true` for those that are no one's.
    unclaimed: Option<bool>,
    after: Option<String>,
    limit: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PurchaseMove {
    customer_id: Id,
    reason: Reason,
}

#[derive(Serialize, JsonSchema)]
pub struct OwnedPurchase {
    /// Null while it is unclaimed.
    customer_id: Option<String>,
    #[serde(flatten)]
    purchase: Option<PurchaseView>,
}

pub fn owned(tx: &mut Tx, row: &Purchase) -> Result<OwnedPurchase, Fault> {
    let owner = row.owner.map(|number| customer::resolve(tx, number).and_then(|it| tx.require::<Customer>(&it)));
    Ok(OwnedPurchase { customer_id: owner.transpose()?.map(|it| it.id), purchase: view::purchase(tx, row, None)? })
}

async fn list(call: Call) -> Result<Reply, Stop> {
    let PurchaseQuery { transaction_id, customer_id, unclaimed, after, limit } = call.query()?;
    let paging = Paging { after, limit };
    let (after, count) = (paging.after_text()?, paging.rows_to_read()?);
    let page = call.node.read(|tx| {
        let mut matching = |filter: &str| {
            tx.select::<Purchase>(&format!("WHERE {filter} AND id > ?1 ORDER BY id LIMIT ?2"), params![after, count])
        };
        let rows = match (&transaction_id, &customer_id, unclaimed.unwrap_or(false)) {
            (None, None, false) => matching("true")?,
            (None, None, true) => matching("owner IS NULL")?,
            (Some(id), None, false) => {
                let mut rows = purchase::with_transaction(tx, &call.node.configured::<Apple>()?.bundle_ids, id.trim())?;
                rows.sort_by(|one, other| one.id.cmp(&other.id));
                rows.into_iter().filter(|row| row.id > after).take(count as usize).collect()
            }
            (None, Some(id), false) => of_customer(tx, id, &after, count)?,
            _ => return Err(Problem::malformed("Give one of `transaction_id`, `customer_id` and `unclaimed`.").into()),
        };
        rows.iter().filter_map(|row| row.owner).for_each(|owner| tx.want::<Customer>(&owner));
        paging.page(rows, |row| Paging::text_cursor(&row.id), |row| Ok(owned(tx, &row)?))
    });
    Ok(Reply::json(200, &page.await?))
}

fn of_customer(tx: &mut Tx, id: &Id, after: &String, count: i64) -> Result<Vec<Purchase>, Fault> {
    let Some(number) = customer::find_for_support(tx, id)? else { return Ok(Vec::new()) };
    let owners = tx.require::<Customer>(&number)?.merged_numbers_in_sql();
    tx.select(&format!("WHERE owner IN ({owners}) AND id > ?1 ORDER BY id LIMIT ?2"), params![*after, count])
}

async fn move_to(call: Call) -> Result<Reply, Stop> {
    let (id, PurchaseMove { customer_id, reason }) = (call.segment("id").to_owned(), call.json()?);
    let rules = call.node.configured()?;
    call.commit(move |tx: &mut Tx| {
        let mut recording = Recording::open(tx, id.clone(), &rules)?;
        let (_, latest) =
            recording.history.timeline().pop().ok_or_else(|| Problem::not_found("No purchase has this id."))?;
        let customer = customer::find_or_create(tx, &customer_id)?;
        recording.reason = Some(reason.to_string());
        recording.claim(tx, &[&latest], customer, Takes::Anyones)?;
        let purchase = recording.save(tx)?;
        Ok(Reply::json(200, &owned(tx, &purchase)?))
    })
    .await
}
