//! Whose each period is.
//!
//! Only customers' claims are facts of their own. Every other owner is worked out afresh from the whole history, so
//! evidence that comes late corrects a guess.
//!
//! A subscription can change hands: it lapses, and is bought again under another customer's token. So its periods
//! fall into runs, each begun by a new payment or a change of token, and the periods of a run share an owner.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    customer::CustomerNumber,
    history::{History, Timeline, follows_a_gap},
};

#[derive(Default)]
struct Run<'a> {
    keys: Vec<&'a String>,
    token: Option<&'a String>,
    /// Paid for anew under another token, so it has nothing to do with the owner of the run before.
    stands_alone: bool,
}

/// A claim on the run comes first, then its token's customer, and then the owner of the run that it continues.
pub fn derive(history: &mut History, timeline: &Timeline, customers_by_token: &BTreeMap<String, CustomerNumber>) {
    let runs = runs(timeline);
    let own_owner = |run: &Run| {
        let claim = run.keys.iter().find_map(|key| history.periods[*key].claimed_by);
        claim.or_else(|| customers_by_token.get(run.token?).copied())
    };
    let mut owners: Vec<_> = runs.iter().map(own_owner).collect();
    let joins: Vec<_> = (1..runs.len()).filter(|index| !runs[*index].stands_alone).collect();
    joins.iter().for_each(|&index| owners[index] = owners[index].or(owners[index - 1]));
    joins.iter().rev().for_each(|&index| owners[index - 1] = owners[index - 1].or(owners[index]));
    for (run, mut owner) in runs.iter().zip(owners) {
        for key in &run.keys {
            if let Some(period) = history.periods.get_mut(*key) {
                owner = period.claimed_by.or(owner);
                period.owner = owner;
            }
        }
    }
}

/// The keys of the periods, from a resubscription on, whose buyer neither a token nor a claim has shown. They have
/// only inherited their owner.
pub fn without_a_known_buyer<'a>(history: &History, timeline: &'a Timeline) -> BTreeSet<&'a String> {
    let unbroken = timeline.chunk_by(|(_, before), (_, it)| it.is_renewal != Some(false) || !follows_a_gap(it, before));
    let shows_buyer = |periods: &Timeline| {
        periods.iter().any(|(key, it)| it.app_account_token.is_some() || history.periods[key].claimed_by.is_some())
    };
    unbroken.skip(1).filter(|periods| !shows_buyer(periods)).flatten().map(|(key, _)| key).collect()
}

fn runs(timeline: &Timeline) -> Vec<Run<'_>> {
    let (mut runs, mut run, mut seen) = (Vec::new(), Run::default(), BTreeSet::new());
    for (index, (key, period)) in timeline.iter().enumerate() {
        if let Some(token) = &period.app_account_token {
            let new_token = seen.insert(token);
            if let Some((_, before)) = timeline[..index].last() {
                let after_gap = follows_a_gap(period, before);
                // A change of plan keeps the subscription's token, so only another token shows another buyer.
                let crossgraded = before.product_id != period.product_id && run.token != Some(token);
                let bought = period.is_renewal == Some(false) && (after_gap || crossgraded);
                // A renewal under another token, after a gap, follows a purchase that we have not heard of yet.
                let paid_anew = bought || (after_gap && run.token.is_some_and(|current| current != token));
                // So a renewal that still carries an earlier owner's token begins no run.
                if paid_anew || new_token {
                    let previous_token = run.token;
                    runs.push(std::mem::take(&mut run));
                    run.stands_alone = (paid_anew || after_gap) && previous_token != Some(token);
                }
            }
            run.token = run.token.or(Some(token));
        }
        run.keys.push(key);
    }
    runs.push(run);
    runs
}
