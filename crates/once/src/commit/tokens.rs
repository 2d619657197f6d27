//! Short-lived counters in the key-value store. Losing one costs time, never a wrong answer.
//!
//! The store has no expiry, so a counter's name ends with the time at which it stops mattering. One that a killed
//! process leaves behind is out of use by then, and [`sweep`] removes it.

use std::rc::Rc;

use crate::{Node, Timestamp, ports::Host};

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

/// One party's part of a count, taken back when this is dropped. What a trap leaves is forgotten within `life_ms`.
pub struct Tally {
    host: Rc<dyn Host>,
    name: &'static str,
    life_ms: i64,
    counted: Option<(String, i64)>,
}

impl Tally {
    pub fn new(node: &Node, name: &'static str, life_ms: i64) -> Self {
        Self { host: node.host.clone(), name, life_ms, counted: None }
    }

    pub fn is_counted(&self) -> bool {
        self.counted.is_some()
    }

    /// Makes `part` this party's, and returns the sum of the others'. A count that is out of reach is 0.
    pub fn others_beside(&mut self, part: i64) -> i64 {
        // Two counters overlap, or the limit would be had twice over whenever a new one began.
        let (now, span_ms) = (self.host.now(), self.life_ms / 2);
        let [mut own, mut other] = [now.plus_ms(span_ms), now].map(|time| counter_name(self.name, time, span_ms));
        if self.counted.as_ref().is_some_and(|(name, _)| *name == other) {
            std::mem::swap(&mut own, &mut other);
        }
        let before = self.counted.as_ref().filter(|(name, _)| *name == own).map_or(0, |(_, part)| *part);
        let Some(total) = self.host.tokens().increment(&own, part - before) else { return 0 };
        self.counted = Some((own, part));
        total - part + self.host.tokens().increment(&other, 0).unwrap_or(0)
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        if let Some((counter, part)) = &self.counted {
            self.host.tokens().increment(counter, -part);
        }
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
