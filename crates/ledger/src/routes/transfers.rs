//! Making, finding, ending and reversing transfers.

use once::{
    Command, Problem, Stop, Tx,
    keys::{Key, Keyed},
    params,
    web::{Access, Call, Page, Paging, Reply, Route},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::request::{TransferRequest, notes, parts};
use crate::{
    Amount, Authority, Posting, hold, reversal,
    transfer::{Status, Transfer, TransferView, unknown_transfer},
};

pub const ROUTES: &[Route] = &[
    Route::post(
        "/v1/transfers",
        Access::App,
        |call| Box::pin(create(call)),
        |doc| {
            doc.summary("create_transfer", "Move or hold money").body::<TransferRequest>().key_required();
            doc.reply::<TransferView>(201, "It is committed, or pending if it is a hold");
            doc.refusals(
                422,
                &[
                    "same_account",
                    "reserved_account",
                    "unknown_account",
                    "asset_mismatch",
                    "account_frozen",
                    "stale_fence",
                    "version_mismatch",
                    "insufficient_funds",
                    "overflow",
                ],
            );
        },
    ),
    Route::get(
        "/v1/transfers",
        Access::App,
        |call| Box::pin(list(call)),
        |doc| {
            doc.summary("list_transfers", "List transfers, or find them by key or reference").query::<TransferQuery>();
            doc.reply::<Page<TransferView>>(200, "Transfers, oldest first");
        },
    ),
    Route::get(
        "/v1/transfers/{id}",
        Access::App,
        |call| Box::pin(get(call)),
        |doc| {
            doc.summary("get_transfer", "Read a transfer");
            doc.reply::<TransferView>(200, "The transfer").refusals(404, &["not_found"]);
        },
    ),
    Route::post(
        "/v1/transfers/{id}/commit",
        Access::App,
        |call| Box::pin(commit(call)),
        |doc| {
            doc.summary("commit_transfer", "Commit a hold, in full or in part").body::<Commit>();
            doc.reply::<TransferView>(200, "It is committed, and the rest is released").refusals(404, &["not_found"]);
            doc.refusals(409, &["already_committed", "already_rolled_back", "hold_expired", "owned_by_flow"])
                .refusals(422, &["exceeds_hold"]);
        },
    ),
    Route::post(
        "/v1/transfers/{id}/rollback",
        Access::App,
        |call| Box::pin(roll_back(call)),
        |doc| {
            doc.summary("roll_back_transfer", "Release a hold").reply::<TransferView>(200, "It is rolled back");
            doc.refusals(404, &["not_found"]).refusals(409, &["already_committed", "owned_by_flow"]);
        },
    ),
    Route::post(
        "/v1/transfers/{id}/reverse",
        Access::App,
        |call| Box::pin(reverse(call)),
        |doc| {
            doc.summary("reverse_transfer", "Reverse a transfer, in full or in part").body::<Reversal>().key_required();
            doc.reply::<TransferView>(201, "The opposite transfer").refusals(404, &["not_found"]);
            doc.refusals(409, &["not_committed"]);
            doc.refusals(
                422,
                &["reserved_account", "exceeds_original", "account_frozen", "insufficient_funds", "overflow"],
            );
        },
    ),
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TransferQuery {
    /// Finds the transfer that was made under this key.
    idempotency_key: Option<String>,
    reference: Option<String>,
    after: Option<String>,
    limit: Option<u32>,
}

/// With neither field, all that is held.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Commit {
    amount: Option<Amount>,
    /// One for each leg. Some may be 0.
    amounts: Option<Vec<i64>>,
}

/// With no amount, all that is left to reverse.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reversal {
    amount: Option<Amount>,
    /// One for each leg. Some may be 0.
    amounts: Option<Vec<i64>>,
    /// Takes the money back even if it has been spent, leaving a negative balance.
    allow_debt: Option<bool>,
    reference: Option<String>,
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    metadata: Option<Box<RawValue>>,
}

async fn create(call: Call) -> Result<Reply, Stop> {
    let request: TransferRequest = call.json()?;
    if request.idempotency_key.is_some() {
        return Err(Problem::malformed("`idempotency_key` is for batches. Send the Idempotency-Key header.").into());
    }
    let transfer = request.check()?;
    if transfer.dry_run {
        return call.node.read(|tx| transfer.decide(tx)).await;
    }
    call.node.commit(Keyed(call.key()?.ok_or_else(Key::missing)?, transfer)).await
}

fn id_in(call: &Call) -> Result<Uuid, Problem> {
    call.segment("id").parse().map_err(|_| unknown_transfer())
}

async fn get(call: Call) -> Result<Reply, Stop> {
    let id = id_in(&call)?;
    let prefetch =
        move |tx: &mut Tx| tx.peek::<Transfer>(&Transfer::number_in(id)).iter().for_each(|it| it.want_names(tx));
    Ok(Reply::json(200, &call.node.look_up(prefetch, move |tx| Ok(Transfer::load(tx, id)?.view(tx)?)).await?))
}

async fn list(call: Call) -> Result<Reply, Stop> {
    let TransferQuery { idempotency_key, reference, after, limit } = call.query()?;
    let paging = Paging { after, limit };
    let (after, count) = (paging.after_number()?, paging.rows_to_read()?);
    let page = call.node.read(|tx| {
        let mut transfers = match (&idempotency_key, &reference) {
            (Some(key), _) => made_under(tx, key)?.into_iter().collect(),
            (None, Some(reference)) => {
                let clause = "WHERE reference = ?1 AND number > ?2 ORDER BY number LIMIT ?3";
                tx.select::<Transfer>(clause, params![*reference, after, count])?
            }
            (None, None) => tx.select("WHERE number > ?1 ORDER BY number LIMIT ?2", params![after, count])?,
        };
        transfers.retain(|transfer| reference.is_none() || transfer.reference == reference);
        transfers.iter().for_each(|transfer| transfer.want_names(tx));
        paging.page(transfers, |it| it.number.0.to_string(), |it| Ok(hold::expire_if_due(tx, it)?.view(tx)?))
    });
    Ok(Reply::json(200, &page.await?))
}

fn made_under(tx: &mut Tx, key: &String) -> Result<Option<Transfer>, Stop> {
    // The key may have met a refusal, or belong to another route.
    let Some(Ok(id)) = Key::made_id(tx, key)?.map(|id| id.parse()) else { return Ok(None) };
    Ok(Transfer::find(tx, id)?)
}

async fn commit(call: Call) -> Result<Reply, Stop> {
    let Commit { amount, amounts } = call.json()?;
    let amounts = parts(amount, amounts)?;
    end(call, move |tx, transfer| hold::commit(tx, transfer, amounts.as_deref())).await
}

async fn roll_back(call: Call) -> Result<Reply, Stop> {
    call.no_body()?;
    end(call, hold::roll_back).await
}

async fn end(
    call: Call,
    ending: impl Fn(&mut Tx, Transfer) -> Result<Transfer, Stop> + 'static,
) -> Result<Reply, Stop> {
    let id = id_in(&call)?;
    call.commit(move |tx: &mut Tx| {
        let transfer = Transfer::load(tx, id)?;
        if let Some(flow) = transfer.details().flow.filter(|_| transfer.status == Status::Pending) {
            let advice = format!("Only the flow {flow} can end this hold. Cancel that, if it is still undecided.");
            return Err(Problem::new(409, "owned_by_flow", advice).into());
        }
        match ending(tx, transfer) {
            // As a reply and not a refusal, it keeps the release of an expired hold, which no clock can then revive.
            Err(Stop::Refuse(problem)) if problem.status == 409 => Ok(problem.into()),
            ended => Ok(Reply::json(200, &ended?.view(tx)?)),
        }
    })
    .await
}

async fn reverse(call: Call) -> Result<Reply, Stop> {
    let Reversal { amount, amounts, allow_debt, reference, metadata } = call.json()?;
    let (amounts, Posting { reference, metadata, .. }) = (parts(amount, amounts)?, notes(reference, metadata)?);
    let authority = if allow_debt == Some(true) { Authority::CallerAllowingDebt } else { Authority::Caller };
    let (key, id) = (call.key()?.ok_or_else(Key::missing)?, id_in(&call)?);
    let reverse = move |tx: &mut Tx| {
        let original = Transfer::load(tx, id)?;
        let posting =
            Posting { authority, reference: reference.clone(), metadata: metadata.clone(), ..Posting::default() };
        Ok(Reply::json(201, &reversal::reverse(tx, original, amounts.as_deref(), posting)?))
    };
    call.node.commit(Keyed(key, reverse)).await
}
