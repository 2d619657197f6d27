//! The ledger's rows as an audit reads them, and the one repair that it may make.

use once::{Fault, Tx, journal, params};
use serde::{Deserialize, Serialize};

use crate::{
    AccountNumber,
    events::PENDING,
    transfer::{Leg, Status},
};
pub use crate::{
    account::{Account, AccountName},
    books::Entry,
    transfer::{Transfer, TransferNumber},
};

/// What one event did to one leg: the payer, the payee, the amount that moved, and the change in what is held.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Effect(pub AccountNumber, pub AccountNumber, pub i64, pub i64);

fn transfer_number(entry: &journal::Entry) -> Option<Option<TransferNumber>> {
    entry.kind.starts_with("transfer.").then(|| entry.parse().ok())
}

/// For each entry. None stands for a transfer that is missing or unreadable, or that did not end as its event says.
pub fn effects(tx: &mut Tx, entries: &[journal::Entry]) -> Vec<Option<Vec<Effect>>> {
    entries.iter().filter_map(|entry| transfer_number(entry)?).for_each(|number| tx.want::<Transfer>(&number));
    let of = |entry: &journal::Entry| {
        let Some(number) = transfer_number(entry) else { return Some(Vec::new()) };
        let transfer = tx.get::<Transfer>(&number?).ok()??;
        let change: fn(&Leg) -> (i64, i64) = match (&*entry.kind, transfer.status) {
            (PENDING, _) => |leg| (0, leg.held),
            ("transfer.committed", Status::Committed) => |leg| (leg.amount, leg.held.wrapping_neg()),
            ("transfer.rolled_back", Status::RolledBack) => |leg| (0, leg.held.wrapping_neg()),
            _ => return None,
        };
        Some(transfer.legs.iter().map(|leg| Effect(leg.from, leg.to, change(leg).0, change(leg).1)).collect())
    };
    entries.iter().map(of).collect()
}

pub fn is_open_hold(tx: &mut Tx, number: TransferNumber) -> bool {
    tx.get::<Transfer>(&number).ok().flatten().is_some_and(|hold| {
        hold.status == Status::Pending
            && hold.due_at == hold.details().expires_at
            && hold.legs.iter().all(|leg| leg.amount == leg.held)
    })
}

/// In two halves, since damaged amounts could overflow the database's integers.
pub fn sum_of_entries(tx: &mut Tx, account: AccountNumber) -> Result<i128, Fault> {
    const HALF: i64 = 1 << 32;
    let query = format!(
        "SELECT CAST(sum(amount / {HALF}) AS BIGINT), CAST(sum(amount % {HALF}) AS BIGINT) FROM entries WHERE account = ?1"
    );
    let mut sums = tx.query(&query, params![account])?.remove(0);
    let mut next = || sums.take::<Option<i64>>("sum").map(|sum| i128::from(sum.unwrap_or(0)));
    Ok(next()? * i128::from(HALF) + next()?)
}

/// Takes away what an account has too much of: balance, held and incoming.
pub fn correct(
    tx: &mut Tx,
    id: &String,
    [balance, held, incoming]: [i64; 3],
    entries_are_sound: bool,
) -> Result<(), Fault> {
    let mut account: Account = tx.require(id)?;
    account.balance = account.balance.wrapping_sub(balance);
    account.held = account.held.wrapping_sub(held);
    account.incoming = account.incoming.wrapping_sub(incoming);
    account.version += 1;
    // Entries made since the damage note the wrong balance after them. Their amounts are never touched.
    let renumber = "UPDATE entries SET balance = sound.balance FROM \
        (SELECT at, position, sum(amount) OVER (ORDER BY at, position) AS balance FROM entries WHERE account = ?1) AS sound \
        WHERE account = ?1 AND entries.at = sound.at AND entries.position = sound.position AND entries.balance <> sound.balance";
    if balance != 0 && entries_are_sound {
        tx.query(renumber, params![account.number])?;
    }
    tx.put(account);
    Ok(())
}
