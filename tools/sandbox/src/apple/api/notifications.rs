//! The endpoints that tell of notifications: their history, and tests.

use std::collections::HashMap;

use serde_json::{Value, json};
use uuid::{Builder, Uuid};

use super::{ApiReply, Call, Outcome, PAGE_SIZE, Scope, ServerApi, signing_date};

const DAY_MS: i64 = 24 * 60 * 60 * 1000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestNotification {
    pub token: String,
    /// What to post.
    pub body: Value,
}

#[derive(Default)]
pub(super) struct Log {
    /// Only ever appended to, so a position makes a lasting pagination token.
    entries: Vec<Entry>,
    /// The position of each test, by its token.
    tests: HashMap<String, usize>,
    tests_allowed: bool,
}

struct Entry {
    scope: Scope,
    logged_ms: i64,
    transaction_id: Option<String>,
    /// Served as first signed. With a new date, an old snapshot would pass for the latest.
    signed_payload: String,
    /// Only a test's is known.
    result: Option<&'static str>,
}

impl ServerApi {
    /// Adds a notification to the history as of `now_ms`, and returns the body that Apple would post.
    pub fn log_notification(
        &mut self,
        kind: &str,
        subtype: Option<&str>,
        transaction: &Value,
        renewal: Option<&Value>,
        now_ms: i64,
    ) -> Value {
        let scope = self.admit(transaction);
        let mut payload = self.signer.notification_payload(kind, subtype, transaction, renewal);
        payload["signedDate"] = signing_date(transaction, now_ms).into();
        self.append(scope, payload, transaction["transactionId"].as_str(), now_ms)
    }

    /// Until this is called, a request for a test is refused as it is for an app with no notification URL.
    pub fn allow_tests(&mut self) {
        self.log.tests_allowed = true;
    }

    /// Notes how the post of a test ended: an HTTP status, or 0 for no answer. Until then the test is not found.
    pub fn test_sent(&mut self, token: &str, status: u16) {
        if let Some(&position) = self.log.tests.get(token) {
            self.log.entries[position].result = Some(match status {
                0 => "NO_RESPONSE",
                200..=206 => "SUCCESS",
                _ => "UNSUCCESSFUL_HTTP_RESPONSE_CODE",
            });
        }
    }

    pub(super) fn notification_history(&self, call: &Call) -> Outcome {
        let (start_ms, end_ms) = dates(call)?;
        // A token names its dates, because they must be the same on every page.
        let prefix = format!("{start_ms}_{end_ms}_");
        let from =
            call.target.parameter("paginationToken").map_or(Some(0), |it| it.strip_prefix(&prefix)?.parse().ok());
        let from = from.ok_or_else(|| ApiReply::error(4000014, "Invalid request. The pagination token is invalid."))?;
        let entries = self.log.entries.iter().enumerate().skip(from);
        let mut matching =
            entries.filter(|(_, it)| it.scope == call.scope && (start_ms..=end_ms).contains(&it.logged_ms));
        let page: Vec<_> = matching.by_ref().take(PAGE_SIZE).map(|(_, entry)| self.describe(call, entry)).collect();
        let next = matching.next();
        let mut body = json!({ "notificationHistory": page, "hasMore": next.is_some() });
        if let Some((position, _)) = next {
            body["paginationToken"] = format!("{prefix}{position}").into();
        }
        Ok(ApiReply::ok(body))
    }

    pub(super) fn send_test(&mut self, call: &Call) -> Outcome {
        if !self.log.tests_allowed {
            return Err(ApiReply::error(4040007, "No App Store Server Notification URL found for provided app."));
        }
        let mut payload = self.signer.notification_payload("TEST", None, &Value::Null, None);
        payload["signedDate"] = call.now_ms.into();
        payload["data"]["bundleId"] = call.scope.bundle_id.as_str().into();
        payload["data"]["environment"] = call.scope.environment.as_str().into();
        let token = format!("{}_{}", self.next_uuid(call.now_ms), call.now_ms);
        self.log.tests.insert(token.clone(), self.log.entries.len());
        let body = self.append(call.scope.clone(), payload, None, call.now_ms);
        let reply = ApiReply::ok(json!({ "testNotificationToken": token }));
        Ok(ApiReply { test: Some(Box::new(TestNotification { token, body })), ..reply })
    }

    pub(super) fn test_status(&self, call: &Call, token: &str) -> Outcome {
        let entry = self.log.tests.get(token).map(|position| &self.log.entries[*position]);
        let entry = entry.filter(|entry| entry.scope == call.scope && entry.result.is_some());
        let entry = entry.ok_or_else(|| ApiReply::error(4040008, "The test has expired or has no status yet."))?;
        Ok(ApiReply::ok(self.describe(call, entry)))
    }

    fn append(&mut self, scope: Scope, mut payload: Value, transaction_id: Option<&str>, now_ms: i64) -> Value {
        payload["notificationUUID"] = json!(self.next_uuid(now_ms));
        let signed_payload = self.signer.sign(&payload);
        let body = json!({ "signedPayload": signed_payload });
        let transaction_id = transaction_id.map(str::to_owned);
        self.log.entries.push(Entry { scope, logged_ms: now_ms, transaction_id, signed_payload, result: None });
        body
    }

    /// Not random, so that a simulated run repeats. The time keeps a restart from reusing one.
    fn next_uuid(&self, now_ms: i64) -> Uuid {
        let bytes = Uuid::from_u64_pair((now_ms as u64) << 16, self.log.entries.len() as u64).into_bytes();
        Builder::from_random_bytes(bytes).into_uuid()
    }

    fn describe(&self, call: &Call, entry: &Entry) -> Value {
        let mut signed = entry.signed_payload.clone();
        if call.forges(entry.transaction_id.as_deref()) {
            let other = self.forger.sign(&Value::Null);
            let signature_at = |jws: &str| jws.rfind('.').expect("a JWS has dots");
            signed.replace_range(signature_at(&signed).., &other[signature_at(&other)..]);
        }
        let attempt =
            json!({ "attemptDate": entry.logged_ms, "sendAttemptResult": entry.result.unwrap_or("NO_RESPONSE") });
        json!({ "signedPayload": signed, "sendAttempts": [attempt] })
    }
}

fn dates(call: &Call) -> Result<(i64, i64), ApiReply> {
    let request: Value = serde_json::from_slice(call.body).map_err(|_| ApiReply::bad_request())?;
    let start_ms = request["startDate"].as_i64().ok_or_else(|| ApiReply::error(4000015, "Invalid start date."))?;
    let end_ms = request["endDate"].as_i64().ok_or_else(|| ApiReply::error(4000016, "Invalid end date."))?;
    let days_kept = if call.scope.environment == "Sandbox" { 30 } else { 180 };
    if start_ms < call.now_ms - days_kept * DAY_MS {
        return Err(ApiReply::error(4000012, "Invalid request. The start date is too far in the past."));
    }
    if start_ms >= end_ms {
        return Err(ApiReply::error(4000013, "Invalid request. The start date must precede the end date."));
    }
    Ok((start_ms, end_ms))
}
