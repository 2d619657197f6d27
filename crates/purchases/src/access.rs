//! Access as a pure function of the purchases' histories, the catalogue and the clock.

use std::collections::BTreeMap;

use appstore::{Environment, Transaction};
use once::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    catalogue::{Catalogue, Terms},
    customer::CustomerNumber,
    history::{History, is_subscription},
};

const DAY_MS: i64 = 86_400_000;
/// Test purchases are free, so they last only as long as a review takes.
const TEST_ACCESS_MS: i64 = 7 * DAY_MS;
const NEVER: i64 = i64::MAX;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Entitlement {
    /// The one field to gate a feature on.
    pub active: bool,
    /// When access ends or ended. It is null for a purchase that never ends.
    pub expires_at: Option<Timestamp>,
    pub product_id: String,
    /// `Production`, or `Sandbox` for App Review and TestFlight.
    pub environment: &'static str,
    pub will_renew: bool,
    /// The renewal has failed, and Apple is trying again while access goes on.
    pub in_grace_period: bool,
}

/// What one period gives. Of several that give one entitlement, the greatest `rank` is shown.
struct Grant {
    shown: Entitlement,
    rank: (bool, bool, i64),
}

pub fn entitlements(
    customer: CustomerNumber,
    histories: &[History],
    catalogue: &Catalogue,
    now: Timestamp,
) -> BTreeMap<String, Entitlement> {
    let mut best = BTreeMap::<String, Grant>::new();
    for history in histories {
        let timeline = history.timeline();
        let terms_at = |index: usize| {
            let (key, transaction) = timeline.get(index)?;
            catalogue.get(&transaction.product_id).filter(|_| history.periods[key].owner == Some(customer))
        };
        for index in 0..timeline.len() {
            let Some(terms) = terms_at(index) else { continue };
            for name in &terms.entitlements {
                let next_gives_it = terms_at(index + 1).is_some_and(|next| next.entitlements.contains(name));
                let grant = grant(history, &timeline, index, terms, next_gives_it, now.ms());
                if best.get(&**name).is_none_or(|other| grant.rank > other.rank) {
                    best.insert(name.to_string(), grant);
                }
            }
        }
    }
    best.into_iter().map(|(name, grant)| (name, grant.shown)).collect()
}

fn grant(
    history: &History,
    timeline: &[(String, Transaction)],
    index: usize,
    terms: &Terms,
    next_gives_it: bool,
    now_ms: i64,
) -> Grant {
    let period = &timeline[index].1;
    let before = index.checked_sub(1).map(|before| &timeline[before].1);
    let next = timeline.get(index + 1).map(|(_, next)| next);
    let renewal = timeline.last().and_then(|(_, latest)| history.renewal_for(latest));

    // An upgrade ends the plan that it replaces, though nothing marks the old one.
    let paid_end_ms = paid_end_ms(period, terms).min(next.map_or(NEVER, |next| next.purchased_ms));
    let grace_end_ms = renewal.and_then(|renewal| renewal.grace_until_ms).filter(|grace_end_ms| {
        next.is_none() && is_subscription(period) && (paid_end_ms..*grace_end_ms).contains(&now_ms)
    });
    let end_ms = cut_short(period, grace_end_ms.unwrap_or(paid_end_ms));

    // Apple signs a renewal before its start. It waits for the period before it, and leaves no gap after that.
    let waits = now_ms < period.purchased_ms && before.is_some_and(|before| before.expires_ms > Some(now_ms));
    let active = period.revoked_ms.is_none() && !waits && now_ms < end_ms;
    let shown_end_ms = match next.filter(|next| active && next_gives_it && next.revoked_ms.is_none()) {
        Some(next) => cut_short(next, next.expires_ms.unwrap_or(end_ms)).max(end_ms),
        None => end_ms,
    };
    let may_renew = active || (next.is_none() && renewal.is_some_and(|renewal| renewal.in_billing_retry));
    let in_production = period.environment == Environment::Production;
    Grant {
        shown: Entitlement {
            active,
            expires_at: (shown_end_ms != NEVER).then(|| Timestamp::from_ms(shown_end_ms)),
            product_id: period.product_id.clone(),
            environment: period.environment.as_str(),
            will_renew: is_subscription(period) && may_renew && renewal.is_none_or(|renewal| renewal.auto_renew),
            in_grace_period: active && grace_end_ms.is_some(),
        },
        rank: (active, in_production, if active { shown_end_ms } else { period.purchased_ms }),
    }
}

fn paid_end_ms(period: &Transaction, terms: &Terms) -> i64 {
    match terms.duration_days {
        // A subscription that names no end has bought no time.
        _ if is_subscription(period) => period.expires_ms.unwrap_or(period.purchased_ms),
        Some(days) => period.purchased_ms.saturating_add(i64::from(days) * DAY_MS),
        None => period.expires_ms.unwrap_or(NEVER),
    }
}

fn cut_short(period: &Transaction, end_ms: i64) -> i64 {
    let test_end_ms = match period.environment {
        Environment::Production => NEVER,
        _ => period.signed_ms.saturating_add(TEST_ACCESS_MS),
    };
    end_ms.min(test_end_ms).min(period.revoked_ms.unwrap_or(NEVER))
}
