//! Requests and replies as clients and the model see them.

use std::fmt;

use serde_json::Value;

pub const ADMIN_KEY: &str = "simulated-admin-key";
pub const PUBLIC_KEY: &str = "simulated-public-key";
/// The method of what an outside service tells a worker. Like a request, it may take effect in a later commit.
pub const ANSWER: &str = "ANSWER";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub method: &'static str,
    /// With its query. Nothing in it needs escaping.
    pub target: String,
    /// A string is sent as it is.
    pub body: Value,
    pub by_device: bool,
    pub key: Option<String>,
    pub wait_seconds: Option<i64>,
    /// What a signed body says. The model and the history use this, so neither depends on the signing keys.
    pub plain: Value,
}

impl Request {
    pub fn new(method: &'static str, target: impl Into<String>, body: Value) -> Self {
        Self { method, target: target.into(), body, ..Self::default() }
    }

    pub fn get(target: impl Into<String>) -> Self {
        Self::new("GET", target, Value::Null)
    }

    pub fn keyed(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// The path's segments after `/v1/`.
    pub fn segments(&self) -> Vec<&str> {
        self.path().trim_start_matches("/v1/").split('/').collect()
    }

    pub fn query(&self, name: &str) -> Option<&str> {
        self.target.split(['?', '&']).skip(1).find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn to_http(&self) -> http::Request<Vec<u8>> {
        let mut request = http::Request::builder().method(self.method).uri(&self.target);
        request =
            request.header("authorization", format!("Bearer {}", if self.by_device { PUBLIC_KEY } else { ADMIN_KEY }));
        if let Some(key) = &self.key {
            request = request.header("idempotency-key", key);
        }
        if let Some(seconds) = self.wait_seconds {
            request = request.header("prefer", format!("wait={seconds}"));
        }
        let body = match &self.body {
            Value::Null => String::new(),
            Value::String(file) => file.clone(),
            json => json.to_string(),
        };
        request.body(body.into_bytes()).expect("the work makes well-formed HTTP")
    }
}

impl fmt::Display for Request {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.method, self.target)?;
        self.key.iter().try_for_each(|key| write!(out, " key={key}"))?;
        self.wait_seconds.iter().try_for_each(|seconds| write!(out, " wait={seconds}"))?;
        [&self.plain, &self.body].iter().find(|it| !it.is_null()).map_or(Ok(()), |body| write!(out, " {body}"))
    }
}

/// From the model, the body is a [pattern](crate::pattern).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    pub status: u16,
    pub body: Value,
    pub replayed: bool,
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, body, replayed: false }
    }

    pub fn from_http(response: &http::Response<Vec<u8>>) -> Self {
        let text = || String::from_utf8_lossy(response.body()).into();
        Self {
            status: response.status().as_u16(),
            body: serde_json::from_slice(response.body()).unwrap_or_else(|_| text()),
            replayed: response.headers().contains_key("idempotent-replayed"),
        }
    }

    /// After any other reply, the request may or may not have taken effect.
    pub fn is_definite(&self) -> bool {
        self.status != 503
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{} {}", self.status, if self.replayed { " replayed" } else { "" }, self.body)
    }
}

/// A JSON string's text. Anything else is empty.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
