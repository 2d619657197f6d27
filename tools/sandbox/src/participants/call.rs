//! A call from the coordinator, as it arrived.

use std::collections::BTreeMap;

use http::{HeaderMap, Method, Request};
use serde_json::Value;

/// A parameter that the query lacks is empty.
#[derive(Debug, Clone)]
pub struct Call {
    pub at_ms: i64,
    pub method: Method,
    pub path: String,
    pub gid: String,
    pub trans_type: String,
    pub branch_id: String,
    /// `statement` for a bank's statement.
    pub op: String,
    pub query: BTreeMap<String, String>,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Call {
    pub(super) fn read(request: Request<Vec<u8>>, at_ms: i64) -> Self {
        let (head, body) = request.into_parts();
        let query = pairs(head.uri.query().unwrap_or_default());
        let parameter = |name: &str| query.get(name).cloned().unwrap_or_default();
        let is_statement = head.method == Method::GET && head.uri.path() == "/statement";
        Self {
            at_ms,
            method: head.method,
            path: head.uri.path().into(),
            gid: parameter("gid"),
            trans_type: parameter("trans_type"),
            branch_id: parameter("branch_id"),
            op: if is_statement { "statement".into() } else { parameter("op") },
            query,
            headers: head.headers,
            body,
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The fencing token of each lock that the flow holds.
    pub fn fences(&self) -> BTreeMap<String, u64> {
        serde_urlencoded::from_str(self.header("onceward-fence").unwrap_or_default()).unwrap_or_default()
    }
}

fn pairs(query: &str) -> BTreeMap<String, String> {
    serde_urlencoded::from_str(query).unwrap_or_default()
}
