//! A blocking HTTP client that treats every status as an answer.

use std::time::Duration;

use serde_json::Value;
use ureq::http;

#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    url: String,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub text: String,
    /// Null unless the text is JSON.
    pub json: Value,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn replayed(&self) -> bool {
        self.header("idempotent-replayed") == Some("true")
    }

    /// The body, if the status is this one.
    pub fn with_status(self, status: u16) -> anyhow::Result<Value> {
        anyhow::ensure!(self.status == status, "wanted {status}, got {} {}", self.status, self.text);
        Ok(self.json)
    }
}

impl Client {
    pub fn new(url: &str) -> Self {
        Self { agent: agent(crate::PATIENCE), url: url.into(), headers: Vec::new() }
    }

    /// For a caller that has other nodes to turn to.
    pub fn impatient(&self) -> Self {
        Self { agent: agent(Duration::from_secs(2)), ..self.clone() }
    }

    pub fn with(&self, header: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((header.into(), value.into()));
        client
    }

    pub fn bearer(&self, key: &str) -> Self {
        self.with("authorization", &format!("Bearer {key}"))
    }

    pub fn key(&self, idempotency_key: &str) -> Self {
        self.with("idempotency-key", idempotency_key)
    }

    pub fn get(&self, path: &str) -> anyhow::Result<Answer> {
        self.send("GET", path, ())
    }

    pub fn put(&self, path: &str, body: &Value) -> anyhow::Result<Answer> {
        self.send("PUT", path, body.to_string())
    }

    pub fn post(&self, path: &str, body: &Value) -> anyhow::Result<Answer> {
        self.send("POST", path, body.to_string())
    }

    /// Every item of a list, following its cursor.
    pub fn list(&self, path: &str) -> anyhow::Result<Vec<Value>> {
        let (mut items, mut page_path) = (Vec::new(), path.to_owned());
        loop {
            let page = self.get(&page_path)?.with_status(200)?;
            items.extend(page["data"].as_array().cloned().unwrap_or_default());
            let Some(next) = page["next"].as_str() else { return Ok(items) };
            page_path = format!("{path}{}after={next}", if path.contains('?') { '&' } else { '?' });
        }
    }

    pub fn send(&self, method: &str, path: &str, body: impl ureq::AsSendBody) -> anyhow::Result<Answer> {
        let mut request = http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let (parts, mut body) = self.agent.run(request.body(body)?)?.into_parts();
        let text = body.with_config().limit(u64::MAX).read_to_string()?;
        let json = serde_json::from_str(&text).unwrap_or_default();
        Ok(Answer { status: parts.status.as_u16(), headers: parts.headers, text, json })
    }
}

fn agent(timeout: Duration) -> ureq::Agent {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(timeout));
    config.max_idle_connections(256).max_idle_connections_per_host(256).build().into()
}
