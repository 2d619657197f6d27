//! What a handler answers.

use serde::{Deserialize, Serialize};

use crate::{Problem, ports::Response, store::to_json};

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub body: String,
    pub replayed: bool,
    content_type: &'static str,
    headers: Vec<(&'static str, String)>,
    pub(super) problem: Option<Problem>,
}

impl Reply {
    pub fn text(status: u16, content_type: &'static str, body: String) -> Self {
        Self { status, body, replayed: false, content_type, headers: Vec::new(), problem: None }
    }

    pub fn json(status: u16, body: &impl Serialize) -> Self {
        Self::text(status, json_type(status), to_json(body))
    }

    pub(crate) fn replay(status: u16, body: String) -> Self {
        Self { replayed: true, ..Self::text(status, json_type(status), body) }
    }

    /// The id of the resource that a 202 names.
    pub fn accepted_id(&self) -> Result<Option<String>, Problem> {
        #[derive(Deserialize)]
        struct Accepted {
            id: String,
        }
        (self.status == 202).then(|| super::parse_json(self.body.as_bytes()).map(|Accepted { id }| id)).transpose()
    }

    /// The same request's resource as it stands now.
    pub fn updated(&self, status: u16, body: &impl Serialize) -> Self {
        Self { replayed: self.replayed, ..Self::json(status, body) }
    }

    /// The value must be valid in a header.
    pub fn with_header(mut self, name: &'static str, value: String) -> Self {
        self.headers.push((name, value));
        self
    }

    pub(super) fn into_response(self) -> Response {
        let mut response = http::Response::builder()
            .status(self.status)
            .header("content-type", self.content_type)
            // Without it the reply is chunked, and Nagle's algorithm holds its end back for 40 ms.
            .header("content-length", self.body.len());
        for (name, value) in self.headers {
            response = response.header(name, value);
        }
        if self.replayed {
            response = response.header("idempotent-replayed", "true");
        }
        match self.status {
            401 => response = response.header("www-authenticate", "Bearer"),
            429 | 503 => response = response.header("retry-after", "1"),
            _ => {}
        }
        response.body(self.body.into_bytes()).expect("the status and headers are ours")
    }
}

fn json_type(status: u16) -> &'static str {
    if status < 400 { "application/json" } else { "application/problem+json" }
}

impl From<Problem> for Reply {
    fn from(problem: Problem) -> Self {
        let reply = Self::json(problem.status, &problem);
        Self { problem: Some(problem), ..reply }
    }
}
