//! Requests and replies, free of any HTTP library.

use serde_json::{Value, json};

use super::TestNotification;

#[derive(Debug, Clone, Copy)]
pub struct ApiRequest<'a> {
    /// Which of Apple's two hosts was called.
    pub sandbox: bool,
    pub method: &'a str,
    /// From `/inApps`, with the query.
    pub path: &'a str,
    /// The whole header, with `Bearer`.
    pub authorization: Option<&'a str>,
    pub body: &'a [u8],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApiReply {
    pub status: u16,
    pub retry_after: Option<String>,
    /// JSON, or nothing.
    pub body: Vec<u8>,
    /// For the caller to post, and then to report with [`super::ServerApi::test_sent`].
    pub test: Option<Box<TestNotification>>,
}

impl ApiReply {
    pub(super) fn empty(status: u16) -> Self {
        Self { status, retry_after: None, body: Vec::new(), test: None }
    }

    pub(super) fn ok(body: Value) -> Self {
        Self { body: body.to_string().into_bytes(), ..Self::empty(200) }
    }

    /// Apple's codes begin with their HTTP status.
    pub(super) fn error(code: u32, message: &str) -> Self {
        Self { status: (code / 10_000) as u16, ..Self::ok(json!({ "errorCode": code, "errorMessage": message })) }
    }

    pub(super) fn bad_request() -> Self {
        Self::error(4000000, "Bad request.")
    }
}

/// A path and its query, decoded.
pub(super) struct Target {
    pub segments: Vec<String>,
    parameters: Vec<(String, String)>,
}

impl Target {
    pub fn parse(text: &str) -> Option<Self> {
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        Some(Self {
            segments: path.split('/').map(decode).collect::<Option<_>>()?,
            parameters: pairs.map(|(name, value)| decode(name).zip(decode(value))).collect::<Option<_>>()?,
        })
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

fn decode(text: &str) -> Option<String> {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next()?);
    for part in parts {
        let (hex, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok()
}
