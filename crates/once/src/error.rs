//! The two ways that work stops: a refusal that the caller can act on, and a fault of ours.

use schemars::JsonSchema;
use serde::Serialize;

use crate::limits::DETAIL_CHARS;

/// An error as RFC 9457 describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Problem {
    /// The HTTP status in words.
    pub title: &'static str,
    pub status: u16,
    /// Stable: match on this.
    pub code: &'static str,
    /// The cause, and what to do about it.
    pub detail: String,
}

impl Problem {
    pub fn new(status: u16, code: &'static str, detail: impl Into<String>) -> Self {
        let title = http::StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
        let mut detail = detail.into();
        if let Some((end, _)) = detail.char_indices().nth(DETAIL_CHARS) {
            detail.replace_range(end.., "…");
        }
        Self { title: title.unwrap_or_default(), status, code, detail }
    }

    pub fn malformed(detail: impl Into<String>) -> Self {
        Self::new(400, "malformed_request", detail)
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(404, "not_found", detail)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// Another connection holds the lock. Nothing was written.
    #[error("the database is locked")]
    Busy,
    /// The node has no room for more work. Nothing was written.
    #[error("the node is overloaded")]
    Overloaded,
    /// Storage failed. If that was during a commit, only a retry can tell whether it landed.
    #[error("{0}")]
    Storage(String),
    /// The database would not take a transaction's rows. Nothing was written.
    #[error("{0}")]
    Rejected(String),
    /// The host would not hand over so much from one query. The transaction can go on.
    #[error("a query's result is over the host's limit")]
    TooLarge,
    /// A stored row is not what the code expects. Only the work that needs that row fails.
    #[error("{0}")]
    Unreadable(String),
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Busy => Self::new(503, "storage_busy", "The database is locked. Send the same request again."),
            Fault::Overloaded => {
                Self::new(503, "overloaded", "This node has more work than it can take. Send the same request again.")
            }
            Fault::Storage(cause) | Fault::Rejected(cause) => {
                Self::new(503, "storage_unavailable", format!("Storage failed: {cause}. Send the same request again."))
            }
            Fault::TooLarge => Fault::Storage(fault.to_string()).into(),
            Fault::Unreadable(cause) => {
                Self::new(500, "unreadable_row", format!("Stored data needs an operator's repair: {cause}."))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Refuse(Problem),
    Fault(Fault),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Refuse(problem)
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<Stop> for Problem {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Refuse(problem) => problem,
            Stop::Fault(fault) => fault.into(),
        }
    }
}
