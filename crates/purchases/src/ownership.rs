//! Whose each period is.
//!
//! Only customers' claims are facts of their own. Every other owner is worked out afresh from the whole history, so
//! evidence that comes late corrects a guess.
//!
//! A subscription can change hands: it lapses, and is bought again under another customer's token. So its periods
//! fall into runs, each begun by a new payment or a change of token, and the periods of a run share an owner.

use std::collections::{BTreeMap, BTreeSet};

use appstore::Transaction;

use crate::{customer::CustomerNumber, history::History};

#[derive(Default)]
struct Run<'a> {
    keys: Vec<&'a String>,
    token: Option<&'a String>,
    /// Paid for anew under another token, so it has nothing to do with the owner of the run before.
    stands_alone: bool,
}

/// A claim on the run comes first, then its token's customer, and then the owner of the run that it continues.
pub fn derive(history: &mut History, customers_by_token: &BTreeMap<String, CustomerNumber>) {
    let timeline = history.timeline();
    let runs = runs(&timeline);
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

fn runs(timeline: &[(String, Transaction)]) -> Vec<Run<'_>> {
    let (mut runs, mut run, mut seen) = (Vec::new(), Run::default(), BTreeSet::new());
    for (index, (key, period)) in timeline.iter().enumerate() {
        if let Some(token) = &period.app_account_token {
            let new_token = seen.insert(token);
            if let Some((_, before)) = timeline[..index].last() {
                let after_gap =
                    before.revoked_ms.or(before.expires_ms).is_some_and(|end_ms| end_ms < period.purchased_ms);
                let bought = period.is_renewal == Some(false) && (after_gap || before.product_id != period.product_id);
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
