//! What an instance learns from its last commit about the load and about other instances.
//!
//! Spin starts a new instance whenever none is free and then spreads requests over them all. Under load that leaves
//! dozens, each paying for a commit of one or two requests. So a busy instance waits a moment for company, and one
//! that has too little company among too many rivals retires.

use std::cell::Cell;

use crate::{Node, Timestamp};

const GATHER_MS: i64 = 1;
/// An older commit says nothing about the load now.
const RECENT_MS: i64 = 250;
const MANY_RIVALS: i64 = 4;
const SMALL_GROUP: usize = 4;
/// A lone caller who is passed between instances looks like a few rivals. So after this many commits with no company, an
/// instance waits for it only now and then.
const PATIENCE: u32 = 4;
const RETRY_EVERY: u32 = 16;

#[derive(Default)]
pub struct Traffic(Cell<Option<LastCommit>>);

#[derive(Clone, Copy)]
struct LastCommit {
    at: Timestamp,
    number: i64,
    size: usize,
    /// How many commits others made between our last two.
    rivals: i64,
    /// How many in a row had one member.
    lonely: u32,
}

impl LastCommit {
    fn was_busy(self) -> bool {
        self.size > 1 || self.rivals > 0
    }

    fn promises_company(self) -> bool {
        let is_worth_a_try = self.lonely < PATIENCE || self.lonely.is_multiple_of(RETRY_EVERY);
        self.rivals >= MANY_RIVALS || (self.was_busy() && is_worth_a_try)
    }
}

impl Traffic {
    pub fn note(&self, at: Timestamp, number: i64, size: usize) {
        let rivals = self.recent(at).map_or(0, |last| number - last.number - 1);
        let lonely = if size > 1 { 0 } else { self.recent(at).map_or(0, |last| last.lonely).wrapping_add(1) };
        self.0.set(Some(LastCommit { at, number, size, rivals, lonely }));
    }

    /// None for a lone caller, who waits for company only on a new instance, which may be one of a burst.
    pub fn gather_ms(&self, now: Timestamp) -> Option<i64> {
        (self.0.get().is_none() || self.recent(now).is_some_and(LastCommit::promises_company)).then_some(GATHER_MS)
    }

    fn recent(&self, now: Timestamp) -> Option<LastCommit> {
        self.0.get().filter(|last| now.ms_since(last.at) < RECENT_MS)
    }
}

impl Node {
    /// Whether this instance's last commit had company or rivals.
    pub fn is_busy(&self) -> bool {
        self.state::<Traffic>().0.get().is_some_and(LastCommit::was_busy)
    }

    /// Whether the node would be quicker without this instance.
    pub fn is_surplus(&self) -> bool {
        self.state::<Traffic>().0.get().is_some_and(|last| last.rivals >= MANY_RIVALS && last.size < SMALL_GROUP)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_caller_waits_only_once_and_a_crowd_does_until_it_is_gone() {
        let (traffic, at) = (Traffic::default(), Timestamp::from_ms);
        for number in 0..5 {
            assert_eq!(traffic.gather_ms(at(number)), (number == 0).then_some(GATHER_MS));
            traffic.note(at(number), number, 1);
        }
        traffic.note(at(5), 5, 8);
        assert_eq!([6, 5 + RECENT_MS].map(|ms| traffic.gather_ms(at(ms))), [Some(GATHER_MS), None]);
    }

    #[test]
    fn a_lone_caller_who_is_passed_between_two_instances_seldom_waits() {
        let (traffic, at) = (Traffic::default(), Timestamp::from_ms);
        let waits = (0..40).filter(|&turn| {
            let waits = traffic.gather_ms(at(turn)).is_some();
            traffic.note(at(turn), 2 * turn, 1);
            waits
        });
        assert_eq!(waits.collect::<Vec<_>>(), [0, 2, 3, 16, 32]);
    }
}
