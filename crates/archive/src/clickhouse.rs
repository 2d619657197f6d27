//! ClickHouse over HTTP.

use std::rc::Rc;

use base64::{Engine, prelude::BASE64_STANDARD};
use once::{Configured, Node, Problem, Settings, ports::ReplyLimit};
use percent_encoding::percent_decode_str;

const ERROR_CHARS: usize = 300;
/// A batch that is sent again makes the same rows, which the engine merges and the view hides until it has.
const DEFINITIONS: [&str; 2] = [
    "CREATE TABLE IF NOT EXISTS onceward_journal (deployment String, sequence UInt64, at DateTime, at_ms UInt64, \
     type String, request_id String, trace_id String, accounts Array(String), data String) \
     ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMM(at) ORDER BY (deployment, sequence)",
    "CREATE VIEW IF NOT EXISTS onceward_events AS SELECT deployment, sequence, at, at_ms, type, request_id, trace_id, \
     accounts, data FROM onceward_journal FINAL",
];

pub struct Server {
    /// The setting without its user and password.
    pub url: String,
    authorization: Option<String>,
}

struct Setting(Option<Rc<Server>>);

impl Configured for Setting {
    fn load(settings: &Settings) -> Result<Self, Problem> {
        if settings.get("archive_url").is_none() {
            return Ok(Self(None));
        }
        let server = Server::at(&settings.url("archive_url", "/")?);
        Ok(Self(Some(Rc::new(server.map_err(|cause| Settings::malformed("archive_url", cause))?))))
    }
}

impl Server {
    /// What is left of the URL is stored, so no password may stay in it.
    fn at(url: &http::Uri) -> Result<Self, &'static str> {
        let login = url.authority().and_then(|authority| authority.as_str().rsplit_once('@')).map(|(login, _)| login);
        if url.query().is_some_and(|query| query.contains("password=")) {
            return Err("put the user and password before the host");
        }
        let has_bad_port = url.port().is_none() && url.authority().is_some_and(|it| !it.as_str().ends_with(it.host()));
        if has_bad_port || url.path().contains('@') {
            return Err("its port must be a number, and its password percent-encoded");
        }
        let basic = |login: &str| {
            let pair = format!("{login}{}", if login.contains(':') { "" } else { ":" });
            format!("Basic {}", BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>()))
        };
        let plain = login.map_or(url.to_string(), |login| url.to_string().replacen(&format!("{login}@"), "", 1));
        Ok(Self { url: plain, authorization: login.map(basic) })
    }

    pub fn of(node: &Node) -> Result<Option<Rc<Self>>, Problem> {
        Ok(node.configured::<Setting>()?.0.clone())
    }

    pub async fn define(&self, node: &Node) -> Result<(), String> {
        for definition in DEFINITIONS {
            self.run(node, definition.into()).await?;
        }
        Ok(())
    }

    /// `rows` are JSON objects, one a line.
    pub async fn insert(&self, node: &Node, rows: &str) -> Result<(), String> {
        self.run(node, format!("INSERT INTO onceward_journal FORMAT JSONEachRow\n{rows}")).await
    }

    async fn run(&self, node: &Node, statement: String) -> Result<(), String> {
        // Otherwise an error could follow a 200.
        let url = format!("{}{}wait_end_of_query=1", self.url, if self.url.contains('?') { '&' } else { '?' });
        let mut request = http::Request::post(url).extension(ReplyLimit(16 << 10));
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        let reply =
            node.call(request.body(statement.into()).map_err(|cause| cause.to_string())?).await.map_err(|it| it.0)?;
        let words: String =
            String::from_utf8_lossy(reply.body()).chars().filter(|it| !it.is_control()).take(ERROR_CHARS).collect();
        // It has nothing to say of a statement that worked, so a page of text came from some other server.
        if reply.status() == 200 && words.is_empty() {
            Ok(())
        } else {
            Err(format!("it answered {}: {words}", reply.status().as_u16()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_password_stays_in_the_url_that_is_stored() {
        let stored = |url: &str| Server::at(&url.parse().unwrap()).ok().map(|server| server.url);
        assert_eq!(stored("https://u:a%2Fb@host:8443/?database=d").unwrap(), "https://host:8443/?database=d");
        assert_eq!(stored("http://u:p@[::1]").unwrap(), "http://[::1]/");
        for url in ["https://u:a/b@host", "https://u:1/b@host", "https://u:a?b@host", "https://host/?password=p"] {
            assert_eq!(stored(url), None, "{url}");
        }
    }
}
