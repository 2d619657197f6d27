//! What differs between databases. Subjects write plain SQL with `?1` for parameters, and never see this.

use super::{Mode, Value};
use crate::{Fault, Timestamp, ports::Sql};

/// The rows of a table that have one of some values in one column.
pub struct Lookup {
    pub table: &'static str,
    pub columns: &'static [&'static str],
    pub by: &'static str,
    pub values: Vec<Value>,
}

/// One table's changes. The first column is the key of those that replace or delete.
pub struct Write {
    pub table: &'static str,
    pub columns: &'static [&'static str],
    pub action: Action,
    /// Keys to delete, or else the rows' values one after another.
    pub values: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Insert,
    Replace,
    Delete,
}

impl Write {
    pub fn rows(&self) -> std::slice::Chunks<'_, Value> {
        self.values.chunks(if self.action == Action::Delete { 1 } else { self.columns.len() })
    }

    /// What follows an INSERT, in both databases.
    pub fn on_conflict(&self) -> String {
        if self.action != Action::Replace {
            return String::new();
        }
        let updates: Vec<_> = self.columns[1..].iter().map(|column| format!("{column} = excluded.{column}")).collect();
        format!("ON CONFLICT ({}) DO UPDATE SET {}", self.columns[0], updates.join(", "))
    }
}

/// What a dialect remembers about one connection. A failed write must end both.
#[derive(Default)]
pub struct Session {
    pub(super) commits: usize,
    pub(super) statements: Vec<String>,
    /// Runs all of those statements at once.
    pub(super) insert: String,
}

pub trait Dialect {
    /// Makes a connection that has just been opened safe to use.
    fn prepare(&self, sql: &dyn Sql) -> Result<(), Fault>;

    /// Whether an instance keeps its connection between transactions.
    fn keeps_connection(&self) -> bool;

    /// A read sees one snapshot. A write has the database to itself, and may find no tables yet. Gives the
    /// server's time, where nodes share one.
    fn begin(&self, sql: &dyn Sql, mode: Mode) -> Result<Option<Timestamp>, Fault>;

    fn has_table(&self, sql: &dyn Sql, table: &str) -> Result<bool, Fault>;

    /// Runs one statement of a migration, which is written for SQLite.
    fn define(&self, sql: &dyn Sql, statement: &str) -> Result<(), Fault>;

    /// One statement that gives a cell for each lookup: its rows, as a JSON array of arrays. Its parameters are the
    /// lookups' values, as JSON arrays.
    fn lookup_statement(&self, lookups: &[Lookup]) -> String;

    fn write(&self, sql: &dyn Sql, session: &mut Session, writes: Vec<Write>) -> Result<(), Fault>;

    /// Called outside a transaction, after some thousands of rows have been written.
    fn tidy(&self, sql: &dyn Sql, connect: &dyn Fn() -> Result<Box<dyn Sql>, Fault>) -> Result<(), Fault>;
}
