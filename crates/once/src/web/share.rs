//! One request's part of something that there is only so much of.
//!
//! It is counted among the tokens, since a burst is spread over many instances. So nodes that share tokens share the limit.

use crate::{Fault, Node, Problem, Timestamp, commit::tokens::Tally};

/// What a trapped instance leaves in a counter is forgotten after this long.
const COUNTER_LIFE_MS: i64 = 60_000;
const RENEW_MS: i64 = 5_000;

/// It is given back when it is dropped.
pub struct Share<'a> {
    node: &'a Node,
    tally: Tally,
    limit: usize,
    counted_at: Option<Timestamp>,
}

impl<'a> Share<'a> {
    pub fn new(node: &'a Node, name: &'static str, limit: usize) -> Self {
        Self { node, tally: Tally::new(node, name, COUNTER_LIFE_MS), limit, counted_at: None }
    }

    /// Refuses if the others are over the limit, so that a request of any size can be served alone. Later calls only
    /// keep the share from being forgotten.
    pub fn hold(&mut self, amount: usize) -> Result<(), Problem> {
        let now = self.node.host.now();
        if self.counted_at.is_some_and(|at| (0..RENEW_MS).contains(&now.ms_since(at))) {
            return Ok(());
        }
        let is_full = self.tally.others_beside(amount as i64) > self.limit as i64;
        if self.counted_at.replace(now).is_none() && is_full { Err(Fault::Overloaded.into()) } else { Ok(()) }
    }
}
