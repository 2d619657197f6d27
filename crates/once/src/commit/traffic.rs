//! What an instance learns from its last group about the load and about other instances.

use std::cell::Cell;

const MANY_RIVALS: i64 = 4;
const SMALL_GROUP: usize = 4;
/// After this many groups of one, an instance waits for company only now and then, to learn whether the load has grown.
const PATIENCE: u32 = 4;
const RETRY_EVERY: u32 = 16;

#[derive(Default)]
pub struct Traffic(Cell<Option<LastGroup>>);

#[derive(Clone, Copy)]
struct LastGroup {
    /// How many commits the database had had.
    commits: i64,
    size: usize,
    /// How many commits others made between our last two.
    rivals: i64,
    /// How many in a row had one member.
    lonely: u32,
}

impl Traffic {
    pub fn note(&self, commits: i64, size: usize) {
        let rivals = self.0.get().map_or(0, |last| commits - last.commits - 1);
        let lonely = if size > 1 { 0 } else { self.0.get().map_or(0, |last| last.lonely).wrapping_add(1) };
        self.0.set(Some(LastGroup { commits, size, rivals, lonely }));
    }

    pub fn has_begun(&self) -> bool {
        self.0.get().is_some()
    }

    pub fn promises_company(&self) -> bool {
        let is_worth_a_try = |last: LastGroup| last.lonely < PATIENCE || last.lonely.is_multiple_of(RETRY_EVERY);
        self.is_surplus() || self.0.get().is_none_or(is_worth_a_try)
    }

    /// Too little company among too many rivals.
    pub fn is_surplus(&self) -> bool {
        self.0.get().is_some_and(|last| last.rivals >= MANY_RIVALS && last.size < SMALL_GROUP)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turns_that_wait(commits_a_turn: i64, size: usize) -> Vec<i64> {
        let traffic = Traffic::default();
        let waits = |&turn: &i64| {
            let waits = traffic.promises_company();
            traffic.note(turn * commits_a_turn, size);
            waits
        };
        (0..40).filter(waits).collect()
    }

    #[test]
    fn a_lone_caller_seldom_waits_even_if_passed_between_instances() {
        assert_eq!(turns_that_wait(1, 1), [0, 1, 2, 3, 16, 32]);
        assert_eq!(turns_that_wait(3, 1), [0, 1, 2, 3, 16, 32]);
    }

    #[test]
    fn a_crowd_always_waits_even_if_spread_over_many_instances() {
        assert_eq!(turns_that_wait(1, 2).len(), 40);
        assert_eq!(turns_that_wait(1 + MANY_RIVALS, 1).len(), 40);
    }
}
