//! The products, and one payment for one of them.

use serde_json::{Value, json};

use crate::{stage::DAY_MS, world::START_MS};

pub const PERIOD_MS: i64 = 30 * DAY_MS;
pub const WHOLE: i64 = 100_000;
/// The `credits_since` setting.
pub const TAKEOVER_MS: i64 = START_MS - 365 * DAY_MS;
pub const COINS: &str = "coins";
const TRIAL_COINS: i64 = 1;

#[derive(Debug, PartialEq)]
pub struct Product {
    pub id: &'static str,
    pub kind: &'static str,
    pub entitlements: &'static [&'static str],
    /// The asset and the amount.
    credits: (&'static str, i64),
}

const SUBSCRIPTION: &str = "Auto-Renewable Subscription";
pub const BASIC: Product = Product { id: "basic", kind: SUBSCRIPTION, entitlements: &["basic"], credits: (COINS, 7) };
pub const PREMIUM: Product =
    Product { id: "premium", kind: SUBSCRIPTION, entitlements: &["basic", "premium"], credits: (COINS, 30) };
pub const PACK: Product = Product { id: "pack", kind: "Consumable", entitlements: &[], credits: (COINS, 1_000) };
pub const LIFETIME: Product =
    Product { id: "lifetime", kind: "Non-Consumable", entitlements: &["lifetime"], credits: (COINS, 0) };
/// It credits the money that flows move.
pub const TOP_UP: Product = Product { id: "top-up", kind: "Consumable", entitlements: &[], credits: ("EUR", 150) };
pub const PRODUCTS: [Product; 4] = [BASIC, PREMIUM, PACK, LIFETIME];

impl Product {
    pub fn terms(&self) -> Value {
        let (asset, amount) = self.credits;
        let credits = if amount > 0 { json!({asset: amount}) } else { json!({}) };
        let trial_credits = if self.kind == SUBSCRIPTION { json!({asset: TRIAL_COINS}) } else { json!({}) };
        json!({"entitlements": self.entitlements, "credits": credits, "trial_credits": trial_credits})
    }
}

/// With Apple's `offerType`.
#[derive(Clone, Copy, PartialEq)]
pub enum Offer {
    FreeTrial = 1,
    Promotional = 2,
    Code = 3,
}

/// One period or one-time purchase, as it stands at some moment.
#[derive(Clone)]
pub struct Payment {
    pub id: usize,
    pub original_id: usize,
    pub product: &'static Product,
    pub is_renewal: bool,
    pub start_ms: i64,
    pub offer: Option<Offer>,
    pub refunded_share: i64,
}

impl Payment {
    pub fn new(id: usize, product: &'static Product, start_ms: i64) -> Self {
        Self { id, original_id: id, product, is_renewal: false, start_ms, offer: None, refunded_share: 0 }
    }

    /// The subscription's next period, at the full price.
    pub fn renewal(&self, id: usize, start_ms: i64) -> Self {
        Self { original_id: self.original_id, is_renewal: true, ..Self::new(id, self.product, start_ms) }
    }

    pub fn end_ms(&self) -> Option<i64> {
        (self.product.kind == SUBSCRIPTION).then_some(self.start_ms + PERIOD_MS)
    }

    /// An earlier system has credited it and told of it.
    pub fn is_old(&self) -> bool {
        self.start_ms < TAKEOVER_MS
    }

    pub fn coins(&self) -> i64 {
        if self.product.credits.0 == COINS { self.credits() } else { 0 }
    }

    /// In its product's asset.
    pub fn credits(&self) -> i64 {
        let credits = match self.offer {
            _ if self.is_old() => 0,
            Some(Offer::FreeTrial) => TRIAL_COINS,
            _ => self.product.credits.1,
        };
        credits - credits * self.refunded_share / WHOLE
    }
}
