//! Ties logs, tasks, events and outside calls to the request that caused them.

use std::rc::Rc;

use http::{HeaderMap, HeaderValue};

use crate::{
    limits::ID_CHARS,
    ports::Host,
    store::{Cell, Value},
};

const PARENT_BYTES: usize = 55;

/// A W3C `traceparent`, followed by the caller's own request id if there was one.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace(Rc<str>);

impl Trace {
    /// A malformed header is replaced, as the W3C's rules say, and never refused.
    pub(crate) fn of_request(headers: &HeaderMap, host: &dyn Host) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let made_up = || format!("00-{:016x}{:016x}-{:016x}-00", host.random(), host.random(), host.random() | 1);
        let mut text = header("traceparent").filter(|text| is_parent(text)).map_or_else(made_up, String::from);
        text.extend(header("x-request-id").filter(|id| id.len() <= ID_CHARS));
        Self(text.into())
    }

    pub fn parent(&self) -> &str {
        &self.0[..PARENT_BYTES]
    }

    pub fn id(&self) -> &str {
        &self.0[3..35]
    }

    pub fn request_id(&self) -> &str {
        if self.0.len() > PARENT_BYTES { &self.0[PARENT_BYTES..] } else { self.id() }
    }

    pub(crate) fn pass_on(&self, headers: &mut HeaderMap) {
        for (name, text) in [("traceparent", self.parent()), ("x-request-id", self.request_id())] {
            headers.extend(HeaderValue::from_str(text).map(|value| (http::HeaderName::from_static(name), value)));
        }
    }
}

fn is_parent(text: &str) -> bool {
    let is_hex = |part: &str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let is_id = |part: &str, length| part.len() == length && is_hex(part) && part.bytes().any(|byte| byte != b'0');
    let parts: Vec<_> = text.split('-').collect();
    matches!(parts[..], ["00", trace, span, flags] if is_id(trace, 32) && is_id(span, 16) && flags.len() == 2 && is_hex(flags))
}

impl Cell for Trace {
    fn to_value(&self) -> Value {
        Value::Text(self.0.to_string())
    }

    fn from_value(value: Value) -> Result<Self, String> {
        let text = String::from_value(value)?;
        if text.is_ascii() && text.len() >= PARENT_BYTES { Ok(Self(text.into())) } else { Err("not a trace".into()) }
    }
}
