//! Applies what Apple's API shows through the same path as a live notification, and reports what that changed.

use std::collections::BTreeMap;

use appstore::Transaction;
use once::{Stop, Tx};

use super::{Finding, Kind, Run, client::Found};
use crate::{
    history::{History, Source, revoked_share},
    purchase::{Purchase, purchase_id_of},
    record::{self, Recording},
    settings::Rules,
};

/// Each purchase of an answer with the evidence added, and its transactions.
pub fn open<'a>(tx: &mut Tx, found: &'a Found, rules: &Rules) -> Result<Vec<(Recording, Vec<&'a Transaction>)>, Stop> {
    let mut purchases = BTreeMap::<_, Vec<_>>::new();
    for transaction in &found.transactions {
        record::prefetch(tx, transaction);
        purchases.entry(purchase_id_of(transaction)).or_default().push(transaction);
    }
    let open = |(id, transactions): (String, Vec<&'a Transaction>)| {
        let mut recording = Recording::open(tx, id, rules)?;
        recording.add_all(tx, &transactions, &found.renewals, Source::History)?;
        Ok((recording, transactions))
    };
    purchases.into_iter().map(open).collect()
}

/// Saves a purchase. A reconciliation reports the repair; to an import, everything is new.
pub fn save(tx: &mut Tx, run: &mut Run, recording: Recording) -> Result<Option<Purchase>, Stop> {
    let (id, before) = (recording.stored().id.clone(), recording.stored().history.0.clone());
    match tx.attempt(|tx| recording.save(tx)) {
        Ok(purchase) => {
            if let Some((kind, detail, period)) =
                difference(&before, &purchase.history).filter(|_| run.kind == Kind::Apple)
            {
                let (purchase_id, transaction_id, customer) = (Some(id), Some(period.id), purchase.owner);
                run.report(
                    tx,
                    Finding {
                        repaired: true,
                        purchase_id,
                        transaction_id,
                        customer,
                        ..Finding::unrepaired(kind, detail)
                    },
                );
            }
            Ok(Some(purchase))
        }
        Err(Stop::Refuse(problem)) => {
            run.report(tx, Finding { purchase_id: Some(id), ..Finding::unrepaired("not_applied", problem.detail) });
            Ok(None)
        }
        Err(fault) => Err(fault),
    }
}

/// The gravest way in which two histories differ in substance. A newer signature on the same facts is none.
fn difference(before: &History, after: &History) -> Option<(&'static str, &'static str, Transaction)> {
    let known: BTreeMap<_, _> = before.timeline().into_iter().collect();
    let timeline = after.timeline();
    let of_period = |(key, now): &(String, Transaction)| match known.get(key) {
        None if known.is_empty() => Some((0, "missing_purchase", "We had not heard of this purchase.")),
        Some(was) if revoked_share(was) < revoked_share(now) => {
            Some((1, "missing_refund", "Apple has refunded or revoked it."))
        }
        Some(was) if revoked_share(was) > revoked_share(now) => {
            Some((2, "reversed_refund", "Apple has reversed its refund."))
        }
        None => Some((3, "missing_period", "We had not heard of this period.")),
        Some(was) if was.expires_ms != now.expires_ms => Some((4, "changed_expiry", "Its expiry has moved.")),
        Some(_) if before.periods[key].owner != after.periods[key].owner => {
            Some((5, "changed_owner", "Its token names its owner."))
        }
        Some(_) => None,
    };
    let gravest = timeline
        .iter()
        .rev()
        .filter_map(|period| Some((of_period(period)?, &period.1)))
        .min_by_key(|(found, _)| found.0);
    if let Some(((_, kind, detail), period)) = gravest {
        return Some((kind, detail, period.clone()));
    }
    let (_, latest) = timeline.last()?;
    let outlook = |history: &History| {
        history
            .renewal_for(latest)
            .map_or((true, false, None), |it| (it.auto_renew, it.in_billing_retry, it.grace_until_ms))
    };
    (outlook(before) != outlook(after))
        .then(|| ("stale_renewal", "Its renewal or billing status has changed.", latest.clone()))
}
