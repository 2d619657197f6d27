//! The questions that can be put to Apple, as HTTP requests.

use serde_json::json;

use super::{Answer, Failure};
use crate::Environment;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Query {
    /// A page of the transactions of the Apple Account that owns this one, oldest change first.
    History { transaction_id: String, revision: Option<String> },
    /// The latest transaction and renewal info of each of that account's subscriptions.
    Statuses { transaction_id: String },
    /// A page of the notifications that Apple tried to send. Every page must give the same dates.
    Notifications { start_ms: i64, end_ms: i64, page_token: Option<String> },
    /// The transactions behind the order id on a customer's invoice.
    Order { order_id: String },
    /// Has Apple post a TEST notification.
    SendTest,
    /// What became of that notification.
    TestStatus { token: String },
}

impl Query {
    pub fn method(&self) -> &'static str {
        match self {
            Self::Notifications { .. } | Self::SendTest => "POST",
            Self::History { .. } | Self::Statuses { .. } | Self::Order { .. } | Self::TestStatus { .. } => "GET",
        }
    }

    /// All that follows the host.
    pub fn path(&self) -> String {
        let parameter = |lead: &str, value: &Option<String>| {
            value.as_ref().map(|value| format!("{lead}={}", encoded(value))).unwrap_or_default()
        };
        match self {
            // Only in ascending order does the last revision lead on to later changes.
            Self::History { transaction_id, revision } => {
                let revision = parameter("&revision", revision);
                format!("/inApps/v2/history/{}?sort=ASCENDING{revision}", encoded(transaction_id))
            }
            Self::Statuses { transaction_id } => format!("/inApps/v1/subscriptions/{}", encoded(transaction_id)),
            Self::Notifications { page_token, .. } => {
                format!("/inApps/v1/notifications/history{}", parameter("?paginationToken", page_token))
            }
            Self::Order { order_id } => format!("/inApps/v1/lookup/{}", encoded(order_id)),
            Self::SendTest => "/inApps/v1/notifications/test".into(),
            Self::TestStatus { token } => format!("/inApps/v1/notifications/test/{}", encoded(token)),
        }
    }

    /// JSON, or empty if there is nothing to send.
    pub fn body(&self) -> Vec<u8> {
        match self {
            Self::Notifications { start_ms, end_ms, .. } => {
                json!({ "startDate": start_ms, "endDate": end_ms }).to_string().into_bytes()
            }
            _ => Vec::new(),
        }
    }

    /// One name for each endpoint, which is also the unit that Apple limits.
    pub fn name(&self) -> &'static str {
        match self {
            Self::History { .. } => "history",
            Self::Statuses { .. } => "statuses",
            Self::Notifications { .. } => "notifications",
            Self::Order { .. } => "order",
            Self::SendTest => "send_test",
            Self::TestStatus { .. } => "test_status",
        }
    }

    /// How many such calls Apple allows in a second, and at least 1.
    pub fn per_second(&self, environment: Environment) -> u32 {
        let limit = match self {
            Self::History { .. } | Self::Statuses { .. } | Self::Notifications { .. } => 50,
            Self::Order { .. } => 10,
            Self::SendTest | Self::TestStatus { .. } => 1,
        };
        if environment == Environment::Production { limit } else { (limit / 10).max(1) }
    }

    /// Reads the reply to this query. `retry_after` is the header of that name.
    pub fn read(&self, status: u16, retry_after: Option<&str>, body: &[u8], now_ms: i64) -> Result<Answer, Failure> {
        match status {
            200 => Answer::read(self, body),
            _ => Err(Failure::read(status, retry_after, body, now_ms)),
        }
    }
}

/// Ids come from customers, and must not be able to reach another endpoint or add a parameter.
fn encoded(text: &str) -> String {
    let encode = |byte: u8| match byte {
        b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}
