//! Checks the running balance, which shows rows that are missing or misread.

use std::collections::HashMap;

use crate::Line;

/// Banks list rows oldest or newest first, so each account is followed both ways.
#[derive(Default)]
pub struct RunningBalances(HashMap<(Option<String>, String), Run>);

#[derive(Default)]
struct Run {
    oldest_first: Reading,
    newest_first: Reading,
}

#[derive(Default)]
struct Reading {
    expected: Option<i128>,
    breaks: u64,
    first_break: Option<u64>,
}

impl Reading {
    fn add(&mut self, amount: i128) {
        self.expected = self.expected.map(|expected| expected + amount);
    }

    fn compare(&mut self, balance: Option<i64>, place: u64) {
        let Some(balance) = balance.map(i128::from) else { return };
        if self.expected.replace(balance).is_some_and(|expected| expected != balance) {
            self.breaks += 1;
            self.first_break.get_or_insert(place);
        }
    }
}

impl RunningBalances {
    pub fn follow(&mut self, line: &Line, balance: Option<i64>) {
        let run = self.0.entry((line.account.clone(), line.asset.clone())).or_default();
        run.oldest_first.add(line.amount.into());
        run.oldest_first.compare(balance, line.place);
        run.newest_first.compare(balance, line.place);
        run.newest_first.add(-i128::from(line.amount));
    }

    /// For each account that does not add up, the first line that shows it.
    pub fn breaks(self) -> Vec<u64> {
        let likelier = |run: Run| std::cmp::min_by_key(run.oldest_first, run.newest_first, |reading| reading.breaks);
        let mut places: Vec<_> = self.0.into_values().filter_map(|run| likelier(run).first_break).collect();
        places.sort_unstable();
        places
    }
}
