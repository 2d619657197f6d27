//! Opening balances. A customer gets one an asset, however often they are imported, and also once they are erased.

use std::collections::BTreeSet;

use ledger::{AccountId, Amount, Asset, Authority, Move, Posting};
use once::{Fault, Stop, Tx};

use super::Finding;
use crate::{
    customer::{Customer, CustomerNumber},
    receipt::digest,
};

once::row! {
    struct OpeningBalance in "opening_balances" write_once {
        /// From [`of_customer`] or [`of_erased`].
        id: String,
        amount: i64,
    }
}

fn of_customer(number: CustomerNumber, asset: &str) -> String {
    format!("{}:{asset}", number.0)
}

/// A digest, which recognises the id in a file without keeping it.
fn of_erased(tx: &Tx, customer_id: &str, asset: &str) -> String {
    digest(&[&tx.deployment().to_string(), customer_id, asset])
}

/// To the customer, or to any that they have taken in.
fn paid(tx: &mut Tx, customer: &Customer, asset: &str) -> Result<Vec<i64>, Fault> {
    let rows = customer.with_merged().map(|member| tx.get::<OpeningBalance>(&of_customer(member, asset)));
    rows.filter_map(Result::transpose).map(|row| Ok(row?.amount)).collect()
}

/// For a customer who is about to be erased. A file may name them by any of their ids.
pub fn remember(tx: &mut Tx, customer: &Customer) -> Result<(), Fault> {
    let (mut names, mut assets) = (Vec::new(), BTreeSet::new());
    for member in customer.with_merged() {
        let name = tx.require::<Customer>(&member)?.id;
        assets.extend(ledger::balances_of_customer(tx, &name)?.into_keys());
        names.push(name);
    }
    for asset in &assets {
        let Some(amount) = paid(tx, customer, asset)?.pop() else { continue };
        for name in &names {
            let id = of_erased(tx, name, asset);
            if tx.get::<OpeningBalance>(&id)?.is_none() {
                tx.put(OpeningBalance { id, amount });
            }
        }
    }
    Ok(())
}

/// Asks for what [`is_of_erased_customer`] reads.
pub fn want_erased(tx: &mut Tx, row: &roster::Row) {
    row.balances.keys().for_each(|asset| tx.want::<OpeningBalance>(&of_erased(tx, &row.customer_id, asset)));
}

/// Whether the row would pay a customer who has been paid and erased.
pub fn is_of_erased_customer(tx: &mut Tx, row: &roster::Row) -> Result<bool, Fault> {
    for asset in row.balances.keys() {
        if tx.get::<OpeningBalance>(&of_erased(tx, &row.customer_id, asset))?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Asks for what [`pay`] reads.
pub fn want_payment(tx: &mut Tx, number: CustomerNumber, asset: &str) -> Result<(), Fault> {
    let customer: Customer = tx.require(&number)?;
    customer.with_merged().for_each(|member| tx.want::<OpeningBalance>(&of_customer(member, asset)));
    let asset = Asset::try_from(asset.to_owned()).map_err(Fault::Unreadable)?;
    ledger::want_account(tx, &AccountId::of_customer(&customer.id, &asset));
    Ok(())
}

pub fn pay(tx: &mut Tx, number: CustomerNumber, asset: &str, units: i64) -> Result<Option<Finding>, Stop> {
    let customer: Customer = tx.require(&number)?;
    match paid(tx, &customer, asset)?[..] {
        [] => {}
        ref amounts if amounts.contains(&units) => return Ok(None),
        [amount, ..] => {
            let detail =
                format!("An earlier import gave {amount} of {asset:?}, not {units}. Correct it with a transfer.");
            return Ok(Some(Finding::unrepaired("opening_balance_differs", detail)));
        }
    }
    let asset = Asset::try_from(asset.to_owned()).map_err(Fault::Unreadable)?;
    let posted = tx.attempt(|tx| {
        let (source, wallet) =
            (ledger::open_system_account(tx, "opening", &asset)?, AccountId::of_customer(&customer.id, &asset));
        let (from, to) = if units > 0 { (source, wallet) } else { (wallet, source) };
        let moves = Vec::from_iter(Amount::new(units.abs().into()).map(|amount| Move { from, to, amount }));
        tx.put(OpeningBalance { id: of_customer(number, &asset), amount: units });
        ledger::post(
            tx,
            &Posting {
                moves,
                authority: Authority::System,
                reference: Some("opening balance".into()),
                ..Posting::default()
            },
        )
    });
    match posted {
        Err(Stop::Refuse(problem)) => Ok(Some(Finding::unrepaired("not_applied", problem.detail))),
        other => other.map(|_| None),
    }
}
