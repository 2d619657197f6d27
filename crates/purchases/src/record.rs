//! Applies evidence to a purchase. Receipts, notifications, Apple's history, newly bound tokens and the clock all come
//! through here.

use std::collections::{BTreeMap, BTreeSet};

use appstore::{Renewal, Transaction};
use once::{Fault, Json, Stop, Timestamp, Tx};

use crate::{
    access,
    catalogue::{self, Product},
    credits::{self, Credited},
    customer::{self, AccountToken, Customer, CustomerNumber},
    events::Herald,
    history::{History, Source, Timeline, is_subscription, period_key},
    news::{self, News},
    ownership,
    purchase::{LaterTransaction, Purchase, purchase_id, purchase_id_of},
    revisit::WatchClock,
    settings::Rules,
    view,
};

/// Long enough for a run to have read the pages that follow.
const REPLAY_MS: i64 = 30_000;

pub fn prefetch(tx: &mut Tx, transaction: &Transaction) {
    tx.want::<Purchase>(&purchase_id_of(transaction));
    tx.want::<Product>(&transaction.product_id);
    tx.want_task(&WatchClock);
    if let Some(token) = &transaction.app_account_token
        && let Some(customer) = tx.peek::<AccountToken>(token).and_then(|token| token.customer)
    {
        view::prefetch_entitlements(tx, customer);
    }
}

/// Whose purchases a claim may take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    NoOnes,
    AnonymousCustomers,
    Anyones,
}

/// A purchase while it is being changed. Evidence that it already holds writes nothing.
pub struct Recording {
    rules: Rules,
    stored: Purchase,
    pub history: History,
    pub apple_account: Option<i64>,
    /// An operator's, for the timeline.
    pub reason: Option<String>,
    /// A later period may be on the next page, so an expiry is not told until the clock has looked again.
    pub is_replaying: bool,
    news: Vec<News>,
}

impl Recording {
    pub fn open(tx: &mut Tx, id: String, rules: &Rules) -> Result<Self, Fault> {
        let blank = |id| Purchase {
            id,
            history: Json::default(),
            owner: None,
            awaits_product: None,
            changes_at: None,
            apple_account: None,
        };
        let mut stored = tx.get::<Purchase>(&id)?.unwrap_or_else(|| blank(id));
        stored.history.rename_customers(|number| customer::resolve(tx, number))?;
        let (history, apple_account) = (stored.history.0.clone(), stored.apple_account);
        Ok(Self { rules: *rules, stored, history, apple_account, reason: None, is_replaying: false, news: Vec::new() })
    }

    pub fn add(&mut self, tx: &mut Tx, transaction: &Transaction, source: Source) -> Result<(), Fault> {
        let id = purchase_id(&transaction.bundle_id, transaction.environment, &transaction.id);
        if let Some(token) = transaction.app_account_token.as_ref().filter(|_| self.history.is_erased(transaction))
            && AccountToken::load(tx, token)?.customer.is_some()
        {
            // It has been bound again, so it names someone again.
            self.history.erased_tokens.remove(&crate::receipt::digest(&[token]));
        }
        if self.history.add(transaction, source) && id != self.stored.id {
            tx.put(LaterTransaction { id, purchase: self.stored.id.clone() });
        }
        catalogue::notice(tx, &transaction.product_id)
    }

    /// Adds one purchase's transactions from an answer of Apple's, and those of its renewals that are about them.
    pub fn add_all(
        &mut self,
        tx: &mut Tx,
        transactions: &[&Transaction],
        renewals: &[Renewal],
        source: Source,
    ) -> Result<(), Fault> {
        transactions.iter().try_for_each(|transaction| self.add(tx, transaction, source))?;
        let is_its = |renewal: &&Renewal| transactions.first().is_some_and(|it| it.original_id == renewal.original_id);
        renewals.iter().filter(is_its).for_each(|renewal| self.history.add_renewal(renewal));
        Ok(())
    }

    pub fn stored(&self) -> &Purchase {
        &self.stored
    }

    /// An imported opening balance covers all that was bought before the takeover, so none of that may be credited.
    pub fn credited_elsewhere(&mut self, tx: &Tx, customer: CustomerNumber) {
        for (key, _) in self.history.timeline().iter().filter(|(_, it)| it.purchased_ms < self.rules.takeover(tx).ms())
        {
            if let Some(period) = self.history.periods.get_mut(key) {
                period.credited.get_or_insert(Credited::nothing(customer));
            }
        }
    }

    /// A customer presents these transactions as theirs. Returns whether any of them is theirs afterwards.
    pub fn claim(
        &mut self,
        tx: &mut Tx,
        presented: &[&Transaction],
        customer: CustomerNumber,
        takes: Takes,
    ) -> Result<bool, Stop> {
        let timeline = self.history.timeline();
        self.assign_owners(tx, &timeline)?;
        let (mut owners, awaiting) = (BTreeSet::new(), self.awaiting_receipt(tx, &timeline)?);
        for key in presented.iter().map(|transaction| period_key(transaction)) {
            if let Some(period) = self.history.periods.get_mut(&key) {
                if period.owner.is_none_or(|owner| owner == customer && awaiting.contains(&key)) {
                    period.claimed_by = Some(customer);
                }
                owners.insert(period.owner.unwrap_or(customer));
            }
        }
        let (mut has_some, mut named_losers) = (owners.remove(&customer), BTreeSet::new());
        for owner in owners.into_iter().filter(|_| takes != Takes::NoOnes) {
            if tx.require::<Customer>(&owner)?.anonymous {
                // They have no token to show that a new payment was theirs, so it goes to whoever brings it.
                self.history.reassign(owner, customer);
                has_some = true;
            } else if takes == Takes::Anyones {
                named_losers.insert(owner);
            }
        }
        if !named_losers.is_empty() {
            // What was paid for is first granted to its buyer, as it would be had Apple's notification come first.
            self.grant(tx, &timeline)?;
            named_losers.iter().for_each(|loser| self.history.reassign(*loser, customer));
        }
        Ok(has_some || !named_losers.is_empty())
    }

    /// The periods whose credits wait. After a reinstall, an anonymous owner is not who bought a subscription again.
    fn awaiting_receipt<'a>(&self, tx: &mut Tx, timeline: &'a Timeline) -> Result<BTreeSet<&'a String>, Fault> {
        let mut awaiting = BTreeSet::new();
        for key in ownership::without_a_known_buyer(&self.history, timeline) {
            if let Some(owner) = self.history.periods[key].owner
                && tx.require::<Customer>(&owner)?.anonymous
            {
                awaiting.insert(key);
            }
        }
        Ok(awaiting)
    }

    /// Returns the purchase as it now stands.
    pub fn save(mut self, tx: &mut Tx) -> Result<Purchase, Stop> {
        let timeline = self.history.timeline();
        let purchase = self.grant(tx, &timeline)?;
        if purchase == self.stored {
            return Ok(purchase);
        }
        self.link_customers(tx, &timeline)?;
        self.link_tokens(tx)?;
        tx.put(purchase.clone());
        if let Some(time) = purchase.changes_at.filter(|_| purchase.changes_at != self.stored.changes_at) {
            tx.schedule_again(&WatchClock, time)?;
        }
        let mut herald = Herald::with_reason(self.reason);
        self.news.iter().try_for_each(|news| herald.tell_news(tx, &purchase.id, news))?;
        Ok(purchase)
    }

    /// Brings owners, news and credits up to date with the history.
    fn grant(&mut self, tx: &mut Tx, timeline: &Timeline) -> Result<Purchase, Stop> {
        self.assign_owners(tx, timeline)?;
        let (mut owner, mut changes_at) = (None, None);
        if let Some((key, latest)) = timeline.last() {
            let terms = catalogue::terms(tx, &latest.product_id)?.unwrap_or_default();
            let standing = access::standing(&self.history, timeline, timeline.len() - 1, &terms, tx.now().ms());
            let holds_expiry = self.is_replaying && is_subscription(latest) && standing.state == access::State::Expired;
            let takeover_ms = self.rules.takeover(tx).ms();
            self.news.extend(news::announce(&mut self.history, timeline, &standing, takeover_ms, holds_expiry));
            let is_held = holds_expiry && !self.history.periods[key].announced.contains(&news::Notice::Expired);
            let changes_ms = if is_held { Some(tx.now().ms() + REPLAY_MS) } else { standing.changes_ms };
            owner = self.history.periods[key].owner;
            changes_at = changes_ms.filter(|_| owner.is_some()).map(Timestamp::from_ms);
        }
        let withheld = self.awaiting_receipt(tx, timeline)?;
        let awaits_product = credits::settle(tx, &mut self.history, timeline, &withheld, &self.rules)?;
        let (id, history) = (self.stored.id.clone(), Json(self.history.clone()));
        Ok(Purchase { id, history, owner, awaits_product, changes_at, apple_account: self.apple_account })
    }

    fn assign_owners(&mut self, tx: &mut Tx, timeline: &Timeline) -> Result<(), Fault> {
        let mut customers_by_token = BTreeMap::new();
        for token in timeline.iter().filter_map(|(_, it)| it.app_account_token.as_ref()) {
            customers_by_token.extend(AccountToken::load(tx, token)?.customer.map(|owner| (token.clone(), owner)));
        }
        let before: Vec<_> = timeline.iter().map(|(key, _)| self.history.periods[key].owner).collect();
        ownership::derive(&mut self.history, timeline, &customers_by_token);

        let mut moves = BTreeMap::new();
        for ((key, transaction), before) in timeline.iter().zip(before) {
            let Some(period) = self.history.periods.get_mut(key) else { continue };
            match (before.filter(|_| period.announced_revoked_share.is_some()), period.owner) {
                (Some(from), Some(to)) if from != to => {
                    moves.insert((from, to), transaction.clone());
                }
                // Whoever turns out to own it is told of it afresh.
                (Some(_), None) => period.announced_revoked_share = None,
                _ => {}
            }
        }
        let moved = |((from, customer), period)| News {
            kind: "purchase.transferred",
            period,
            customer,
            previous_customer: Some(from),
        };
        self.news.extend(moves.into_iter().map(moved));
        Ok(())
    }

    fn link_customers(&self, tx: &mut Tx, timeline: &Timeline) -> Result<(), Fault> {
        let id = &self.stored.id;
        let is_pack = match timeline {
            // One that gives nothing yet stays listed, since it may still be defined to give access.
            [(_, only)] => catalogue::terms(tx, &only.product_id)?
                .is_some_and(|terms| terms.make_a_pack_of(only) && !terms.credits.is_empty()),
            _ => false,
        };
        let (before, after) = (self.stored.history.owners(), self.history.owners());
        for number in before.union(&after) {
            let customer: Customer = tx.require(number)?;
            let (mut holdings, owns) = (customer.holdings.clone(), after.contains(number));
            let was_listed = holdings.purchases.remove(id);
            if !owns || !is_pack {
                holdings.recent_packs.retain(|pack| pack != id);
                holdings.purchases.extend(owns.then(|| id.clone()));
            } else if was_listed || !before.contains(number) {
                holdings.add_pack(id);
            }
            if holdings != customer.holdings {
                tx.put(Customer { holdings, ..customer });
            }
        }
        Ok(())
    }

    fn link_tokens(&self, tx: &mut Tx) -> Result<(), Fault> {
        let (before, after) = (self.stored.history.unclaimed_tokens(), self.history.unclaimed_tokens());
        for token in before.symmetric_difference(&after) {
            let mut row = AccountToken::load(tx, token)?;
            row.unclaimed.remove(&self.stored.id);
            row.unclaimed.extend(after.contains(token).then(|| self.stored.id.clone()));
            if row.customer.is_none() && row.unclaimed.is_empty() {
                tx.delete::<AccountToken>(row.token);
            } else {
                tx.put(row);
            }
        }
        Ok(())
    }
}
