//! The `Prefer` header: holding a reply until its resource is final.

use super::{Call, Reply};
use crate::{Problem, Stop, Tx, Wait, limits::WAIT_MS};

impl Call {
    /// The value of one preference, which is empty if it was named without one.
    pub fn preference(&self, name: &str) -> Option<&str> {
        self.header_items("prefer").find_map(|item| {
            let item = item.split(';').next().unwrap_or_default();
            let (given, value) = item.split_once('=').unwrap_or((item, ""));
            given.trim().eq_ignore_ascii_case(name).then(|| value.trim().trim_matches('"'))
        })
    }

    /// The id in a 202, if the caller waits for it or is being replayed to, and so must see it as it stands.
    pub fn resource_to_follow(&self, reply: &Reply) -> Result<Option<String>, Problem> {
        if reply.replayed || self.preference("wait").is_some() { reply.accepted_id() } else { Ok(None) }
    }

    /// Reads a resource, again and again until it is final if the caller prefers to wait.
    pub async fn wait_for<T>(
        &self,
        read: impl Fn(&mut Tx) -> Result<T, Stop>,
        is_final: impl Fn(&T) -> bool,
    ) -> Result<T, Stop> {
        self.node.wait(Wait { limit_ms: self.wait_ms(), ..Wait::default() }, read, is_final).await
    }

    /// How long the caller prefers to wait.
    pub fn wait_ms(&self) -> i64 {
        // RFC 7240 has servers ignore a preference that they cannot read.
        let seconds: u32 = self.preference("wait").and_then(|seconds| seconds.parse().ok()).unwrap_or(0);
        (i64::from(seconds) * 1_000).min(WAIT_MS)
    }
}
