//! The `Prefer` header: holding a reply until its resource is final.

use serde::Deserialize;

use super::{Call, Reply, parse_json};
use crate::{
    Problem, Stop, Tx,
    commit::tokens,
    limits::{WAIT_MS, WAITERS},
};

/// Quick at first, and slower the longer it has taken.
pub fn poll_pause_ms(waited_ms: i64) -> i64 {
    (waited_ms / 4).clamp(2, 250)
}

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
        #[derive(Deserialize)]
        struct Accepted {
            id: String,
        }
        let follows = reply.status == 202 && (reply.replayed || self.preference("wait").is_some());
        follows.then(|| parse_json(reply.body.as_bytes()).map(|Accepted { id }| id)).transpose()
    }

    /// Reads a resource, again and again until it is final if the caller prefers to wait.
    pub async fn wait_for<T>(
        &self,
        read: impl Fn(&mut Tx) -> Result<T, Stop>,
        is_final: impl Fn(&T) -> bool,
    ) -> Result<T, Stop> {
        let node = &self.node;
        // RFC 7240 has servers ignore a preference that they cannot read.
        let seconds: u32 = self.preference("wait").and_then(|seconds| seconds.parse().ok()).unwrap_or(0);
        let (began, limit_ms) = (node.now(), (i64::from(seconds) * 1_000).min(WAIT_MS));
        let mut resource = node.read(&read).await;
        let pending = |resource: &Result<T, Stop>| resource.as_ref().is_ok_and(|resource| !is_final(resource));
        if limit_ms == 0 || !pending(&resource) {
            return resource;
        }
        let waiters = tokens::counter_name("waiters", node.now(), WAIT_MS);
        let has_room = node.host.tokens().increment(&waiters, 1).is_none_or(|count| count <= WAITERS);
        while has_room && pending(&resource) && node.now().ms_since(began) < limit_ms {
            node.host.sleep(poll_pause_ms(node.now().ms_since(began))).await;
            resource = node.read(&read).await;
        }
        node.host.tokens().increment(&waiters, -1);
        resource
    }
}
