//! Access as a pure function of the purchases' histories, the catalogue and the clock.

use std::collections::BTreeMap;

use appstore::{Environment, Transaction};
use once::{DAY_MS, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    catalogue::{Catalogue, Terms},
    customer::CustomerNumber,
    history::{History, Timeline, is_subscription},
};

/// Test purchases are free, so they last only as long as a review takes.
const TEST_ACCESS_MS: i64 = 7 * DAY_MS;
/// Apple tries to bill for this long after a subscription's end.
pub const BILLING_RETRY_MS: i64 = 60 * DAY_MS;
const NEVER: i64 = i64::MAX;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Entitlement {
    /// The one field to gate a feature on.
    pub active: bool,
    /// When access ends or ended. It is null for a purchase that never ends.
    pub expires_at: Option<Timestamp>,
    /// Null if an operator granted it.
    pub product_id: Option<String>,
    /// `Production`, `Sandbox` for App Review and TestFlight, or `Manual` if an operator granted it.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "PurchaseState")]
pub enum State {
    Active,
    /// Billing has failed, and access goes on while Apple tries again.
    GracePeriod,
    /// Billing has failed, and access has ended while Apple tries again.
    BillingRetry,
    Expired,
    /// Refunded, or no longer shared.
    Revoked,
}

impl State {
    pub fn gives_access(self) -> bool {
        matches!(self, Self::Active | Self::GracePeriod)
    }
}

pub struct Standing {
    pub state: State,
    end_ms: i64,
    /// The end of any grace period too, whether or not that has come.
    pub access_end_ms: i64,
    /// When the clock alone will change the state.
    pub changes_ms: Option<i64>,
}

/// How one period of a timeline stands.
pub fn standing(history: &History, timeline: &Timeline, index: usize, terms: &Terms, now_ms: i64) -> Standing {
    let (period, next) = (&timeline[index].1, timeline.get(index + 1));
    // Renewal info from before the period began tells of an earlier period's billing.
    let billing = history
        .renewal
        .as_ref()
        .filter(|it| next.is_none() && is_subscription(period) && it.signed_ms >= period.purchased_ms);
    // An upgrade ends the plan that it replaces, though nothing marks the old one.
    let paid_end_ms =
        cut_short(period, paid_end_ms(period, terms).min(next.map_or(NEVER, |(_, next)| next.purchased_ms)));
    let grace_end_ms = cut_short(period, billing.and_then(|billing| billing.grace_until_ms).unwrap_or(0));
    let retry_end_ms =
        billing.filter(|billing| billing.in_billing_retry).map_or(0, |_| paid_end_ms.saturating_add(BILLING_RETRY_MS));
    let (state, end_ms, changes_ms) = match now_ms {
        _ if period.revoked_ms.is_some() => (State::Revoked, paid_end_ms, NEVER),
        _ if terms.make_a_pack_of(period) => (State::Active, NEVER, NEVER),
        now_ms if now_ms < paid_end_ms => (State::Active, paid_end_ms, paid_end_ms),
        now_ms if now_ms < grace_end_ms => (State::GracePeriod, grace_end_ms, grace_end_ms),
        now_ms if now_ms < retry_end_ms => (State::BillingRetry, paid_end_ms, retry_end_ms),
        _ => (State::Expired, paid_end_ms, NEVER),
    };
    Standing {
        state,
        end_ms,
        access_end_ms: paid_end_ms.max(grace_end_ms),
        changes_ms: (changes_ms < Timestamp::LATEST.ms()).then_some(changes_ms),
    }
}

fn grant(
    history: &History,
    timeline: &Timeline,
    index: usize,
    terms: &Terms,
    next_gives_it: bool,
    now_ms: i64,
) -> Grant {
    let period = &timeline[index].1;
    let before = index.checked_sub(1).map(|before| &timeline[before].1);
    let next = timeline.get(index + 1).map(|(_, next)| next);
    let renewal = timeline.last().and_then(|(_, latest)| history.renewal_for(latest));
    let Standing { state, end_ms, .. } = standing(history, timeline, index, terms, now_ms);

    // Apple signs a renewal before its start. It waits for the period before it, and leaves no gap after that.
    let waits = now_ms < period.purchased_ms && before.is_some_and(|before| before.expires_ms > Some(now_ms));
    let active = state.gives_access() && !waits;
    let shown_end_ms = match next.filter(|next| active && next_gives_it && next.revoked_ms.is_none()) {
        Some(next) => cut_short(next, next.expires_ms.unwrap_or(end_ms)).max(end_ms),
        None => end_ms,
    };
    let may_renew = active || state == State::BillingRetry;
    let in_production = period.environment == Environment::Production;
    Grant {
        shown: Entitlement {
            active,
            expires_at: (shown_end_ms != NEVER).then(|| Timestamp::from_ms(shown_end_ms)),
            product_id: Some(period.product_id.clone()),
            environment: period.environment.as_str(),
            will_renew: is_subscription(period) && may_renew && renewal.is_none_or(|renewal| renewal.auto_renew),
            in_grace_period: state == State::GracePeriod,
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
