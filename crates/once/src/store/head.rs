//! The one row that every transaction reads first and every commit rewrites.

use super::{
    Record,
    dialect::{Action, Write},
    table,
};
use crate::Timestamp;

crate::row! {
    pub struct Head in "head" {
        id: i64,
        /// How many migrations have run.
        version: i64,
        /// Random, and kept for life, so that ids from two deployments never meet.
        deployment: i64,
        created_at: Timestamp,
        commits: i64,
        /// Of the last event in the journal.
        sequence: i64,
        /// The last surrogate number given out.
        last_number: i64,
        /// Roughly how many pages the log has gained since the last checkpoint.
        log_pages: i64,
    }
}

impl Head {
    pub const ID: i64 = 1;

    pub fn new(deployment: i64, created_at: Timestamp) -> Self {
        Self { id: Self::ID, version: 0, deployment, created_at, commits: 0, sequence: 0, last_number: 0, log_pages: 0 }
    }

    pub fn to_write(&self) -> Write {
        let mut values = Vec::new();
        self.write(&mut values);
        table::write::<Self>(Action::Replace, values)
    }
}
