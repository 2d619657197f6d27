//! Whose each period is.
//!
//! A subscription can change hands: it lapses, and is bought again under another customer's token. So its periods
//! fall into runs, each begun by a new payment or a new token, and the periods of a run share an owner. A renewal
//! that still carries an old token begins no run, and so changes no owner.

use std::collections::{BTreeMap, BTreeSet};

use appstore::Transaction;

use crate::{customer::CustomerNumber, history::History};

#[derive(Default)]
struct Run<'a> {
    keys: Vec<&'a String>,
    token: Option<&'a String>,
    /// Paid for anew under a token not seen before, so it does not fall to the owner of the run before.
    stands_alone: bool,
}

/// Gives an owner to every period for which one is known. It never changes an owner.
pub fn assign(history: &mut History, customers_by_token: &BTreeMap<String, CustomerNumber>) {
    let timeline = history.timeline();
    let mut owner = None;
    for run in runs(&timeline) {
        let known = run.keys.iter().find_map(|key| history.periods[*key].owner);
        let by_token = run.token.and_then(|token| customers_by_token.get(token).copied());
        owner = known.or(by_token).or(owner.filter(|_| !run.stands_alone));
        for key in run.keys {
            if let Some(period) = history.periods.get_mut(key) {
                period.owner = period.owner.or(owner);
                owner = period.owner;
            }
        }
    }
}

fn runs(timeline: &[(String, Transaction)]) -> Vec<Run<'_>> {
    let (mut runs, mut run, mut seen) = (Vec::new(), Run::default(), BTreeSet::new());
    for (index, (key, transaction)) in timeline.iter().enumerate() {
        if let Some(token) = &transaction.app_account_token {
            let paid_anew = index > 0 && is_new_payment(&timeline[index - 1].1, transaction);
            let new_token = seen.insert(token);
            if paid_anew || (new_token && run.token.is_some()) {
                runs.push(std::mem::take(&mut run));
                run.stands_alone = paid_anew && new_token;
            }
            run.token = run.token.or(Some(token));
        }
        run.keys.push(key);
    }
    runs.push(run);
    runs
}

/// A resubscription or a crossgrade.
fn is_new_payment(before: &Transaction, next: &Transaction) -> bool {
    let had_ended = before.revoked_ms.or(before.expires_ms).is_some_and(|end_ms| end_ms < next.purchased_ms);
    next.is_renewal == Some(false) && (had_ended || before.product_id != next.product_id)
}
