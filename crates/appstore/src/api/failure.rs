//! Sorts Apple's errors by what the caller should do next.

use serde_json::Value;

use crate::{fields::Fields, rejection::quoted};

const SHORTEST_WAIT_MS: i64 = 1000;
const LONGEST_WAIT_MS: i64 = 60 * 60 * 1000;

/// Each text is a sentence fragment that names the cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The key is wrong, or this is Production and the app has no release yet.
    #[error("Apple did not accept the API key")]
    Unauthorized,
    /// The other environment may know it, and a test may turn up later. This is never a reason to revoke.
    #[error("Apple has no record of it")]
    NotFound,
    /// `until_ms` is between a second and an hour ahead.
    #[error("Apple's rate limit was reached")]
    RateLimited { until_ms: i64 },
    /// Start again with no revision or pagination token.
    #[error("Apple no longer accepts the cursor")]
    StaleCursor,
    /// The same call may work later.
    #[error("{0}")]
    Retry(String),
    /// An HTTP 200 that makes no sense.
    #[error("{0}")]
    Unreadable(String),
    /// The same call would be refused again.
    #[error("{0}")]
    Refused(String),
}

impl Failure {
    pub(super) fn read(status: u16, retry_after: Option<&str>, body: &[u8], now_ms: i64) -> Self {
        let error: Value = serde_json::from_slice(body).unwrap_or_default();
        let code = Fields(&error).lenient::<i64>("errorCode");
        let cause = || {
            let code = code.map(|code| format!(" with error {code}")).unwrap_or_default();
            let message = Fields(&error).lenient("errorMessage").map(|text| format!(", {}", quoted(text)));
            format!("Apple answered HTTP {status}{code}{}", message.unwrap_or_default())
        };
        match (status, code) {
            (401, _) => Self::Unauthorized,
            (429, _) => Self::RateLimited { until_ms: until_ms(retry_after, now_ms) },
            // The codes are the retryable forms of "no such account", "no such app" and "no such original transaction".
            (408 | 500..=599, _) | (_, Some(4040002 | 4040004 | 4040006)) => Self::Retry(cause()),
            // No such account, original transaction, test, transaction or app transaction.
            (_, Some(4040001 | 4040005 | 4040008 | 4040010 | 4040019)) => Self::NotFound,
            // An id that no transaction could have.
            (_, Some(4000006 | 4000008)) => Self::NotFound,
            // An invalid revision, and an invalid or expired pagination token.
            (_, Some(4000005 | 4000014 | 4000017)) => Self::StaleCursor,
            _ => Self::Refused(cause()),
        }
    }
}

/// Apple's `Retry-After` is a time on Apple's clock, not HTTP's count of seconds. The bounds keep a difference between
/// the clocks from causing a busy loop or an endless wait.
fn until_ms(retry_after: Option<&str>, now_ms: i64) -> i64 {
    let asked_ms = retry_after.and_then(|text| text.trim().parse().ok()).unwrap_or(now_ms);
    asked_ms.max(now_ms.saturating_add(SHORTEST_WAIT_MS)).min(now_ms.saturating_add(LONGEST_WAIT_MS))
}
