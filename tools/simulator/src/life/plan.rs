//! What happens at Apple to one account, and what that is worth in the end. It uses no code of the product's.

use std::collections::{BTreeMap, BTreeSet};

use sandbox::BUNDLE_ID;
use serde_json::{Value, json};

use crate::{random::Random, world::START_MS};

pub const DAY_MS: i64 = 86_400_000;
const PERIOD_MS: i64 = 30 * DAY_MS;
const WHOLE: i64 = 100_000;
/// The `credits_since` setting.
const TAKEOVER_MS: i64 = START_MS - 365 * DAY_MS;

#[derive(Debug, PartialEq)]
pub struct Product {
    pub id: &'static str,
    kind: &'static str,
    pub entitlements: &'static [&'static str],
    pub coins: i64,
}

const SUBSCRIPTION: &str = "Auto-Renewable Subscription";
const BASIC: Product = Product { id: "basic", kind: SUBSCRIPTION, entitlements: &["basic"], coins: 7 };
const PREMIUM: Product = Product { id: "premium", kind: SUBSCRIPTION, entitlements: &["basic", "premium"], coins: 30 };
const PACK: Product = Product { id: "pack", kind: "Consumable", entitlements: &[], coins: 1_000 };
const LIFETIME: Product = Product { id: "lifetime", kind: "Non-Consumable", entitlements: &["lifetime"], coins: 0 };
pub const PRODUCTS: [Product; 4] = [BASIC, PREMIUM, PACK, LIFETIME];

/// One period or one-time purchase, as it stands at some moment.
#[derive(Clone)]
pub struct Payment {
    pub id: usize,
    pub original_id: usize,
    product: &'static Product,
    is_renewal: bool,
    start_ms: i64,
    pub refunded_share: i64,
}

/// A change at Apple, by its notification's type.
pub struct Change {
    pub kind: &'static str,
    pub payment: Payment,
    pub renews: bool,
}

pub struct Life {
    pub token: Option<String>,
    pub changes: Vec<Change>,
}

impl Payment {
    fn new(id: usize, product: &'static Product, start_ms: i64) -> Self {
        Self { id, original_id: id, product, is_renewal: false, start_ms, refunded_share: 0 }
    }

    pub fn end_ms(&self) -> Option<i64> {
        (self.product.kind == SUBSCRIPTION).then_some(self.start_ms + PERIOD_MS)
    }

    /// An earlier system has credited it and told of it.
    pub fn is_old(&self) -> bool {
        self.start_ms < TAKEOVER_MS
    }
}

impl Change {
    fn new(kind: &'static str, payment: Payment) -> Self {
        Self { kind, payment, renews: true }
    }

    /// The transaction, and a subscription's renewal info.
    pub fn payloads(&self, token: Option<&str>, signed_ms: i64) -> (Value, Option<Value>) {
        let it = &self.payment;
        let mut transaction = json!({
            "transactionId": it.id.to_string(),
            "originalTransactionId": it.original_id.to_string(),
            "webOrderLineItemId": it.end_ms().map(|_| format!("9{}", it.id)),
            "bundleId": BUNDLE_ID,
            "environment": "Production",
            "productId": it.product.id,
            "type": it.product.kind,
            "quantity": 1,
            "appAccountToken": token,
            "transactionReason": if it.is_renewal { "RENEWAL" } else { "PURCHASE" },
            "purchaseDate": it.start_ms,
            "expiresDate": it.end_ms(),
            "revocationDate": (it.refunded_share > 0).then_some(START_MS - DAY_MS),
            "revocationPercentage": (it.refunded_share > 0).then_some(it.refunded_share),
            "signedDate": signed_ms,
        });
        transaction.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !field.is_null()));
        let renewal = json!({
            "originalTransactionId": it.original_id.to_string(),
            "environment": "Production",
            "autoRenewStatus": i64::from(self.renews),
            "signedDate": signed_ms,
        });
        (transaction, it.end_ms().map(|_| renewal))
    }
}

impl Life {
    /// A subscription whose last period ends at `end_ms`, with packs if there is a token to say whose they are.
    /// Nothing happens twice to one payment, so no event has a reason to come twice.
    pub fn draw(random: &Random, first_id: usize, token: Option<String>, end_ms: i64) -> Self {
        let mut periods_left = random.between(0, 2);
        // Each period starts a day before the last one's end, so that an upgrade cuts it short.
        let start_ms = |periods_left| end_ms - PERIOD_MS - periods_left * (PERIOD_MS - DAY_MS);
        let mut latest = Payment::new(first_id, &BASIC, start_ms(periods_left));
        let mut life = Self { token, changes: vec![Change::new("SUBSCRIBED", latest.clone())] };
        while periods_left > 0 || (life.changes.len() < 6 && !random.one_in(4)) {
            let (id, payment) = (first_id + life.changes.len(), random.pick(&life.payments()));
            let times_changed = life.changes.iter().filter(|change| change.payment.id == payment.id).count();
            life.changes.push(match (random.below(4), times_changed) {
                (0, _) if life.token.is_some() => {
                    Change::new("ONE_TIME_CHARGE", Payment::new(id, &PACK, START_MS - 2 * DAY_MS))
                }
                (1 | 2, 1) => {
                    let refunded_share = if *payment.product == PACK { random.pick(&[WHOLE, 25_000]) } else { WHOLE };
                    Change::new("REFUND", Payment { refunded_share, ..payment })
                }
                (1 | 2, 2) => Change::new("REFUND_REVERSED", Payment { refunded_share: 0, ..payment }),
                _ if periods_left > 0 => {
                    periods_left -= 1;
                    let upgrades = *latest.product == BASIC && random.one_in(2);
                    let product = if upgrades { &PREMIUM } else { latest.product };
                    latest = Payment { id, product, is_renewal: !upgrades, start_ms: start_ms(periods_left), ..latest };
                    Change::new(if upgrades { "DID_CHANGE_RENEWAL_PREF" } else { "DID_RENEW" }, latest.clone())
                }
                _ => continue,
            });
        }
        if let Some(payment) = life.latest_period().filter(|_| random.one_in(3)) {
            life.changes.push(Change { kind: "DID_CHANGE_RENEWAL_STATUS", payment, renews: false });
        }
        life
    }

    pub fn lifetime(id: usize) -> Self {
        let payment = Payment::new(id, &LIFETIME, START_MS - 2 * DAY_MS);
        Self { token: None, changes: vec![Change::new("ONE_TIME_CHARGE", payment)] }
    }

    /// Subscribed under an earlier system, and renewed since the takeover.
    pub fn inherited(id: usize) -> Self {
        let old = Payment::new(id, &BASIC, TAKEOVER_MS - 100 * DAY_MS);
        let new = Payment { id: id + 1, is_renewal: true, start_ms: START_MS - 15 * DAY_MS, ..old };
        Self { token: None, changes: vec![Change::new("SUBSCRIBED", old), Change::new("DID_RENEW", new)] }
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

    pub fn coins(&self) -> i64 {
        let kept = |it: &Payment| it.product.coins - it.product.coins * it.refunded_share / WHOLE;
        self.payments().iter().filter(|payment| !payment.is_old()).map(kept).sum()
    }

    pub fn access(&self, now_ms: i64) -> BTreeSet<&'static str> {
        let one_time = self.payments().into_iter().filter(|payment| payment.end_ms().is_none());
        let running = self.latest_period().filter(|period| period.end_ms() > Some(now_ms));
        let paid = one_time.chain(running).filter(|payment| payment.refunded_share == 0);
        paid.flat_map(|payment| payment.product.entitlements).copied().collect()
    }
}
