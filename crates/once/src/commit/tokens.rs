//! Short-lived counters in the key-value store. Losing one costs time, never a wrong answer.
//!
//! The store has no expiry, so a counter's name ends with the time at which it stops mattering. One that a killed
//! process leaves behind is out of use by then, and [`sweep`] removes it.

use crate::{Node, Timestamp};

const TOKEN_LIFE_MS: i64 = 10_000;

/// The name under which everyone counts `name` during the current span of `life_ms`.
pub fn counter_name(name: &str, now: Timestamp, life_ms: i64) -> String {
    format!("{name}@{}", (now.ms() / life_ms + 1) * life_ms)
}

pub fn sweep(node: &Node) {
    let now_ms = node.host.now().ms();
    let mut names = node.host.tokens().names();
    names.retain(|name| name.rsplit_once('@').is_some_and(|(_, end)| end.parse().is_ok_and(|end: i64| end < now_ms)));
    if !names.is_empty() {
        node.host.tokens().delete(&names);
    }
}

impl Node {
    /// Counts one use of `name` on this node, and says whether this window has seen no more than `limit`.
    pub fn within_rate(&self, name: &str, limit: i64, window_ms: i64) -> bool {
        self.count_in_window(name, 1, window_ms) <= limit
    }

    /// Adds to this window's count, and returns it. A count that is out of reach is 0.
    pub fn count_in_window(&self, name: &str, more: i64, window_ms: i64) -> i64 {
        self.host.tokens().increment(&counter_name(name, self.host.now(), window_ms), more).unwrap_or(0)
    }
}

/// The tokens that one group holds.
#[derive(Default)]
pub struct Claims(Vec<String>);

impl Claims {
    /// Duplicates within a group share a token, since the transaction sorts them out.
    pub fn claim(&mut self, node: &Node, token: &str) -> bool {
        let name = counter_name(token, node.host.now(), TOKEN_LIFE_MS);
        if self.0.contains(&name) {
            return true;
        }
        let won = node.host.tokens().increment(&name, 1).is_none_or(|count| count == 1);
        if won {
            self.0.push(name);
        }
        won
    }

    pub fn release(self, node: &Node) {
        if !self.0.is_empty() {
            node.host.tokens().delete(&self.0);
        }
    }
}
