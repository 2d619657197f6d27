//! One request's part of something that there is only so much of.
//!
//! It is counted among the tokens, since a burst is spread over many instances. So nodes that share tokens share the limit.

use std::rc::Rc;

use crate::{Node, Problem, commit::counter_name, ports::Host};

/// What a trapped instance leaves in a counter is forgotten after this long.
const COUNTER_LIFE_MS: i64 = 60_000;

/// It is given back when it is dropped.
pub struct Share {
    host: Rc<dyn Host>,
    name: &'static str,
    limit: usize,
    counted: Option<(String, i64)>,
}

impl Share {
    pub fn new(node: &Node, name: &'static str, limit: usize) -> Self {
        Self { host: node.host.clone(), name, limit, counted: None }
    }

    /// Refuses if the others are over the limit, so that a request of any size can be served alone.
    pub fn grow_to(&mut self, amount: usize) -> Result<(), Problem> {
        let (counter, amount) = (counter_name(self.name, self.host.now(), COUNTER_LIFE_MS), amount as i64);
        let before = self.counted.as_ref().filter(|(name, _)| *name == counter).map_or(0, |(_, amount)| *amount);
        // Each count is a call to the store.
        if amount - before < before / 8 {
            return Ok(());
        }
        let Some(total) = self.host.tokens().increment(&counter, amount - before) else { return Ok(()) };
        self.counted = Some((counter, amount));
        if total - amount > self.limit as i64 { Err(Problem::overloaded()) } else { Ok(()) }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if let Some((counter, amount)) = &self.counted {
            self.host.tokens().increment(counter, -amount);
        }
    }
}
