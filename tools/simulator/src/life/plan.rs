//! What happens at Apple to one account, and what that is worth in the end. It uses no code of the product's.

use std::collections::{BTreeMap, BTreeSet};

use sandbox::BUNDLE_ID;
use serde_json::{Value, json};

use super::payment::{BASIC, Offer, PACK, PERIOD_MS, PREMIUM, Payment, Product, TAKEOVER_MS, TOP_UP, WHOLE};
use crate::{random::Random, stage::DAY_MS, world::START_MS};

/// Times that are past, that come during the faults, and that no jump of the clock reaches.
const PERIOD_ENDS_MS: [i64; 3] = [START_MS - 15 * DAY_MS, START_MS + 40_000, START_MS + 25 * DAY_MS];
const GRACE_ENDS_MS: [i64; 3] = [START_MS - DAY_MS, START_MS + 70_000, START_MS + 25 * DAY_MS];
/// More than Apple puts on a page.
const MANY: usize = 23;

#[derive(Clone, Copy, PartialEq)]
pub enum Billing {
    Paid,
    Retrying { grace_until_ms: Option<i64> },
}

/// A change at Apple, by its notification's type.
#[derive(Clone)]
pub struct Change {
    pub kind: &'static str,
    pub payment: Payment,
    renews: bool,
    billing: Billing,
    /// It is one of many at once, and has no notification.
    pub is_unannounced: bool,
}

#[derive(Clone)]
pub struct Life {
    pub token: Option<String>,
    pub environment: &'static str,
    pub ownership: &'static str,
    pub changes: Vec<Change>,
}

/// When a life is judged.
#[derive(Clone, Copy)]
pub struct Moment {
    pub now_ms: i64,
    /// Whether a Sandbox purchase has had its seven days.
    pub tests_are_over: bool,
}

impl Change {
    fn new(kind: &'static str, payment: Payment) -> Self {
        Self { kind, is_unannounced: payment.is_old(), payment, renews: true, billing: Billing::Paid }
    }

    /// It is bought, may be refunded in whole or in part, and the refund may be reversed.
    fn of_pack(random: &Random, pack: Payment) -> impl Iterator<Item = Self> + use<> {
        let refund = Payment { refunded_share: random.pick(&[WHOLE, 25_000]), ..pack.clone() };
        let changes = [("ONE_TIME_CHARGE", pack.clone()), ("REFUND", refund), ("REFUND_REVERSED", pack)];
        changes.into_iter().map(|(kind, it)| Self::new(kind, it)).take(random.pick(&[1, 1, 2, 3]))
    }

    pub fn is_new_payment(&self) -> bool {
        matches!(self.kind, "SUBSCRIBED" | "DID_RENEW" | "DID_CHANGE_RENEWAL_PREF" | "ONE_TIME_CHARGE")
    }
}

impl Life {
    fn of(changes: Vec<Change>) -> Self {
        Self { token: None, environment: "Production", ownership: "PURCHASED", changes }
    }

    /// A subscription. Nothing happens twice to one payment, so no event has a reason to come twice.
    pub fn draw(random: &Random, first_id: usize) -> Self {
        let (mut periods_left, end_ms) = (random.between(0, 2), random.pick(&PERIOD_ENDS_MS));
        // Each period starts a day before the last one's end, so that an upgrade cuts it short.
        let start_ms = |periods_left| end_ms - PERIOD_MS - periods_left * (PERIOD_MS - DAY_MS);
        let offer = random.pick(&[None, None, Some(Offer::FreeTrial), Some(Offer::Code)]);
        let mut latest = Payment { offer, ..Payment::new(first_id, &BASIC, start_ms(periods_left)) };
        let mut life = Self::of(vec![Change::new("SUBSCRIBED", latest.clone())]);
        while periods_left > 0 || (life.changes.len() < 6 && !random.one_in(4)) {
            let (id, payment) = (life.next_id(), random.pick(&life.payments()));
            let times_changed = life.changes.iter().filter(|change| change.payment.id == payment.id).count();
            life.changes.push(match (random.below(4), times_changed) {
                (0, 1) => Change::new("REFUND", Payment { refunded_share: WHOLE, ..payment }),
                (0 | 1, 2) => Change::new("REFUND_REVERSED", Payment { refunded_share: 0, ..payment }),
                _ if periods_left > 0 => {
                    periods_left -= 1;
                    let upgrades = *latest.product == BASIC && random.one_in(2);
                    let product = if upgrades { &PREMIUM } else { latest.product };
                    let (offer, next) = (random.one_in(4).then_some(Offer::Promotional), start_ms(periods_left));
                    latest = Payment { product, is_renewal: !upgrades, offer, ..latest.renewal(id, next) };
                    Change::new(if upgrades { "DID_CHANGE_RENEWAL_PREF" } else { "DID_RENEW" }, latest.clone())
                }
                _ => continue,
            });
        }
        life.draw_ending(random);
        life
    }

    /// It may be cancelled. Or its billing fails, and then it recovers, is given up or is still being tried.
    fn draw_ending(&mut self, random: &Random) {
        let Some(payment) = self.latest_period() else { return };
        let change = |kind| Change::new(kind, payment.clone());
        if payment.end_ms() < Some(START_MS + DAY_MS) && !random.one_in(3) {
            let graces = GRACE_ENDS_MS.map(|ms| Some(ms).filter(|ms| Some(*ms) > payment.end_ms()));
            let billing = Billing::Retrying { grace_until_ms: random.pick(&graces).filter(|_| !random.one_in(4)) };
            self.changes.push(Change { billing, ..change("DID_FAIL_TO_RENEW") });
            let recovery = Change::new("DID_RENEW", payment.renewal(self.next_id(), START_MS - DAY_MS));
            self.changes.extend(random.pick(&[
                None,
                None,
                Some(recovery),
                Some(Change { renews: false, ..change("EXPIRED") }),
            ]));
        } else if random.one_in(2) {
            self.changes.push(Change { renews: false, ..change("DID_CHANGE_RENEWAL_STATUS") });
        }
    }

    pub fn one_purchase(id: usize, product: &'static Product) -> Self {
        Self::of(vec![Change::new("ONE_TIME_CHARGE", Payment::new(id, product, START_MS - 2 * DAY_MS))])
    }

    /// Subscribed under an earlier system, perhaps for years, and renewed since the takeover.
    pub fn inherited(random: &Random, id: usize) -> Self {
        let first = Payment::new(id, &BASIC, TAKEOVER_MS - 30 * PERIOD_MS);
        let old = (1..random.pick(&[1, MANY])).map(|n| first.renewal(id + n, first.start_ms + n as i64 * PERIOD_MS));
        let renewals =
            old.chain([first.renewal(id + MANY, START_MS - 5 * DAY_MS)]).map(|it| Change::new("DID_RENEW", it));
        Self::of([Change::new("SUBSCRIBED", first.clone())].into_iter().chain(renewals).collect())
    }

    /// Lapsed, and then bought again.
    pub fn resubscribed(id: usize) -> Self {
        let first = Payment::new(id, &BASIC, START_MS - 3 * PERIOD_MS);
        let again = Payment { is_renewal: false, ..first.renewal(id + 1, START_MS - 2 * DAY_MS) };
        Self::of(vec![Change::new("SUBSCRIBED", first), Change::new("SUBSCRIBED", again)])
    }

    pub fn with_token(self) -> Self {
        Self { token: Some(format!("00000000-0000-4000-8000-{:012}", self.changes[0].payment.id)), ..self }
    }

    /// Adds packs among the other changes, some of them refunded, and now and then more than fill a page.
    pub fn with_packs(mut self, random: &Random) -> Self {
        let count = random.pick(&[0, 1, 2, 2, MANY]);
        for _ in 0..count {
            let (pack, place) =
                (Payment::new(self.next_id(), &PACK, START_MS - 2 * DAY_MS), 1 + random.below(self.changes.len()));
            let changes = Change::of_pack(random, pack).map(|it| Change { is_unannounced: count == MANY, ..it });
            self.changes.splice(place..place, changes);
        }
        self
    }

    pub fn top_up(random: &Random, id: usize) -> Self {
        Self::of(Change::of_pack(random, Payment::new(id, &TOP_UP, START_MS - 2 * DAY_MS)).collect())
    }

    /// A family member's copy, which Apple revokes where it would refund the buyer.
    pub fn shared(mut self) -> Self {
        self.changes.iter_mut().filter(|change| change.kind == "REFUND").for_each(|change| change.kind = "REVOKE");
        Self { ownership: "FAMILY_SHARED", ..self }
    }

    fn next_id(&self) -> usize {
        self.changes[0].payment.id + self.changes.len()
    }

    /// The transaction, and a subscription's renewal info.
    pub fn payloads(&self, change: &Change, signed_ms: i64) -> (Value, Option<Value>) {
        let it = &change.payment;
        let transaction = json!({
            "transactionId": it.id.to_string(),
            "originalTransactionId": it.original_id.to_string(),
            "webOrderLineItemId": it.end_ms().map(|_| format!("9{}", it.id)),
            "bundleId": BUNDLE_ID,
            "environment": self.environment,
            "inAppOwnershipType": self.ownership,
            "productId": it.product.id,
            "type": it.product.kind,
            "quantity": 1,
            "appAccountToken": self.token,
            "transactionReason": if it.is_renewal { "RENEWAL" } else { "PURCHASE" },
            "purchaseDate": it.start_ms,
            "expiresDate": it.end_ms(),
            "offerType": it.offer.map(|offer| offer as u8),
            "offerIdentifier": it.offer.filter(|offer| *offer != Offer::FreeTrial).map(|_| format!("offer-{}", it.id)),
            "offerDiscountType": it.offer.map(|it| if it == Offer::FreeTrial { "FREE_TRIAL" } else { "PAY_AS_YOU_GO" }),
            "revocationDate": (it.refunded_share > 0).then_some(START_MS - DAY_MS),
            "revocationPercentage": (it.refunded_share > 0 && self.ownership == "PURCHASED").then_some(it.refunded_share),
            "signedDate": signed_ms,
        });
        let renewal = json!({
            "originalTransactionId": it.original_id.to_string(),
            "environment": self.environment,
            "autoRenewStatus": i64::from(change.renews),
            "isInBillingRetryPeriod": change.billing != Billing::Paid,
            "gracePeriodExpiresDate": change.billing.grace_until_ms(),
            "signedDate": signed_ms,
        });
        (without_nulls(transaction), it.end_ms().map(|_| without_nulls(renewal)))
    }

    /// Each as it ends up, oldest first.
    pub fn payments(&self) -> Vec<Payment> {
        let last: BTreeMap<_, _> = self.changes.iter().map(|it| (it.payment.id, it.payment.clone())).collect();
        last.into_values().collect()
    }

    pub fn latest_period(&self) -> Option<Payment> {
        self.payments().into_iter().rfind(|payment| payment.end_ms().is_some())
    }

    pub fn renews(&self) -> bool {
        self.changes.iter().all(|change| change.renews)
    }

    pub fn billing_ever_fails(&self) -> bool {
        self.changes.iter().any(|change| change.billing != Billing::Paid)
    }

    pub fn coins(&self) -> i64 {
        self.payments().iter().map(Payment::coins).sum()
    }

    /// Of the latest period.
    pub fn state(&self, at: Moment) -> Option<&'static str> {
        let period = self.latest_period()?;
        let billing = self.changes.iter().rfind(|change| change.payment.end_ms().is_some())?.billing;
        let lasts = |end_ms| end_ms > Some(at.now_ms) && !(at.tests_are_over && self.environment == "Sandbox");
        Some(match billing {
            _ if period.refunded_share > 0 => "revoked",
            _ if lasts(period.end_ms()) => "active",
            _ if lasts(billing.grace_until_ms()) => "grace_period",
            Billing::Retrying { .. } => "billing_retry",
            Billing::Paid => "expired",
        })
    }

    pub fn access(&self, at: Moment) -> BTreeSet<&'static str> {
        let one_time = self.payments().into_iter().filter(|it| it.end_ms().is_none() && it.refunded_share == 0);
        let running = self.latest_period().filter(|_| matches!(self.state(at), Some("active" | "grace_period")));
        one_time.chain(running).flat_map(|payment| payment.product.entitlements).copied().collect()
    }
}

impl Billing {
    fn grace_until_ms(self) -> Option<i64> {
        match self {
            Self::Retrying { grace_until_ms } => grace_until_ms,
            Self::Paid => None,
        }
    }
}

fn without_nulls(mut payload: Value) -> Value {
    payload.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !field.is_null()));
    payload
}
