//! A request that has passed the key and size checks, as its handler sees it.

use std::rc::Rc;

use http::request::Parts;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, de::DeserializeOwned};

use super::{Access, Reply, Route};
use crate::{
    Command, Node, Problem, Stop,
    keys::{Key, Keyed},
};

pub struct Call {
    pub node: Rc<Node>,
    route: &'static Route,
    caller: Access,
    parts: Parts,
    /// The path's segments, decoded.
    segments: Vec<String>,
    body: Vec<u8>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Empty {}

impl Call {
    pub(super) fn new(
        node: Rc<Node>,
        route: &'static Route,
        caller: Access,
        parts: Parts,
        body: Vec<u8>,
    ) -> Result<Self, Problem> {
        // PostgreSQL's text cannot hold one, and SQLite's ends at it.
        if parts.uri.path_and_query().is_some_and(|target| target.as_str().contains("%00")) {
            return Err(Problem::malformed("The path and the query cannot contain a NUL character."));
        }
        let decoded = parts.uri.path().split('/').map(|it| percent_decode_str(it).decode_utf8().map(String::from));
        let segments = decoded.collect::<Result<_, _>>();
        let segments = segments.map_err(|_| Problem::malformed("The path is not percent-encoded UTF-8."))?;
        let call = Self { node, route, caller, parts, segments, body };
        // A write must not go ahead without a condition that its caller thinks it has, such as `?dry_run=true`.
        if route.method != http::Method::GET && route.access >= Access::Device && !route.takes_query {
            call.query::<Empty>()?;
        }
        Ok(call)
    }

    /// The text that stands where the route's path has `{name}`.
    pub fn segment(&self, name: &str) -> &str {
        let named = |pattern: &str| pattern.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) == Some(name);
        &self.segments[self.route.path.split('/').position(named).expect("the route has this segment")]
    }

    pub fn parsed<T: TryFrom<String, Error = String>>(&self, name: &str) -> Result<T, Problem> {
        T::try_from(self.segment(name).to_owned())
            .map_err(|cause| Problem::malformed(format!("`{name}` in the path: {cause}.")))
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let pairs = form_urlencoded::parse(self.parts.uri.query().unwrap_or_default().as_bytes());
        serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs))
            .map_err(|cause| Problem::malformed(format!("The query is malformed: {cause}.")))
    }

    /// Every comma-separated item of every header with this name.
    pub fn header_items(&self, name: &str) -> impl Iterator<Item = &str> {
        let values = self.parts.headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
        values.flat_map(|value| value.split(',')).map(str::trim)
    }

    pub fn bearer(&self) -> Result<&str, Problem> {
        super::auth::bearer(&self.parts.headers)
    }

    pub fn by_device(&self) -> bool {
        self.caller == Access::Device
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// No body counts as `{}`.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Problem> {
        parse_json(if self.body.is_empty() { b"{}" } else { &self.body })
    }

    pub fn no_body(&self) -> Result<(), Problem> {
        self.json::<Empty>().map(drop)
    }

    /// A key from a device or a stranger is ignored, or they could use up the app's.
    pub fn key(&self) -> Result<Option<Key>, Problem> {
        if self.caller < Access::App {
            return Ok(None);
        }
        let mut headers = self.parts.headers.get_all("idempotency-key").into_iter();
        let Some(header) = headers.next().filter(|_| self.parts.method == http::Method::POST) else { return Ok(None) };
        if headers.any(|other| other != header) {
            return Err(Problem::malformed("Send one Idempotency-Key, not several."));
        }
        let text =
            str::from_utf8(header.as_bytes()).map_err(|_| Problem::malformed("Idempotency-Key is not UTF-8."))?;
        // The escapes of a quoted header value are JSON's too.
        let name = serde_json::from_str(text).unwrap_or_else(|_| text.to_owned());
        let path = self.segments.join("/");
        let key = match self.json::<serde_json::Value>() {
            Ok(body) => Key::new(name, &path, &body),
            // A route that takes JSON has refused any other body by now, so this is a file, which a query may explain.
            Err(_) => {
                let query = self.parts.uri.query().unwrap_or_default();
                Key::new(name, &path, &format_args!("{query}{}", self.body.escape_ascii()))
            }
        };
        key.map(Some)
    }

    /// Commits under the request's idempotency key, if it has one.
    pub async fn commit(&self, command: impl Command<Output = Reply>) -> Result<Reply, Stop> {
        match self.key()? {
            Some(key) => self.node.commit(Keyed(key, command)).await,
            None => self.node.commit(command).await,
        }
    }
}

/// Parses a JSON object. An error names the field at fault.
pub fn parse_json<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Problem> {
    // Serde would fill a struct from an array, field by field.
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(Problem::malformed("The body must be a JSON object."));
    }
    serde_json::from_slice(json).map_err(|error| {
        // Tracking the path slows parsing, so it is done only to explain a failure.
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(json));
        Problem::malformed(match tracked {
            Err(tracked) if error.is_data() => format!("The body is malformed: {tracked}."),
            _ if error.is_eof() => format!("The JSON body is cut off: {error}."),
            _ => format!("The body is not valid JSON: {error}."),
        })
    })
}
