//! The newest of what Apple has said about one purchase. Adding evidence in any order gives the same history.

use std::collections::{BTreeMap, BTreeSet};

use appstore::{Environment, ProductKind, Renewal, Transaction};
use once::Fault;
use serde::{Deserialize, Serialize};

use crate::{credits::Credited, customer::CustomerNumber, news::Notice, receipt::digest};

/// A share of a purchase, in Apple's thousandths of a percent.
pub const WHOLE: u32 = 100_000;

/// Each period's key and present state, in the order in which they were bought. Only new evidence changes it.
pub type Timeline = [(String, Transaction)];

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

/// Whether the period before had ended when this one was bought.
pub fn follows_a_gap(period: &Transaction, before: &Transaction) -> bool {
    before.revoked_ms.into_iter().chain(before.expires_ms).any(|end_ms| end_ms < period.purchased_ms)
}

/// How much of a transaction has been refunded or revoked.
pub fn revoked_share(transaction: &Transaction) -> u32 {
    transaction.revoked_ms.map_or(0, |_| transaction.revocation_percentage.unwrap_or(WHOLE).min(WHOLE))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// From the app or from Apple's notification.
    Signed,
    /// Signed too, but we asked for it, so it may be long past.
    History,
    /// A saved receipt can be out of date however recently Apple verified it.
    LegacyReceipt,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub periods: BTreeMap<String, Period>,
    pub renewal: Option<Renewal>,
    /// What the events have said. A subscription starts with renewal on.
    pub announced_renewal_off: bool,
    /// Digests of the tokens of erased customers. Apple goes on sending them, and they are not stored again.
    pub erased_tokens: BTreeSet<String>,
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
    pub announced: BTreeSet<Notice>,
    /// The end that its last expiry event was about.
    pub announced_end_ms: Option<i64>,
    pub credited: Option<Credited>,
    /// It has come to us unasked.
    pub seen_live: bool,
    pub refund_requested: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Snapshots {
    #[serde(skip_serializing_if = "Option::is_none")]
    signed: Option<Transaction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    legacy: Option<Transaction>,
    /// Apple has signed a refund of it, whether or not that still stands.
    was_refunded: bool,
    /// When Apple's history last showed a test purchase to be just as `signed` has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    confirmed_ms: Option<i64>,
}

impl History {
    /// Returns whether the transaction's id is new.
    pub fn add(&mut self, transaction: &Transaction, source: Source) -> bool {
        if self.is_erased(transaction) {
            return self.add(&Transaction { app_account_token: None, ..transaction.clone() }, source);
        }
        let period = self.periods.entry(period_key(transaction)).or_default();
        period.seen_live |= source != Source::History;
        let is_new = !period.snapshots.contains_key(&transaction.id);
        let snapshots = period.snapshots.entry(transaction.id.clone()).or_default();
        snapshots.was_refunded |= source != Source::LegacyReceipt && transaction.revoked_ms.is_some();
        match source {
            Source::Signed | Source::History => snapshots.add_signed(transaction, source),
            Source::LegacyReceipt => {
                keep_greatest(&mut snapshots.legacy, transaction, |it| (it.revoked_ms.is_some(), it.signed_ms))
            }
        }
        is_new
    }

    pub fn is_erased(&self, transaction: &Transaction) -> bool {
        let token = transaction.app_account_token.as_ref().filter(|_| !self.erased_tokens.is_empty());
        token.is_some_and(|token| self.erased_tokens.contains(&digest(&[token])))
    }

    pub fn owners(&self) -> BTreeSet<CustomerNumber> {
        self.periods.values().filter_map(|period| period.owner).collect()
    }

    /// Claims all of one customer's periods for another.
    pub fn reassign(&mut self, from: CustomerNumber, to: CustomerNumber) {
        let theirs = self.periods.values_mut().filter(|period| period.owner == Some(from));
        theirs.for_each(|period| period.claimed_by = Some(to));
    }

    pub fn rename_customers(
        &mut self,
        mut rename: impl FnMut(CustomerNumber) -> Result<CustomerNumber, Fault>,
    ) -> Result<(), Fault> {
        for Period { claimed_by, owner, credited, .. } in self.periods.values_mut() {
            for number in claimed_by.iter_mut().chain(owner).chain(credited.iter_mut().map(|it| &mut it.customer)) {
                *number = rename(*number)?;
            }
        }
        Ok(())
    }

    pub fn add_renewal(&mut self, renewal: &Renewal) {
        keep_greatest(&mut self.renewal, renewal, |it| it.signed_ms);
    }

    pub fn product_ids(&self) -> BTreeSet<&String> {
        self.periods.values().flat_map(Period::copies).map(|copy| &copy.product_id).collect()
    }

    /// Those that the periods with no owner carry.
    pub fn unclaimed_tokens(&self) -> BTreeSet<String> {
        let unclaimed = self.periods.values().filter(|period| period.owner.is_none());
        unclaimed.filter_map(|period| period.state()?.app_account_token).collect()
    }

    /// It copies every period, so a caller makes it once and passes it on.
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
    fn copies(&self) -> impl Iterator<Item = &Transaction> {
        self.snapshots.values().flat_map(|it| it.signed.iter().chain(&it.legacy))
    }

    pub fn tokens(&self) -> impl Iterator<Item = &String> {
        self.copies().filter_map(|copy| copy.app_account_token.as_ref())
    }

    /// Returns digests of the tokens. The owner that they gave it stays.
    pub fn forget_tokens(&mut self) -> Vec<String> {
        self.claimed_by = self.owner;
        let snapshots = self.snapshots.values_mut().flat_map(|it| it.signed.iter_mut().chain(&mut it.legacy));
        snapshots.filter_map(|snapshot| snapshot.app_account_token.take()).map(|token| digest(&[&token])).collect()
    }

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
    fn add_signed(&mut self, offered: &Transaction, source: Source) {
        let says_the_same = offered.environment != Environment::Production
            && self
                .signed
                .as_ref()
                .is_some_and(|kept| Transaction { signed_ms: kept.signed_ms, ..offered.clone() } == *kept);
        if says_the_same && source == Source::History {
            // Test access runs from the signing date, so a daily fresh signature would make it last for ever.
            self.confirmed_ms = self.confirmed_ms.max(Some(offered.signed_ms));
        } else if says_the_same || Some(offered.signed_ms) >= self.confirmed_ms {
            keep_greatest(&mut self.signed, offered, newness);
        }
    }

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
