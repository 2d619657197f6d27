//! A transaction as commands see it. Changes stay in memory until the whole group is flushed.

use std::{any::Any, cell::RefCell};

use uuid::Uuid;

use super::{
    Cell, Cells, Record, Row, Value,
    head::Head,
    table::{Appended, Changes, Table},
};
use crate::{
    Fault, Timestamp,
    ports::{Host, Sql},
};

/// Refuses every statement after one has failed. The database may have rolled back by itself, and whatever ran
/// next would then commit alone.
pub(super) struct Guarded<'a> {
    sql: &'a dyn Sql,
    failure: RefCell<Option<Fault>>,
}

impl Sql for Guarded<'_> {
    fn execute(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        if let Some(failure) = self.failure.borrow().clone() {
            return Err(failure);
        }
        self.sql.execute(statement, parameters).inspect_err(|fault| *self.failure.borrow_mut() = Some(fault.clone()))
    }
}

pub struct Tx<'a> {
    pub(super) sql: Guarded<'a>,
    host: &'a dyn Host,
    now: Timestamp,
    pub(crate) head: Head,
    tables: Vec<Box<dyn Changes>>,
    /// Which table each change went to, in order.
    changes: Vec<usize>,
    /// The chores of [`Self::first_time`] that have been done.
    chores: Vec<&'static str>,
    /// The earliest time for which a task was scheduled.
    pub(crate) wake_at: Option<Timestamp>,
}

impl<'a> Tx<'a> {
    pub(super) fn new(sql: &'a dyn Sql, host: &'a dyn Host, head: Head) -> Self {
        let sql = Guarded { sql, failure: RefCell::new(None) };
        Self {
            sql,
            host,
            now: host.now(),
            head,
            tables: Vec::new(),
            changes: Vec::new(),
            chores: Vec::new(),
            wake_at: None,
        }
    }

    /// One time for the whole group, read after the lock was taken.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// When this database was first used.
    pub fn first_start(&self) -> Timestamp {
        self.head.created_at
    }

    /// Random, and fixed for the life of the database.
    pub fn deployment(&self) -> u64 {
        self.head.deployment as u64
    }

    /// True once a transaction for each name, for a chore that all its commands need and only one should do.
    pub fn first_time(&mut self, chore: &'static str) -> bool {
        let first = !self.chores.contains(&chore);
        self.chores.extend(first.then_some(chore));
        first
    }

    pub fn random(&self) -> u64 {
        self.host.random()
    }

    pub fn random_uuid(&self) -> Uuid {
        let bytes = Uuid::from_u64_pair(self.random(), self.random()).into_bytes();
        uuid::Builder::from_random_bytes(bytes).into_uuid()
    }

    /// A number above all that were given before.
    pub fn next_number(&mut self) -> i64 {
        self.head.last_number += 1;
        self.head.last_number
    }

    /// A hint: the next read of this table fetches this row too.
    pub fn want<R: Row>(&mut self, key: &R::Key) {
        table::<Table<R>>(&mut self.tables).1.want(key);
    }

    pub fn get<R: Row>(&mut self, key: &R::Key) -> Result<Option<R>, Fault> {
        table::<Table<R>>(&mut self.tables).1.get(&self.sql, key)
    }

    /// A row that another row refers to.
    pub fn require<R: Row>(&mut self, key: &R::Key) -> Result<R, Fault> {
        self.get(key)?.ok_or_else(|| Fault::Unreadable(format!("a row of {} is missing", R::TABLE)))
    }

    /// The rows that a clause such as `WHERE …` picks in the database, each as this transaction has left it.
    pub fn select<R: Row>(&mut self, clause: &str, parameters: Vec<Value>) -> Result<Vec<R>, Fault> {
        let rows = self.sql.execute(&select_statement::<R>(clause), parameters)?;
        let keys = table::<Table<R>>(&mut self.tables).1.remember(rows)?;
        keys.iter().filter_map(|key| self.get(key).transpose()).collect()
    }

    /// Every row with this value in an indexed column, counting this transaction's changes.
    pub fn find<R: Row>(&mut self, column: &str, wanted: &impl Cell) -> Result<Vec<R>, Fault> {
        let wanted = wanted.to_value();
        let mut rows = self.select::<R>(&format!("WHERE {column} = ?1"), vec![wanted.clone()])?;
        rows.extend(table::<Table<R>>(&mut self.tables).1.changed_rows().cloned());
        rows.retain(|row| {
            let mut values = Vec::new();
            row.write(&mut values);
            R::COLUMNS.iter().zip(values).any(|(name, value)| *name == column && value == wanted)
        });
        rows.sort_by(|left, right| left.key().cmp(right.key()));
        rows.dedup_by(|left, right| left.key() == right.key());
        Ok(rows)
    }

    /// Reads records past the cache, for pages. It does not see this transaction's changes.
    pub fn scan<R: Record>(&mut self, clause: &str, parameters: Vec<Value>) -> Result<Vec<R>, Fault> {
        self.query(&select_statement::<R>(clause), parameters)?.into_iter().map(R::read).collect()
    }

    /// Runs any query. It does not see this transaction's changes.
    pub fn query(&mut self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Cells>, Fault> {
        Ok(self.sql.execute(statement, parameters)?.into_iter().map(Cells::new).collect())
    }

    /// The first cell of a query's first row, unless there is none or it is null.
    pub fn scalar<T: Cell>(&mut self, statement: &str, parameters: Vec<Value>) -> Result<Option<T>, Fault> {
        self.query(statement, parameters)?.first_mut().map_or(Ok(None), |row| row.take(statement))
    }

    pub fn put<R: Row>(&mut self, row: R) {
        self.set(row.key().clone(), Some(row));
    }

    pub fn delete<R: Row>(&mut self, key: R::Key) {
        self.set::<R>(key, None);
    }

    pub fn append<R: Record>(&mut self, record: R) {
        let (index, appended) = table::<Appended<R>>(&mut self.tables);
        appended.0.push(record);
        self.changes.push(index);
    }

    /// Runs `work`, and takes back its changes if it fails.
    pub fn attempt<T, E>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        self.keep_if(work, Result::is_ok)
    }

    /// Runs `work`, and takes back its changes.
    pub fn rehearse<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.keep_if(work, |_| false)
    }

    fn keep_if<T>(&mut self, work: impl FnOnce(&mut Self) -> T, keep: impl FnOnce(&T) -> bool) -> T {
        let (changes, chores, head, wake_at) = (self.changes.len(), self.chores.len(), self.head.clone(), self.wake_at);
        let outcome = work(self);
        if !keep(&outcome) {
            self.changes.drain(changes..).rev().for_each(|index| self.tables[index].undo_last());
            self.chores.truncate(chores);
            (self.head, self.wake_at) = (head, wake_at);
        }
        outcome
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub(super) fn check(&self) -> Result<(), Fault> {
        self.sql.failure.borrow().clone().map_or(Ok(()), Err)
    }

    /// Returns how many rows it wrote.
    pub(super) fn flush(&mut self) -> Result<usize, Fault> {
        self.tables.iter_mut().map(|table| table.flush(&self.sql)).sum()
    }

    fn set<R: Row>(&mut self, key: R::Key, row: Option<R>) {
        let (index, table) = table::<Table<R>>(&mut self.tables);
        table.set(key, row);
        self.changes.push(index);
    }
}

fn select_statement<R: Record>(clause: &str) -> String {
    format!("SELECT {} FROM {} {clause}", R::COLUMNS.join(", "), R::TABLE)
}

fn table<T: Changes + Default>(tables: &mut Vec<Box<dyn Changes>>) -> (usize, &mut T) {
    let index = tables.iter().position(|table| (&**table as &dyn Any).is::<T>()).unwrap_or_else(|| {
        tables.push(Box::new(T::default()));
        tables.len() - 1
    });
    (index, (&mut *tables[index] as &mut dyn Any).downcast_mut().expect("it was found by its type"))
}
