//! The kinds of seed, and their shares of a soak.

use clap::ValueEnum;

use crate::{Report, Weather, flows, life, mixed, run};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Kind {
    /// The ledger and purchases, with every reply judged
    Replies,
    /// The same, a fifth as long
    Short,
    /// Flows and locks, at times with a webhook and the audit ledger
    Flows,
    /// Whole lives with reconciliation and support, judged by how they end
    Life,
    /// Lives, flows, locks, a webhook and the audit ledger in one history
    Mixed,
}

/// In a hundred seeds. The dearer a kind, the smaller its share. The short ones take less than half of the time.
const SHARES: [(Kind, usize); 5] =
    [(Kind::Short, 90), (Kind::Replies, 5), (Kind::Flows, 3), (Kind::Life, 1), (Kind::Mixed, 1)];

impl Kind {
    pub fn in_soak(seed: u64) -> Self {
        let mut hundred = SHARES.into_iter().flat_map(|(kind, share)| std::iter::repeat_n(kind, share));
        // A stride that is prime to 100 spreads each kind over the hundred.
        hundred.nth((seed % 100 * 37 % 100) as usize).expect("the shares make a hundred")
    }

    pub fn run(self, seed: u64, weather: Weather) -> Report {
        match self {
            Self::Replies => run::run(seed, weather, run::LONG),
            Self::Short => run::run(seed, weather, run::SHORT),
            Self::Flows => flows::run(seed, weather),
            Self::Life => life::run(seed, weather),
            Self::Mixed => mixed::run(seed, weather),
        }
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}
