//! One snapshot of a purchase, or of one period of a subscription.

use serde::{Deserialize, Serialize};

use crate::{Environment, fields::Fields};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProductKind {
    AutoRenewing,
    NonRenewing,
    Consumable,
    NonConsumable,
    /// A type newer than this crate, or a legacy purchase, which does not state its type.
    Unknown,
}

/// Callers store this, so its serialized field names must not change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Transaction {
    pub bundle_id: String,
    pub environment: Environment,
    pub id: String,
    pub original_id: String,
    /// Identifies a subscription period, which can arrive under two transaction ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub web_order_line_item_id: Option<String>,
    pub product_id: String,
    pub kind: ProductKind,
    pub quantity: u32,
    /// In lower case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_account_token: Option<String>,
    pub purchased_ms: i64,
    /// Always present for [`ProductKind::AutoRenewing`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_ms: Option<i64>,
    /// When Apple took this snapshot.
    pub signed_ms: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revoked_ms: Option<i64>,
    /// The refunded share, out of 100000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revocation_percentage: Option<u32>,
    /// True if the App Store renewed it, false if the customer bought it. Older payloads do not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_renewal: Option<bool>,
    /// Apple's word, such as `PURCHASED` or `FAMILY_SHARED`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ownership: Option<String>,
    /// 1 is an introductory offer, 2 a promotional offer, 3 an offer code and 4 a win-back offer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offer_type: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offer_id: Option<String>,
    pub free_trial: bool,
    /// In thousandths of `currency`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
}

impl Transaction {
    pub(crate) fn read(fields: Fields) -> Result<Self, String> {
        let kind = match fields.lenient("type") {
            Some("Auto-Renewable Subscription") => ProductKind::AutoRenewing,
            Some("Non-Renewing Subscription") => ProductKind::NonRenewing,
            Some("Consumable") => ProductKind::Consumable,
            Some("Non-Consumable") => ProductKind::NonConsumable,
            _ => ProductKind::Unknown,
        };
        Ok(Self {
            bundle_id: fields.required("bundleId")?,
            environment: fields.required("environment")?,
            id: fields.required("transactionId")?,
            original_id: fields.required("originalTransactionId")?,
            web_order_line_item_id: fields.optional("webOrderLineItemId")?,
            product_id: fields.required("productId")?,
            kind,
            quantity: fields.optional("quantity")?.unwrap_or(1),
            app_account_token: fields.optional("appAccountToken")?.map(str::to_ascii_lowercase),
            purchased_ms: fields.required_ms("purchaseDate")?,
            expires_ms: match kind {
                // Without an end, one period would grant access for ever.
                ProductKind::AutoRenewing => Some(fields.required_ms("expiresDate")?),
                _ => fields.optional_ms("expiresDate")?,
            },
            signed_ms: fields.required_ms("signedDate")?,
            revoked_ms: fields.optional_ms("revocationDate")?,
            revocation_percentage: fields.optional("revocationPercentage")?,
            is_renewal: match fields.lenient("transactionReason") {
                Some("RENEWAL") => Some(true),
                Some("PURCHASE") => Some(false),
                _ => None,
            },
            ownership: fields.lenient("inAppOwnershipType"),
            offer_type: fields.lenient("offerType"),
            offer_id: fields.lenient("offerIdentifier"),
            free_trial: fields.lenient("offerDiscountType") == Some("FREE_TRIAL"),
            price: fields.lenient("price"),
            currency: fields.lenient("currency"),
        })
    }
}
