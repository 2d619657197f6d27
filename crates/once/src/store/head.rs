//! The one row that every transaction reads first and every commit rewrites.

use super::{Cells, Record, sqlite};
use crate::{Fault, Timestamp, ports::Sql};

crate::record! {
    pub struct Head in "head" {
        id: i64,
        /// How many migrations have run.
        version: i64,
        /// Random, and kept for life, so that ids from two deployments never meet.
        deployment: i64,
        created_at: Timestamp,
        /// Of the last event in the journal.
        sequence: i64,
        /// The last surrogate number given out.
        last_number: i64,
        /// Roughly how many pages the log has gained since the last checkpoint.
        log_pages: i64,
    }
}

impl Head {
    pub fn load(sql: &dyn Sql) -> Result<Self, Fault> {
        let mut rows = sql.execute(&format!("SELECT {} FROM head", Self::COLUMNS.join(", ")), vec![])?;
        Self::read(Cells::new(rows.pop().unwrap_or_default()))
    }

    pub fn save(&self, sql: &dyn Sql) -> Result<(), Fault> {
        let mut values = Vec::new();
        self.write(&mut values);
        sqlite::insert(sql, Self::TABLE, Self::COLUMNS, values, true)
    }
}
