//! Keeps the ledger in step with a purchase: credits once it has an owner, and takes back the refunded share.

use std::collections::BTreeSet;

use appstore::{Environment, ProductKind, Transaction};
use ledger::{AccountId, Amount, Asset, Authority, Move, Posting};
use once::{DAY_MS, Fault, Problem, Stop, Tx};
use serde::{Deserialize, Serialize};

use crate::{
    catalogue::{self, Terms},
    customer::{Customer, CustomerNumber},
    history::{History, Timeline, WHOLE, is_subscription, revoked_share},
    settings::Rules,
};

pub const SANDBOX_SUFFIX: &str = ".sandbox";
/// A purchase made just before our first start may still be on its way to us.
const FIRST_START_GRACE_MS: i64 = DAY_MS;

/// What a period was credited, and to whom. Neither a change of the product nor of the owner alters it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Credited {
    pub customer: CustomerNumber,
    amounts: Vec<(Asset, Amount)>,
    /// The share that has been taken back.
    revoked_share: u32,
}

impl Credited {
    pub fn nothing(customer: CustomerNumber) -> Self {
        Self { customer, amounts: Vec::new(), revoked_share: 0 }
    }
}

/// Returns a product that must be defined before the purchase can be credited. The periods in `withheld` wait too.
pub fn settle(
    tx: &mut Tx,
    history: &mut History,
    timeline: &Timeline,
    withheld: &BTreeSet<&String>,
    rules: &Rules,
) -> Result<Option<String>, Stop> {
    let mut undefined = None;
    for (key, transaction) in timeline {
        let Some(period) = history.periods.get_mut(key) else { continue };
        let grace_ms = if period.seen_live && rules.credits_since.is_none() { FIRST_START_GRACE_MS } else { 0 };
        if let (None, Some(customer)) = (&period.credited, period.owner)
            && !withheld.contains(key)
            && transaction.purchased_ms >= rules.takeover(tx).ms() - grace_ms
        {
            let Some(terms) = catalogue::terms(tx, &transaction.product_id)? else {
                undefined = Some(transaction.product_id.clone());
                continue;
            };
            let credited = Credited { customer, amounts: amounts(transaction, &terms)?, revoked_share: 0 };
            transfer(tx, transaction, &credited, |amount| amount)?;
            period.credited = Some(credited);
        }
        let share = revoked_share(transaction);
        if let Some(credited) = period.credited.as_mut().filter(|credited| credited.revoked_share != share) {
            // A fraction of a unit stays with the customer.
            let taken = |amount: i128, share: u32| amount * i128::from(share) / i128::from(WHOLE);
            transfer(tx, transaction, credited, |amount| taken(amount, credited.revoked_share) - taken(amount, share))?;
            credited.revoked_share = share;
        }
    }
    Ok(undefined)
}

fn amounts(transaction: &Transaction, terms: &Terms) -> Result<Vec<(Asset, Amount)>, Stop> {
    let (credits, times) = match transaction.kind {
        // A subscription's quantity is seats.
        _ if is_subscription(transaction) => {
            let free = transaction.free_trial || transaction.price == Some(0);
            (if free { &terms.trial_credits } else { &terms.credits }, 1)
        }
        ProductKind::Consumable | ProductKind::Unknown => (&terms.credits, transaction.quantity.max(1)),
        _ => (&terms.credits, 1),
    };
    let suffix = if transaction.environment == Environment::Production { "" } else { SANDBOX_SUFFIX };
    let credit = |(asset, amount): (&Asset, &Amount)| {
        let too_many =
            || Problem::new(422, "overflow", "The product's credits times the quantity pass the largest amount.");
        let amount = Amount::new(i128::from(amount.units()) * i128::from(times)).ok_or_else(too_many)?;
        Ok((Asset::try_from(format!("{}{suffix}", **asset)).map_err(Fault::Unreadable)?, amount))
    };
    credits.iter().map(credit).collect()
}

/// Moves `change` of each credited amount to the customer, or from them if it is negative.
fn transfer(
    tx: &mut Tx,
    transaction: &Transaction,
    credited: &Credited,
    change: impl Fn(i128) -> i128,
) -> Result<(), Stop> {
    let mut moves = Vec::new();
    for (asset, amount) in &credited.amounts {
        let change = change(amount.units().into());
        let Some(amount) = Amount::new(change.abs()) else { continue };
        let wallet = AccountId::of_customer(&tx.require::<Customer>(&credited.customer)?.id, asset);
        ledger::want_account(tx, &wallet);
        let store = ledger::open_system_account(tx, "purchases", asset)?;
        let (from, to) = if change > 0 { (store, wallet) } else { (wallet, store) };
        moves.push(Move { from, to, amount });
    }
    if !moves.is_empty() {
        let reference = Some(format!("apple:{}", transaction.id));
        ledger::post(tx, &Posting { moves, authority: Authority::System, reference, ..Posting::default() })?;
    }
    Ok(())
}
