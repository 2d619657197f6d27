//! Reads the body of an HTTP 200.
//!
//! Each shape names only the fields that are used, so a change to any other cannot hold up a page. Each also requires
//! one field, so that some other server's JSON does not pass for a customer with no purchases.

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error},
};
use serde_json::Value;

use super::{Failure, Query};
use crate::fields::Field;

/// What a query does not ask for is left empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Answer {
    /// Signed transactions.
    pub transactions: Vec<String>,
    /// Signed renewal info.
    pub renewals: Vec<String>,
    /// The `signedPayload` of each notification.
    pub notifications: Vec<String>,
    /// The revision, the pagination token or the test's token. Always present with `has_more`.
    pub cursor: Option<String>,
    pub has_more: bool,
    /// How each attempt to send a test notification ended, in Apple's words, such as `SUCCESS`.
    pub send_results: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct History {
    #[serde(deserialize_with = "flag")]
    has_more: bool,
    revision: Option<String>,
    signed_transactions: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Statuses {
    data: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Group {
    last_transactions: Option<Vec<Subscription>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subscription {
    signed_transaction_info: Option<String>,
    signed_renewal_info: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Notifications {
    #[serde(deserialize_with = "flag")]
    has_more: bool,
    pagination_token: Option<String>,
    notification_history: Option<Vec<Sent>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sent {
    signed_payload: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Order {
    status: i64,
    signed_transactions: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    test_notification_token: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TestStatus {
    signed_payload: Option<String>,
    send_attempts: Vec<Attempt>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attempt {
    send_attempt_result: String,
}

impl Answer {
    pub(super) fn read(query: &Query, body: &[u8]) -> Result<Self, Failure> {
        let mut answer = Self::default();
        match query {
            Query::History { .. } => {
                let page: History = parse(body)?;
                answer.transactions = page.signed_transactions.unwrap_or_default();
                (answer.cursor, answer.has_more) = (page.revision, page.has_more);
            }
            Query::Statuses { .. } => {
                let groups = parse::<Statuses>(body)?.data;
                for subscription in groups.into_iter().filter_map(|group| group.last_transactions).flatten() {
                    answer.transactions.extend(subscription.signed_transaction_info);
                    answer.renewals.extend(subscription.signed_renewal_info);
                }
            }
            Query::Notifications { .. } => {
                let page: Notifications = parse(body)?;
                let sent = page.notification_history.into_iter().flatten();
                answer.notifications = sent.map(|sent| sent.signed_payload).collect();
                (answer.cursor, answer.has_more) = (page.pagination_token, page.has_more);
            }
            Query::Order { .. } => match parse(body)? {
                Order { status: 0, signed_transactions } => {
                    answer.transactions = signed_transactions.unwrap_or_default()
                }
                Order { status: 1, .. } => return Err(Failure::NotFound),
                Order { status, .. } => {
                    return Err(Failure::Unreadable(format!("Apple gave the order the unknown status {status}")));
                }
            },
            Query::SendTest => answer.cursor = Some(parse::<Test>(body)?.test_notification_token),
            Query::TestStatus { .. } => {
                let test: TestStatus = parse(body)?;
                answer.notifications.extend(test.signed_payload);
                answer.send_results = test.send_attempts.into_iter().map(|it| it.send_attempt_result).collect();
            }
        }
        if answer.cursor.iter().chain(&answer.send_results).any(|text| text.contains('\0')) {
            return Err(Failure::Unreadable("Apple's reply has a NUL character, which cannot be stored".into()));
        }
        answer.cursor.take_if(|cursor| cursor.is_empty());
        // A caller that went on would ask for the first page for ever.
        if answer.has_more && answer.cursor.is_none() {
            return Err(Failure::Unreadable("Apple's reply says that more follows, but gives no cursor".into()));
        }
        Ok(answer)
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|error| {
        // The parser repeats a misplaced string, which may be a whole signed payload.
        let why: String = error.to_string().chars().take(100).collect();
        Failure::Unreadable(format!("Apple's reply is not the JSON expected ({why})"))
    })
}

/// One of Apple's own models spells `true` as 1.
fn flag<'de, D: Deserializer<'de>>(json: D) -> Result<bool, D::Error> {
    <bool as Field>::read(&Value::deserialize(json)?).ok_or_else(|| D::Error::custom("hasMore is not true or false"))
}
