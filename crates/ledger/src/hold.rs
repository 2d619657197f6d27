//! How a pending transfer ends: by request, or by its deadline.
//!
//! A hold past its deadline is over whether or not anything has swept it. Whoever would see it ends it first.

use once::{Fault, Json, Problem, Stop, Tx, outbox::Expiry, params};
use serde::{Deserialize, Serialize};

use crate::{
    account::{Account, AccountName},
    books::Books,
    events,
    transfer::{Details, Status, Transfer},
};

/// About the memory that it takes to end all overdue holds. It looks only far enough to pass the limit below.
const OVERDUE_BYTES: &str = "SELECT CAST(sum(600 + octet_length(legs) + coalesce(octet_length(details), 0)) AS BIGINT) \
    FROM (SELECT legs, details FROM transfers WHERE due_at <= ?1 LIMIT 120000) AS overdue";
const OVERDUE_BYTES_A_REQUEST: i64 = 64 << 20;
const HOLDS_A_STEP: i64 = 2_000;

/// A repeat of the same ending changes nothing. `amounts` defaults to all that is held.
pub fn commit(tx: &mut Tx, mut transfer: Transfer, amounts: Option<&[i64]>) -> Result<Transfer, Stop> {
    let amounts = transfer.amounts_or(amounts, |leg| leg.held.max(leg.amount))?;
    let pairs = || transfer.legs.iter().zip(&amounts);
    match transfer.status {
        Status::Committed if pairs().all(|(leg, amount)| leg.amount == *amount) => return Ok(transfer),
        Status::Committed | Status::RolledBack => return Err(already_ended(&transfer).into()),
        Status::Pending => {}
    }
    if let Some((leg, amount)) = pairs().find(|(leg, amount)| **amount > leg.held) {
        return Err(Problem::new(422, "exceeds_hold", format!("Only {} is held, not {amount}.", leg.held)).into());
    }
    transfer.legs.iter_mut().zip(amounts).for_each(|(leg, amount)| leg.amount = amount);
    Ok(end(tx, transfer, Status::Committed)?)
}

pub fn roll_back(tx: &mut Tx, transfer: Transfer) -> Result<Transfer, Stop> {
    match transfer.status {
        Status::Pending => Ok(end(tx, transfer, Status::RolledBack)?),
        Status::RolledBack => Ok(transfer),
        Status::Committed => Err(already_ended(&transfer).into()),
    }
}

pub fn expire_if_due(tx: &mut Tx, transfer: Transfer) -> Result<Transfer, Fault> {
    if transfer.due_at.is_none_or(|deadline| tx.now() < deadline) {
        return Ok(transfer);
    }
    let details = Some(Json(Details { expired: true, ..transfer.details() }));
    end(tx, Transfer { details, ..transfer }, Status::RolledBack)
}

/// Ends every hold that is past its deadline. Once a transaction is enough, since its time stands still.
///
/// A backlog that is too much for one transaction, as after an outage, is left to [`ExpireHolds`].
pub fn expire_due(tx: &mut Tx) -> Result<(), Fault> {
    match tx.measure(OVERDUE_BYTES)? {
        bytes if bytes > OVERDUE_BYTES_A_REQUEST => Err(Fault::Overloaded),
        bytes if bytes > 0 && tx.first_time("expire holds") => expire_oldest(tx, i64::MAX).map(drop),
        _ => Ok(()),
    }
}

/// Returns whether there were as many as `count`.
fn expire_oldest(tx: &mut Tx, count: i64) -> Result<bool, Fault> {
    let due = tx.select::<Transfer>("WHERE due_at <= ?1 ORDER BY due_at, number LIMIT ?2", params![tx.now(), count])?;
    let is_full = due.len() as i64 == count;
    due.iter().for_each(|transfer| transfer.want_names(tx));
    for number in due.iter().flat_map(|transfer| transfer.legs.iter()).flat_map(|leg| [leg.from, leg.to]) {
        let name: AccountName = tx.require(&number)?;
        tx.want::<Account>(&name.id);
    }
    due.into_iter().try_for_each(|transfer| expire_if_due(tx, transfer).map(drop))?;
    Ok(is_full)
}

fn end(tx: &mut Tx, transfer: Transfer, status: Status) -> Result<Transfer, Fault> {
    let mut books = Books::of(tx, &transfer)?;
    books.release(&transfer.legs);
    if status == Status::Committed {
        books.enter(tx, transfer.number, &transfer.legs);
    }
    books.save(tx);
    let transfer = Transfer { status, due_at: None, ..transfer };
    events::transfer_changed(tx, &transfer);
    tx.put(transfer.clone());
    Ok(transfer)
}

fn already_ended(transfer: &Transfer) -> Problem {
    match transfer.status {
        Status::RolledBack if transfer.details().expired => {
            Problem::new(409, "hold_expired", "The hold reached its deadline and was released. Make a new transfer.")
        }
        Status::RolledBack => Problem::new(409, "already_rolled_back", "It was rolled back. Make a new transfer."),
        _ => Problem::new(409, "already_committed", "It was committed, and that is final. Reverse it instead."),
    }
}

/// Writes down the end of holds that no request has touched, so that their events are sent.
#[derive(Serialize, Deserialize)]
pub struct ExpireHolds;

impl Expiry for ExpireHolds {
    const KIND: &'static str = "expire_holds";
    const NEXT_DEADLINE: &'static str = "SELECT min(due_at) FROM transfers WHERE due_at > ?1";

    fn end_due(tx: &mut Tx) -> Result<bool, Stop> {
        Ok(expire_oldest(tx, HOLDS_A_STEP)?)
    }
}
