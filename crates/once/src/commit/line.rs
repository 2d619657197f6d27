//! The instances that are waiting for the database.
//!
//! A burst can leave a node with hundreds. If each tried the lock every millisecond, its holder would get no processor.

use super::tokens::Tally;
use crate::{
    Fault, Node,
    limits::{LOCK_WAIT_MS, WAITING_INSTANCES},
    store::Mode,
};

/// Most waits end within this many tries, and need not pay for being counted.
const UNCOUNTED_TRIES: u32 = 3;

/// One instance's place, which it leaves when this is dropped.
pub struct Line {
    place: Tally,
    tries: u32,
}

impl Line {
    /// Readers need no lock, so they have a line of their own.
    pub fn new(node: &Node, mode: Mode) -> Self {
        let name = if mode == Mode::Write { "line:writers" } else { "line:readers" };
        Self { place: Tally::new(node, name, 2 * LOCK_WAIT_MS), tries: 0 }
    }

    /// Opening a connection costs more than a commit, so an instance that has none waits before its first try.
    pub async fn admit_newcomer(&mut self, node: &Node) -> Result<(), Fault> {
        match self.place.others_beside(1) {
            WAITING_INSTANCES.. => return Err(Fault::Overloaded),
            ..=0 => {}
            rivals => node.host.sleep(pause_ms(node, rivals)).await,
        }
        Ok(())
    }

    pub async fn wait_to_try_again(&mut self, node: &Node) {
        self.tries += 1;
        let is_counted = self.place.is_counted() || self.tries > UNCOUNTED_TRIES;
        node.host.sleep(pause_ms(node, if is_counted { self.place.others_beside(1) } else { 0 })).await;
    }
}

/// So the whole line tries the lock about once a millisecond. With equal pauses, those that one stall had woken together
/// would go on coming together, and leave the lock idle in between.
fn pause_ms(node: &Node, rivals: i64) -> i64 {
    match rivals.min(WAITING_INSTANCES) {
        ..=1 => 1,
        mean => 1 + (node.host.random() % (2 * mean as u64 - 1)) as i64,
    }
}
