//! One snapshot of what a subscription will do next.

use serde::{Deserialize, Serialize};

use crate::fields::Fields;

/// Callers store this, so its serialized field names must not change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Renewal {
    pub original_id: String,
    /// When Apple took this snapshot.
    pub signed_ms: i64,
    pub auto_renew: bool,
    /// Differs from the current product while a downgrade waits for the next period.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto_renew_product_id: Option<String>,
    pub in_billing_retry: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_until_ms: Option<i64>,
}

impl Renewal {
    pub(crate) fn read(fields: Fields) -> Result<Self, String> {
        Ok(Self {
            original_id: fields.required("originalTransactionId")?,
            signed_ms: fields.required_ms("signedDate")?,
            auto_renew: fields.lenient("autoRenewStatus").unwrap_or(false),
            auto_renew_product_id: fields.lenient("autoRenewProductId"),
            in_billing_retry: fields.optional("isInBillingRetryPeriod")?.unwrap_or(false),
            grace_until_ms: fields.optional_ms("gracePeriodExpiresDate")?,
        })
    }
}
