//! App Store Server Notifications, version 2.

use serde_json::Value;

use crate::{Environment, Renewal, Signed, Transaction, fields::Fields};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notification {
    /// The same on each of Apple's retries.
    pub uuid: String,
    /// Apple's `notificationType`, known or not.
    pub kind: String,
    pub subtype: Option<String>,
    pub bundle_id: String,
    /// `None` if the payload names no environment, or an unknown one.
    pub environment: Option<Environment>,
    pub signed_ms: i64,
    /// The payload, with `signedTransactionInfo` and `signedRenewalInfo` decoded in place.
    pub json: String,
    pub transaction: Option<Signed<Transaction>>,
    pub renewal: Option<Signed<Renewal>>,
}

const SECTIONS: [&str; 5] = ["data", "summary", "externalPurchaseToken", "appData", "unclaimInfo"];

/// The member of a payload that says which app it is about. Its name depends on the notification's type.
pub(crate) struct Section<'a> {
    pub name: &'a str,
    pub fields: Fields<'a>,
}

impl<'a> Section<'a> {
    pub fn find(payload: &'a Value) -> Option<Self> {
        let members = payload.as_object()?;
        let known = SECTIONS.iter().filter_map(|name| members.get_key_value(*name));
        // New types have brought new sections before, and one more must not be refused.
        let (name, section) = known.chain(members).find(|(_, section)| section.get("bundleId").is_some())?;
        Some(Self { name, fields: Fields(section) })
    }

    pub fn environment(&self) -> Option<Environment> {
        // An external purchase token shows its environment only in its id.
        self.fields.lenient("environment").or_else(|| {
            let id: &str = self.fields.lenient("externalPurchaseId")?;
            Some(if id.starts_with("SANDBOX") { Environment::Sandbox } else { Environment::Production })
        })
    }
}
