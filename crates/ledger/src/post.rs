//! Makes a transfer. Everything is checked, in a fixed order, before anything is written.

use std::collections::BTreeMap;

use locks::Fence;
use once::{Json, Problem, Stop, Tx};
use schemars::JsonSchema;
use serde::Deserialize;
use uuid::Uuid;

use crate::{
    AccountId, Amount,
    account::{self, Account},
    amount::MAX,
    books::Books,
    events,
    hold::ExpireHolds,
    transfer::{Details, Leg, Status, Transfer, TransferNumber, TransferView},
};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Leg")]
pub struct Move {
    pub from: AccountId,
    pub to: AccountId,
    pub amount: Amount,
}

/// Which guards a posting may pass.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Authority {
    #[default]
    Caller,
    /// It may leave a debt.
    CallerAllowingDebt,
    /// It records what has happened elsewhere, such as a refund at Apple, so neither a freeze nor a debt stops it.
    System,
}

#[derive(Clone, Default)]
pub struct Posting {
    pub moves: Vec<Move>,
    pub authority: Authority,
    pub hold_ms: Option<i64>,
    pub if_version: BTreeMap<AccountId, i64>,
    pub fence: Option<Fence>,
    /// Makes it a hold with no deadline, which only this flow can end.
    pub flow: Option<String>,
    /// Keeps callers from reversing it.
    pub irreversible: bool,
    pub reverses: Option<Uuid>,
    pub reference: Option<String>,
    /// A JSON object.
    pub metadata: Option<String>,
}

impl Posting {
    pub fn prefetch(&self, tx: &mut Tx) {
        let ids = self.moves.iter().flat_map(|it| [&it.from, &it.to]).chain(self.if_version.keys());
        ids.for_each(|id| account::want_account(tx, id));
        self.fence.iter().for_each(|fence| fence.prefetch(tx));
    }

    fn is_hold(&self) -> bool {
        self.hold_ms.is_some() || self.flow.is_some()
    }
}

pub fn post(tx: &mut Tx, posting: &Posting) -> Result<TransferView, Stop> {
    let (mut books, places) = gather(tx, &posting.moves)?;
    check_guards(tx, posting, &books)?;
    for (place, account) in books.0.iter().enumerate() {
        let total = |side: usize| {
            let moves = places.iter().zip(&posting.moves).filter(|(places, _)| places[side] == place);
            moves.map(|(_, it)| i128::from(it.amount.units())).sum()
        };
        check_funds(account, total(0), total(1), posting)?;
    }

    books.0.iter_mut().for_each(|account| account.ensure_open(tx));
    let expires_at = posting.hold_ms.map(|ms| tx.now().plus_ms(ms));
    let leg = |([from, to], it): (&[usize; 2], &Move)| {
        let (from, to, amount) = (books.0[*from].number, books.0[*to].number, it.amount.units());
        Leg { from, to, amount, held: if posting.is_hold() { amount } else { 0 }, reversed: 0 }
    };
    let details = Details {
        expires_at,
        expired: false,
        reverses: posting.reverses,
        by_system: posting.irreversible || posting.authority == Authority::System,
        flow: posting.flow.clone(),
        metadata: posting.metadata.clone(),
    };
    let transfer = Transfer {
        number: TransferNumber(tx.next_number()),
        created_at: tx.now(),
        status: if posting.is_hold() { Status::Pending } else { Status::Committed },
        legs: Json(places.iter().zip(&posting.moves).map(leg).collect()),
        due_at: expires_at,
        reference: posting.reference.clone(),
        details: (details != Details::default()).then_some(Json(details)),
    };
    if posting.is_hold() {
        books.hold(&transfer.legs);
    } else {
        books.enter(tx, transfer.number, &transfer.legs);
    }
    expires_at.into_iter().try_for_each(|deadline| tx.schedule_again(&ExpireHolds, deadline))?;
    let view = transfer.view_with(transfer.id(tx), |number| {
        let account = books.account(number);
        Ok((account.id.clone(), account.asset.clone()))
    })?;
    books.save(tx);
    events::transfer_changed(tx, &transfer);
    tx.put(transfer);
    Ok(view)
}

/// Loads the accounts, and returns with them each move's payer and payee as places among them.
fn gather(tx: &mut Tx, moves: &[Move]) -> Result<(Books, Vec<[usize; 2]>), Stop> {
    let mut books = Books::default();
    let mut place_of = |id: &AccountId| {
        let account = require(tx, id)?;
        if let Some(place) = books.0.iter().position(|known| known.id == account.id) {
            return Ok(place);
        }
        books.0.push(account);
        Ok::<_, Stop>(books.0.len() - 1)
    };
    let places = moves.iter().map(|it| Ok([place_of(&it.from)?, place_of(&it.to)?]));
    let places: Vec<_> = places.collect::<Result<_, Stop>>()?;
    for [from, to] in places.iter().map(|places| places.map(|place| &books.0[place])) {
        if from.id == to.id {
            return Err(
                Problem::new(422, "same_account", format!("After a merge, both ids name {:?}.", from.id)).into()
            );
        }
        if from.asset != to.asset {
            let cause = format!("{:?} holds {:?} but {:?} holds {:?}.", from.id, from.asset, to.id, to.asset);
            return Err(Problem::new(422, "asset_mismatch", cause + " An exchange takes a leg for each asset.").into());
        }
    }
    Ok((books, places))
}

pub fn require(tx: &mut Tx, id: &AccountId) -> Result<Account, Stop> {
    let unknown = || Problem::new(422, "unknown_account", format!("There is no account {:?}. Open it first.", **id));
    Ok(account::find(tx, id)?.ok_or_else(unknown)?)
}

fn check_guards(tx: &mut Tx, posting: &Posting, books: &Books) -> Result<(), Stop> {
    if let Some(frozen) = books.0.iter().find(|account| account.frozen && posting.authority != Authority::System) {
        return Err(Problem::new(422, "account_frozen", format!("The account {:?} is frozen.", frozen.id)).into());
    }
    posting.fence.iter().try_for_each(|fence| fence.check(tx))?;
    for (id, expected) in &posting.if_version {
        let Account { id, version, .. } = require(tx, id)?;
        if version != *expected {
            let cause = format!("The account {id:?} is at version {version}, not {expected}. Read it again.");
            return Err(Problem::new(422, "version_mismatch", cause).into());
        }
    }
    Ok(())
}

/// Judges all of a transfer's legs on one account together.
fn check_funds(account: &Account, debits: i128, credits: i128, posting: &Posting) -> Result<(), Problem> {
    let Account { id, balance, held, incoming, .. } = account;
    // A hold cannot spend its own credits, which may never be committed.
    let needed = if posting.is_hold() { debits } else { debits - credits };
    let available = i128::from(balance - held);
    if needed > 0 && needed > available && !account.allow_negative && posting.authority == Authority::Caller {
        let cause = format!("The account {id:?} has {available} available, and the transfer needs {needed}.");
        return Err(Problem::new(422, "insufficient_funds", cause));
    }
    let promised =
        if posting.is_hold() { (i128::from(*held) + debits).max(i128::from(*incoming) + credits) } else { 0 };
    if [needed - available, i128::from(balance + incoming) + credits, promised].iter().any(|sum| *sum > MAX.into()) {
        return Err(Problem::new(422, "overflow", format!("The account {id:?} would pass ±{MAX}.")));
    }
    Ok(())
}
