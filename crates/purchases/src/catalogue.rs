//! What each product gives.

use std::collections::{BTreeMap, BTreeSet};

use appstore::{ProductKind, Transaction};
use ledger::{Amount, Asset};
use once::{Fault, Id, Json, Tx};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::history::is_subscription;

once::row! {
    pub struct Product in "products" {
        id: String,
        /// None for a product that has been bought but not yet defined, so that the operator sees it in the list.
        terms: Option<Json<Terms>>,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Terms {
    /// What the buyer may use while the purchase is in force.
    #[serde(default)]
    pub entitlements: BTreeSet<Id>,
    /// By asset: what one purchase, or one paid period of a subscription, adds to the buyer's balance.
    #[serde(default)]
    pub credits: BTreeMap<Asset, Amount>,
    /// What a free period of a subscription adds instead.
    #[serde(default)]
    pub trial_credits: BTreeMap<Asset, Amount>,
    /// For a non-renewing subscription: how long a purchase lasts. Without it a one-time purchase never ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_days: Option<u16>,
}

impl Terms {
    /// A pack is used up as it is bought: it gives no access, and so has none to lose.
    pub fn make_a_pack_of(&self, purchase: &Transaction) -> bool {
        let is_consumable = match purchase.kind {
            ProductKind::Consumable => true,
            // A legacy receipt does not say, so the terms do.
            ProductKind::Unknown => {
                !is_subscription(purchase) && !self.credits.is_empty() && self.duration_days.is_none()
            }
            _ => false,
        };
        is_consumable && self.entitlements.is_empty()
    }
}

pub type Catalogue = BTreeMap<String, Terms>;

pub fn terms(tx: &mut Tx, product_id: &String) -> Result<Option<Terms>, Fault> {
    Ok(tx.get::<Product>(product_id)?.and_then(|product| product.terms).map(|terms| terms.0))
}

/// Lists a product that was bought, if it is not listed yet.
pub fn notice(tx: &mut Tx, product_id: &String) -> Result<(), Fault> {
    if tx.get::<Product>(product_id)?.is_none() {
        tx.put(Product { id: product_id.clone(), terms: None });
    }
    Ok(())
}
