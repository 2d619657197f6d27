//! The newest of what Apple has said about one purchase. Adding evidence in any order gives the same history.

use std::collections::BTreeMap;

use appstore::{Environment, ProductKind, Renewal, Transaction};
use once::Json;
use serde::{Deserialize, Serialize};

use crate::{credits::Credited, customer::CustomerNumber};

/// A share of a purchase, in Apple's thousandths of a percent.
pub const WHOLE: u32 = 100_000;

once::row! {
    /// A subscription with all its periods, or a one-time purchase with its only one.
    pub struct Purchase in "purchases" {
        id: String,
        history: Json<History>,
        /// A product that must be defined before the purchase can be credited.
        awaits_product: Option<String>,
    }
}

pub fn purchase_id(bundle_id: &str, environment: Environment, transaction_id: &str) -> String {
    format!("{bundle_id}:{}:{transaction_id}", environment.as_str())
}

pub fn purchase_id_of(transaction: &Transaction) -> String {
    let id = if transaction.kind == ProductKind::Consumable { &transaction.id } else { &transaction.original_id };
    purchase_id(&transaction.bundle_id, transaction.environment, id)
}

/// One period can arrive under two transaction ids, so a subscription's periods go by their line item.
pub fn period_key(transaction: &Transaction) -> String {
    if is_subscription(transaction) {
        transaction.web_order_line_item_id.as_ref().unwrap_or(&transaction.id).clone()
    } else {
        String::new()
    }
}

pub fn is_subscription(transaction: &Transaction) -> bool {
    match transaction.kind {
        ProductKind::AutoRenewing => true,
        ProductKind::Unknown => transaction.expires_ms.is_some(),
        _ => false,
    }
}

/// How much of a transaction has been refunded or revoked.
pub fn revoked_share(transaction: &Transaction) -> u32 {
    transaction.revoked_ms.map_or(0, |_| transaction.revocation_percentage.unwrap_or(WHOLE).min(WHOLE))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Signed,
    /// A saved receipt can be out of date however recently Apple verified it.
    LegacyReceipt,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub periods: BTreeMap<String, Period>,
    pub renewal: Option<Renewal>,
    /// What the events have said. A subscription starts with renewal on.
    pub announced_renewal_off: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Period {
    /// By transaction id.
    snapshots: BTreeMap<String, Snapshots>,
    /// Who submitted it while it was no one's, or was given it by a transfer.
    pub claimed_by: Option<CustomerNumber>,
    /// As last worked out.
    pub owner: Option<CustomerNumber>,
    /// What the events have said, once they have said anything.
    pub announced_revoked_share: Option<u32>,
    pub credited: Option<Credited>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Snapshots {
    #[serde(skip_serializing_if = "Option::is_none")]
    signed: Option<Transaction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    legacy: Option<Transaction>,
    /// Apple has signed a refund of it, whether or not that still stands.
    was_refunded: bool,
}

impl History {
    pub fn add(&mut self, transaction: &Transaction, source: Source) {
        let period = self.periods.entry(period_key(transaction)).or_default();
        let snapshots = period.snapshots.entry(transaction.id.clone()).or_default();
        snapshots.was_refunded |= source == Source::Signed && transaction.revoked_ms.is_some();
        match source {
            Source::Signed => keep_greatest(&mut snapshots.signed, transaction, newness),
            Source::LegacyReceipt => {
                keep_greatest(&mut snapshots.legacy, transaction, |it| (it.revoked_ms.is_some(), it.signed_ms))
            }
        }
    }

    pub fn add_renewal(&mut self, renewal: &Renewal) {
        keep_greatest(&mut self.renewal, renewal, |it| it.signed_ms);
    }

    /// Each period's key and present state, in the order in which they were bought.
    pub fn timeline(&self) -> Vec<(String, Transaction)> {
        let states = self.periods.iter().filter_map(|(key, period)| Some((key.clone(), period.state()?)));
        let mut timeline: Vec<_> = states.collect();
        timeline.sort_by_key(|(_, transaction)| (transaction.purchased_ms, transaction.expires_ms));
        timeline
    }

    /// The renewal info, unless it is about the subscription's life before it was bought again.
    pub fn renewal_for(&self, latest: &Transaction) -> Option<&Renewal> {
        let bought_since =
            |renewal: &Renewal| latest.is_renewal == Some(false) && latest.purchased_ms > renewal.signed_ms;
        self.renewal.as_ref().filter(|renewal| !bought_since(renewal))
    }
}

impl Period {
    /// A refund under any of the period's transaction ids holds, unless it was paid for again afterwards.
    fn state(&self) -> Option<Transaction> {
        let states: Vec<_> = self.snapshots.values().filter_map(Snapshots::state).collect();
        let paid_again = |refunded: &Transaction| {
            let since_ms = refunded.revoked_ms.map(|ms| ms.max(refunded.purchased_ms));
            since_ms.is_some_and(|ms| states.iter().any(|other| other.revoked_ms.is_none() && other.purchased_ms > ms))
        };
        let standing = || states.iter().filter(|state| !paid_again(state));
        let newest =
            standing().max_by_key(|state| (revoked_share(state), state.revoked_ms.is_some(), state.signed_ms))?;
        // A restored copy bears the date of the restore, which must not restart the clock.
        Some(Transaction { purchased_ms: standing().map(|state| state.purchased_ms).min()?, ..newest.clone() })
    }
}

impl Snapshots {
    /// A newer legacy receipt may add a revocation or move the expiry. It never clears a revocation.
    fn state(&self) -> Option<Transaction> {
        match (&self.signed, &self.legacy) {
            (Some(signed), Some(legacy)) if newness(legacy) > newness(signed) => Some(Transaction {
                expires_ms: legacy.expires_ms.or(signed.expires_ms),
                // A receipt that was saved before a refund was reversed still shows the refund.
                revoked_ms: signed
                    .revoked_ms
                    .or(legacy.revoked_ms.filter(|ms| !self.was_refunded || *ms > signed.signed_ms)),
                signed_ms: legacy.signed_ms,
                ..signed.clone()
            }),
            (signed, legacy) => signed.as_ref().or(legacy.as_ref()).cloned(),
        }
    }
}

fn newness(transaction: &Transaction) -> (i64, bool) {
    (transaction.signed_ms, transaction.revoked_ms.is_some())
}

/// A tie goes by content, never by arrival.
fn keep_greatest<T: Ord + Clone, R: Ord>(kept: &mut Option<T>, offered: &T, rank: impl Fn(&T) -> R) {
    if kept.as_ref().is_none_or(|kept| (rank(offered), offered) > (rank(kept), kept)) {
        *kept = Some(offered.clone());
    }
}
