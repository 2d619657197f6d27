//! A service that an operator has registered, and the signed calls that we make to it.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use http::{HeaderName, HeaderValue, Method, Uri};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{
    DAY_MS, Node, Problem, Timestamp, Tx,
    outbox::Terms,
    ports::{ReplyLimit, Response, Unknown},
};

const URL_BYTES: usize = 2_000;
const HEADERS_BYTES: usize = 8 << 10;
const TIMEOUT_MS: i64 = 10_000;
const MAX_TIMEOUT_MS: i64 = 60_000;
const IN_FLIGHT: i64 = 100;
const MAX_IN_FLIGHT: i64 = 1_000;
/// Time to write a call's result, even after a wait for the database's lock.
const SETTLE_MS: i64 = 8_000;
const SECRET_PREFIX: &str = "whsec_";
/// Headers that we set, or that belong to the connection.
const RESERVED_HEADERS: &str = "host content-length content-type transfer-encoding connection keep-alive upgrade te \
    proxy-authenticate proxy-authorization proxy-connection http2-settings traceparent x-request-id onceward-fence \
    webhook-id webhook-timestamp webhook-signature";

/// What an operator sends. A field that is left out takes its default.
pub struct Address {
    pub url: String,
    pub headers: Option<BTreeMap<String, String>>,
    pub timeout_ms: Option<i64>,
    pub max_in_flight: Option<i64>,
    pub paused: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    url: String,
    headers: BTreeMap<String, String>,
    timeout_ms: i64,
    max_in_flight: i64,
    pub paused: bool,
    secret: String,
    /// The secret before a rotation, and when it stops signing.
    retiring: Option<(String, Timestamp)>,
}

#[derive(Serialize, JsonSchema)]
pub struct DestinationView {
    url: String,
    /// Their values may be secrets, and are never shown.
    header_names: Vec<String>,
    timeout_ms: i64,
    max_in_flight: i64,
    paused: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Secret {
    /// Signs our calls as Standard Webhooks. No read shows it.
    pub secret: String,
}

pub struct Message<'a> {
    pub method: Method,
    /// What follows the destination's URL.
    pub target: &'a str,
    /// The same on every attempt.
    pub id: &'a str,
    pub headers: &'a [(&'static str, &'a str)],
    pub body: &'a str,
    /// The rest of a longer reply is not read.
    pub reply_bytes: usize,
}

impl Address {
    /// The destination has no secret until [`Destination::succeeding`] gives it one.
    pub fn check(self) -> Result<Destination, Problem> {
        let within = |name: &str, value: Option<i64>, default, most| match value.unwrap_or(default) {
            value if (1..=most).contains(&value) => Ok(value),
            _ => Err(Problem::malformed(format!("`{name}` must be from 1 to {most}."))),
        };
        let headers = self.headers.unwrap_or_default();
        check_url(&self.url).map_err(|cause| Problem::malformed(format!("`url` {cause}.")))?;
        check_headers(&headers).map_err(|cause| Problem::malformed(format!("`headers`: {cause}.")))?;
        Ok(Destination {
            url: self.url,
            headers,
            timeout_ms: within("timeout_ms", self.timeout_ms, TIMEOUT_MS, MAX_TIMEOUT_MS)?,
            max_in_flight: within("max_in_flight", self.max_in_flight, IN_FLIGHT, MAX_IN_FLIGHT)?,
            paused: self.paused.unwrap_or(false),
            secret: String::new(),
            retiring: None,
        })
    }
}

fn check_url(text: &str) -> Result<(), String> {
    let url = text.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    let authority = url.as_ref().and_then(Uri::authority).filter(|it| !it.host().is_empty() && text.is_ascii());
    let authority = authority.ok_or("must be a whole URL that starts with http:// or https://")?;
    if authority.as_str().contains('@') {
        return Err("cannot hold a password; put it in `headers`".into());
    }
    if text.len() > URL_BYTES || text.contains('#') || (authority.port().is_none() && authority != authority.host()) {
        return Err(format!("has at most {URL_BYTES} bytes, no fragment and a valid port"));
    }
    let host = authority.host().to_lowercase();
    if host.ends_with(".spin.internal") || ["self", "self.alt"].contains(&&*host) {
        return Err("cannot name Onceward's own components".into());
    }
    Ok(())
}

fn check_headers(headers: &BTreeMap<String, String>) -> Result<(), String> {
    if headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > HEADERS_BYTES {
        return Err(format!("together they have at most {HEADERS_BYTES} bytes"));
    }
    for (name, value) in headers {
        let parsed: HeaderName = name.parse().map_err(|_| format!("{name:?} is not a header's name"))?;
        HeaderValue::from_str(value).map_err(|_| format!("the value of {name:?} must be printable ASCII"))?;
        if RESERVED_HEADERS.split(' ').any(|reserved| parsed == reserved) {
            return Err(format!("Onceward sets {name:?} itself"));
        }
    }
    Ok(())
}

impl Destination {
    /// With the secrets of the registration that it replaces, or else a new one.
    pub fn succeeding(&self, earlier: Option<&Self>, tx: &Tx) -> Self {
        let secret = earlier.map_or_else(|| new_secret(tx), |earlier| earlier.secret.clone());
        Self { secret, retiring: earlier.and_then(|earlier| earlier.retiring.clone()), ..self.clone() }
    }

    /// The old secret signs too for a day, so that the receiver can change over at its own pace.
    pub fn rotate(&mut self, tx: &Tx) {
        self.retiring = Some((std::mem::replace(&mut self.secret, new_secret(tx)), tx.now().plus_ms(DAY_MS)));
    }

    pub fn secret(&self) -> Secret {
        Secret { secret: self.secret.clone() }
    }

    pub fn has_secret(&self, given: &str, now: Timestamp) -> bool {
        self.secrets(now).any(|secret| Sha256::digest(secret).ct_eq(&Sha256::digest(given)).into())
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn terms(&self) -> Terms {
        Terms { max_in_flight: if self.paused { 0 } else { self.max_in_flight }, lease_ms: self.timeout_ms + SETTLE_MS }
    }

    pub fn view(&self) -> DestinationView {
        let Self { timeout_ms, max_in_flight, paused, .. } = *self;
        let header_names = self.headers.keys().cloned().collect();
        DestinationView { url: self.url.clone(), header_names, timeout_ms, max_in_flight, paused }
    }

    pub async fn send(&self, node: &Node, message: Message<'_>) -> Result<Response, Unknown> {
        let Message { method, target, id, headers, body, reply_bytes } = message;
        let base = if target.is_empty() { &self.url } else { self.url.trim_end_matches('/') };
        let seconds = node.now().ms() / 1_000;
        let signatures: Vec<_> =
            self.secrets(node.now()).filter_map(|secret| sign(secret, id, seconds, body)).collect();
        let mut request = http::Request::builder()
            .method(method)
            .uri(format!("{base}{target}"))
            .extension(ReplyLimit(reply_bytes))
            .header("content-type", "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", seconds)
            .header("webhook-signature", signatures.join(" "));
        for (name, value) in self.headers.iter().map(|(name, value)| (&**name, &**value)).chain(headers.iter().copied())
        {
            request = request.header(name, value);
        }
        let request =
            request.body(body.into()).map_err(|cause| Unknown(format!("the call cannot be made: {cause}")))?;
        node.call_within(request, self.timeout_ms).await
    }

    fn secrets(&self, now: Timestamp) -> impl Iterator<Item = &String> {
        let retiring = self.retiring.iter().filter(move |(_, until)| now < *until).map(|(secret, _)| secret);
        [&self.secret].into_iter().chain(retiring)
    }
}

fn new_secret(tx: &Tx) -> String {
    let bytes = [(); 4].map(|()| tx.random().to_le_bytes());
    format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(bytes.as_flattened()))
}

fn sign(secret: &str, id: &str, seconds: i64, body: &str) -> Option<String> {
    let key = BASE64_STANDARD.decode(secret.strip_prefix(SECRET_PREFIX)?).ok()?;
    let mac = Hmac::<Sha256>::new_from_slice(&key).ok()?.chain_update(format!("{id}.{seconds}.")).chain_update(body);
    Some(format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes())))
}
