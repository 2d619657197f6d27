//! Applies evidence to a purchase. Receipts, notifications and newly bound tokens all come through here.

use std::collections::{BTreeMap, BTreeSet};

use appstore::{ProductKind, Renewal, Transaction};
use once::{Fault, Json, Stop, Tx};

use crate::{
    catalogue::{self, Product},
    credits,
    customer::{AccountToken, Customer, CustomerNumber},
    events,
    history::{History, Purchase, Source, period_key, purchase_id_of},
    ownership,
    settings::{RestorePolicy, Rules},
};

pub fn prefetch(tx: &mut Tx, transaction: &Transaction) {
    tx.want::<Purchase>(&purchase_id_of(transaction));
    tx.want::<Product>(&transaction.product_id);
    if let Some(token) = &transaction.app_account_token
        && let Some(customer) = tx.peek::<AccountToken>(token).and_then(|token| token.customer)
    {
        tx.want::<Customer>(&customer);
    }
}

/// A purchase while it is being changed. Evidence that it already holds writes nothing.
pub struct Recording {
    id: String,
    rules: Rules,
    stored: History,
    history: History,
    awaited_product: Option<String>,
}

impl Recording {
    pub fn open(tx: &mut Tx, id: String, rules: &Rules) -> Result<Self, Fault> {
        let stored = tx.get::<Purchase>(&id)?.map(|purchase| (purchase.history.0, purchase.awaits_product));
        let (stored, awaited_product) = stored.unwrap_or_default();
        Ok(Self { id, rules: *rules, history: stored.clone(), stored, awaited_product })
    }

    pub fn add(&mut self, tx: &mut Tx, transaction: &Transaction, source: Source) -> Result<(), Fault> {
        self.history.add(transaction, source);
        catalogue::notice(tx, &transaction.product_id)
    }

    pub fn add_renewal(&mut self, renewal: &Renewal) {
        self.history.add_renewal(renewal);
    }

    /// A customer presents these transactions as theirs. Returns whether any of them is theirs afterwards.
    pub fn claim(&mut self, tx: &mut Tx, presented: &[&Transaction], customer: CustomerNumber) -> Result<bool, Stop> {
        self.assign_owners(tx)?;
        let mut owners = BTreeSet::new();
        for transaction in presented {
            if let Some(period) = self.history.periods.get_mut(&period_key(transaction)) {
                if period.owner.is_none() {
                    period.claimed_by = Some(customer);
                }
                owners.insert(period.owner.unwrap_or(customer));
            }
        }
        let has_some = owners.remove(&customer);
        if self.rules.restore_policy == RestorePolicy::Keep || owners.is_empty() {
            return Ok(has_some);
        }
        // What was paid for is first granted to its buyer, as it would be had Apple's notification come first.
        self.assign_owners(tx)?;
        self.grant(tx)?;
        let moved =
            self.history.periods.values_mut().filter(|it| it.owner.is_some_and(|owner| owners.contains(&owner)));
        moved.for_each(|period| period.claimed_by = Some(customer));
        Ok(true)
    }

    pub fn save(mut self, tx: &mut Tx) -> Result<(), Stop> {
        self.assign_owners(tx)?;
        let awaits_product = self.grant(tx)?;
        if self.history != self.stored || awaits_product != self.awaited_product {
            self.link_customers(tx)?;
            self.link_tokens(tx)?;
            tx.put(Purchase { id: self.id, history: Json(self.history), awaits_product });
        }
        Ok(())
    }

    /// Returns a product that must be defined before all of it can be granted.
    fn grant(&mut self, tx: &mut Tx) -> Result<Option<String>, Stop> {
        events::announce(tx, &self.id, &mut self.history);
        credits::settle(tx, &mut self.history, &self.rules)
    }

    fn assign_owners(&mut self, tx: &mut Tx) -> Result<(), Fault> {
        let timeline = self.history.timeline();
        let mut customers_by_token = BTreeMap::new();
        for token in timeline.iter().filter_map(|(_, it)| it.app_account_token.as_ref()) {
            customers_by_token.extend(AccountToken::load(tx, token)?.customer.map(|owner| (token.clone(), owner)));
        }
        let before: Vec<_> = timeline.iter().map(|(key, _)| self.history.periods[key].owner).collect();
        ownership::derive(&mut self.history, &customers_by_token);

        let mut moves = BTreeMap::new();
        for ((key, transaction), before) in timeline.iter().zip(before) {
            let Some(period) = self.history.periods.get_mut(key) else { continue };
            match (before.filter(|_| period.announced_revoked_share.is_some()), period.owner) {
                (Some(from), Some(to)) if from != to => {
                    moves.insert((from, to), transaction);
                }
                // Whoever turns out to own it is told of it afresh.
                (Some(_), None) => period.announced_revoked_share = None,
                _ => {}
            }
        }
        moves.into_iter().for_each(|((from, to), latest)| events::transferred(tx, &self.id, latest, from, to));
        Ok(())
    }

    fn link_customers(&self, tx: &mut Tx) -> Result<(), Fault> {
        // A player may buy thousands of packs, and reading their access must not load each one.
        if let [(_, only)] = &self.history.timeline()[..]
            && only.kind == ProductKind::Consumable
            && catalogue::terms(tx, &only.product_id)?
                .is_some_and(|terms| terms.entitlements.is_empty() && !terms.credits.is_empty())
        {
            return Ok(());
        }
        let owners = |history: &History| history.periods.values().filter_map(|it| it.owner).collect::<BTreeSet<_>>();
        let (before, after) = (owners(&self.stored), owners(&self.history));
        for number in before.symmetric_difference(&after) {
            let mut customer: Customer = tx.require(number)?;
            set_member(&mut customer.purchases, &self.id, after.contains(number));
            tx.put(customer);
        }
        Ok(())
    }

    fn link_tokens(&self, tx: &mut Tx) -> Result<(), Fault> {
        let (before, after) = (unclaimed_tokens(&self.stored), unclaimed_tokens(&self.history));
        for token in before.symmetric_difference(&after) {
            let mut row = AccountToken::load(tx, token)?;
            set_member(&mut row.unclaimed, &self.id, after.contains(token));
            if row.customer.is_none() && row.unclaimed.is_empty() {
                tx.delete::<AccountToken>(row.token);
            } else {
                tx.put(row);
            }
        }
        Ok(())
    }
}

fn unclaimed_tokens(history: &History) -> BTreeSet<String> {
    let unclaimed = history.timeline().into_iter().filter(|(key, _)| history.periods[key].owner.is_none());
    unclaimed.filter_map(|(_, transaction)| transaction.app_account_token).collect()
}

fn set_member(set: &mut BTreeSet<String>, member: &str, present: bool) {
    if present {
        set.insert(member.into());
    } else {
        set.remove(member);
    }
}
