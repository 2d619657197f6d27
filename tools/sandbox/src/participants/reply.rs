//! What a participant answers.

use http::{Response, StatusCode, header::CONTENT_TYPE};
use serde_json::{Value, json};

pub(super) type Reply = Response<Vec<u8>>;

pub(super) fn with_body(status: StatusCode, content_type: &str, body: impl Into<Vec<u8>>) -> Reply {
    Response::builder().status(status).header(CONTENT_TYPE, content_type).body(body.into()).expect("a valid reply")
}

pub(super) fn done(body: &Value) -> Reply {
    with_body(StatusCode::OK, "application/json", body.to_string())
}

pub(super) fn refused(reason: &str) -> Reply {
    error(StatusCode::CONFLICT, reason)
}

pub(super) fn error(status: StatusCode, reason: &str) -> Reply {
    with_body(status, "application/json", json!({"error": reason}).to_string())
}
