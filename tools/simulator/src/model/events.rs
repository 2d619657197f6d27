//! The feed has no gaps, and an event reads the same for ever.

use serde_json::{Value, json};

use super::{Turn, limit};
use crate::message::Request;

/// The events were judged as they were committed, so a reader must be given exactly those.
pub fn read(request: &Request, turn: &Turn) -> Value {
    let after = request.query("after").and_then(|after| after.parse().ok()).unwrap_or(0);
    let end = turn.feed.len().min(after + limit(request));
    json!({"data": turn.feed.get(after..end), "next": (end < turn.feed.len()).then(|| end.to_string())})
}
