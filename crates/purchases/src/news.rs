//! Works out the `purchase.*` events. Each tells of a difference between a purchase's state and what was last said of
//! it, so evidence that changes nothing says nothing.

use appstore::{ProductKind, Transaction};
use serde::{Deserialize, Serialize};

use crate::{
    access::{Standing, State},
    customer::CustomerNumber,
    history::{History, Period, Timeline, is_subscription, revoked_share},
};

pub struct News {
    pub kind: &'static str,
    pub period: Transaction,
    pub customer: CustomerNumber,
    pub previous_customer: Option<CustomerNumber>,
}

/// What is said at most once of a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    OfferRedeemed,
    ProductChanged,
    RefundRequested,
    BillingIssue,
    GraceStarted,
    Expired,
}

impl Notice {
    fn kind(self) -> &'static str {
        match self {
            Self::OfferRedeemed => "purchase.offer_redeemed",
            Self::ProductChanged => "purchase.product_changed",
            Self::RefundRequested => "purchase.refund_requested",
            Self::BillingIssue => "purchase.billing_issue",
            Self::GraceStarted => "purchase.grace_started",
            Self::Expired => "purchase.expired",
        }
    }
}

/// Nothing is said of a period until it has an owner. `standing` is the latest period's.
///
/// What only Apple's history shows, and was over before `takeover_ms`, is an earlier system's business and no news.
pub fn announce(
    history: &mut History,
    timeline: &Timeline,
    standing: &Standing,
    takeover_ms: i64,
    holds_expiry: bool,
) -> Vec<News> {
    let mut news = Vec::new();
    let Standing { state, access_end_ms, .. } = *standing;
    let latest_renewal = timeline.last().and_then(|(_, latest)| history.renewal_for(latest)).cloned();
    for (index, (key, transaction)) in timeline.iter().enumerate() {
        let Some(period) = history.periods.get_mut(key) else { continue };
        let Some(customer) = period.owner else { continue };
        let (before, is_latest) = (timeline[..index].last().map(|(_, before)| before), index + 1 == timeline.len());
        let renewal = latest_renewal.as_ref().filter(|_| is_latest && is_subscription(transaction));
        let in_force = is_latest && state.gives_access() && transaction.kind != ProductKind::Consumable;
        let is_old = !period.seen_live
            && period.announced_revoked_share.is_none()
            && transaction.purchased_ms.max(transaction.revoked_ms.unwrap_or(0)) < takeover_ms
            && !in_force;

        let mut kinds = Vec::from_iter(payment_news(period, transaction, before.is_some()));
        if in_force && period.announced_end_ms.is_some_and(|announced_ms| access_end_ms > announced_ms) {
            // An extension or a late grace period has brought it back, so it can expire again. A slow clock has not.
            period.announced.remove(&Notice::Expired);
        }
        let has_ended = is_latest && (is_old || !holds_expiry) && matches!(state, State::BillingRetry | State::Expired);
        if has_ended && !period.announced.contains(&Notice::Expired) {
            period.announced_end_ms = Some(access_end_ms);
        }
        // A clock that steps back into a grace period must not leave that as the last word.
        let is_in_grace = is_latest && state == State::GracePeriod && !period.announced.contains(&Notice::Expired);
        let notices = [
            (Notice::OfferRedeemed, is_redeemed_offer(transaction, before)),
            (Notice::ProductChanged, before.is_some_and(|before| before.product_id != transaction.product_id)),
            (Notice::RefundRequested, period.refund_requested),
            (Notice::BillingIssue, is_latest && matches!(state, State::GracePeriod | State::BillingRetry)),
            (Notice::GraceStarted, is_in_grace),
            (Notice::Expired, has_ended),
        ];
        let new = notices.into_iter().filter(|(notice, holds)| *holds && period.announced.insert(*notice));
        kinds.extend(new.map(|(notice, _)| notice.kind()));
        let off = renewal.is_some_and(|renewal| !renewal.auto_renew);
        if is_latest && std::mem::replace(&mut history.announced_renewal_off, off) != off {
            kinds.push(if off { "purchase.renewal_turned_off" } else { "purchase.renewal_turned_on" });
        }
        let item = |kind| News { kind, period: transaction.clone(), customer, previous_customer: None };
        news.extend(kinds.into_iter().filter(|_| !is_old).map(item));
    }
    news
}

fn payment_news(period: &mut Period, transaction: &Transaction, follows_another: bool) -> Option<&'static str> {
    let share = revoked_share(transaction);
    match period.announced_revoked_share.replace(share) {
        Some(announced) if announced == share => None,
        Some(announced) if announced > share => Some("purchase.refund_reversed"),
        _ if share > 0 => Some("purchase.refunded"),
        _ if transaction.is_renewal.unwrap_or(follows_another) => Some("purchase.renewed"),
        _ => Some("purchase.granted"),
    }
}

/// An introductory offer is not redeemed, and an offer that runs for several periods is redeemed in its first.
fn is_redeemed_offer(period: &Transaction, before: Option<&Transaction>) -> bool {
    const INTRODUCTORY: u32 = 1;
    let is_new = before.map_or(period.is_renewal != Some(true), |before| before.offer_id != period.offer_id);
    is_new && period.offer_type.is_some_and(|kind| kind != INTRODUCTORY)
}
