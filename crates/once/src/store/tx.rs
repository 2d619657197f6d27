//! A transaction as commands see it. Changes stay in memory until the whole group is flushed.

use std::{any::Any, cell::RefCell};

use uuid::Uuid;

use super::{
    Cell, Cells, Dialect, Record, Row, Value,
    dialect::Write,
    head::Head,
    lookups,
    table::{Appended, Changes, Table},
};
use crate::{
    Fault, Timestamp, Trace,
    commit::Aftermath,
    ports::{Sql, Storage},
};

/// Refuses every statement after one has failed. The database may have rolled back by itself, and whatever ran
/// next would then commit alone. A result that was too large is the exception: only the host refused it.
pub(super) struct Guarded<'a> {
    sql: &'a dyn Sql,
    failure: RefCell<Option<Fault>>,
}

impl Sql for Guarded<'_> {
    fn dialect(&self) -> &'static dyn Dialect {
        self.sql.dialect()
    }

    fn execute(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        if let Some(failure) = self.failure.borrow().clone() {
            return Err(failure);
        }
        let outcome = self.sql.execute(statement, parameters);
        self.failure.replace(outcome.as_ref().err().filter(|fault| **fault != Fault::TooLarge).cloned());
        outcome
    }
}

pub struct Tx<'a> {
    pub(super) sql: Guarded<'a>,
    storage: &'a dyn Storage,
    now: Timestamp,
    pub(crate) head: Head,
    tables: Vec<Box<dyn Changes>>,
    /// Which table each change went to, in order.
    changes: Vec<usize>,
    /// The chores of [`Self::first_time`] that have been done.
    chores: Vec<&'static str>,
    measures: Vec<(&'static str, i64)>,
    /// A prefetch has asked for a row that may lead it to others.
    peeked: bool,
    pub(crate) aftermath: Aftermath,
    /// Of the request that the present command serves. Its tasks and events carry it.
    pub trace: Option<Trace>,
}

impl<'a> Tx<'a> {
    /// Reads the head together with what `prefetch` asks for, and then what it asks for once it has seen that.
    pub(super) fn begin(
        sql: &'a dyn Sql,
        storage: &'a dyn Storage,
        now: Timestamp,
        prefetch: &dyn Fn(&mut Tx),
    ) -> Result<Self, Fault> {
        let (sql, head) = (Guarded { sql, failure: RefCell::new(None) }, Head::new(0, Timestamp::EPOCH));
        let (tables, changes, chores, measures, peeked, aftermath, trace) = Default::default();
        let mut tx = Self { sql, storage, now, head, tables, changes, chores, measures, peeked, aftermath, trace };
        tx.want::<Head>(&Head::ID);
        prefetch(&mut tx);
        while tx.read_wanted()? && std::mem::take(&mut tx.peeked) {
            prefetch(&mut tx);
        }
        tx.head = tx.require(&Head::ID)?;
        Ok(tx)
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

    /// The sequence of the journal's last event.
    pub fn last_sequence(&self) -> i64 {
        self.head.sequence
    }

    /// True once a transaction for each name, for a chore that all its commands need and only one should do.
    pub fn first_time(&mut self, chore: &'static str) -> bool {
        let first = !self.chores.contains(&chore);
        self.chores.extend(first.then_some(chore));
        first
    }

    pub fn random(&self) -> u64 {
        self.storage.random()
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

    /// After a restore, moves the numbers and the journal's sequence past any that the lost database can have used.
    pub fn begin_epoch(&mut self) {
        /// Since the start of 2026, no database has averaged more. At this pace the 48 bits that a transfer's id has for
        /// its number last 34 years.
        const NUMBERS_A_MS: i64 = 256;
        /// In case the clock is behind.
        const LEAST_LEAP: i64 = 1 << 32;
        let floor = (self.now.ms() - 1_767_225_600_000) * NUMBERS_A_MS;
        self.head.sequence = floor.max(self.head.sequence + LEAST_LEAP);
        self.head.last_number = floor.max(self.head.last_number + LEAST_LEAP);
    }

    /// A hint: the next read fetches this row too.
    pub fn want<R: Row>(&mut self, key: &R::Key) {
        table::<Table<R>>(&mut self.tables).1.want(key);
    }

    /// A hint like [`Self::want`], for [`Self::find`].
    pub fn want_found<R: Row>(&mut self, value: &impl Cell) {
        table::<Table<R>>(&mut self.tables).1.want_indexed(value.to_value());
    }

    /// For prefetching: the row if it has been read, and otherwise a hint to read it.
    pub fn peek<R: Row>(&mut self, key: &R::Key) -> Option<R> {
        self.want::<R>(key);
        let cached = table::<Table<R>>(&mut self.tables).1.cached(key);
        self.peeked |= cached.is_none();
        cached?.ok()?
    }

    pub fn get<R: Row>(&mut self, key: &R::Key) -> Result<Option<R>, Fault> {
        loop {
            if let Some(row) = table::<Table<R>>(&mut self.tables).1.cached(key) {
                return row;
            }
            self.want::<R>(key);
            self.read_wanted()?;
        }
    }

    /// A row that another row refers to.
    pub fn require<R: Row>(&mut self, key: &R::Key) -> Result<R, Fault> {
        self.get(key)?.ok_or_else(|| Fault::Unreadable(format!("a row of {} is missing", R::TABLE)))
    }

    /// The rows that a clause such as `WHERE …` picks in the database, each as this transaction has left it.
    pub fn select<R: Row>(&mut self, clause: &str, parameters: Vec<Value>) -> Result<Vec<R>, Fault> {
        let keys = match self.sql.execute(&select_statement::<R>(clause), parameters.clone()) {
            Err(Fault::TooLarge) => self.want_selected::<R>(clause, parameters)?,
            rows => table::<Table<R>>(&mut self.tables).1.remember(rows?)?,
        };
        keys.iter().filter_map(|key| self.get(key).transpose()).collect()
    }

    /// The whole of a small table, by key, counting this transaction's changes.
    pub fn all<R: Row>(&mut self) -> Result<Vec<R>, Fault> {
        let rows = self.sql.execute(&select_statement::<R>(""), vec![])?;
        let table = table::<Table<R>>(&mut self.tables).1;
        table.remember(rows)?;
        table.cached_rows()
    }

    /// Every row with this value in its indexed column, counting this transaction's changes.
    pub fn find<R: Row>(&mut self, value: &impl Cell) -> Result<Vec<R>, Fault> {
        loop {
            if let Some(rows) = table::<Table<R>>(&mut self.tables).1.cached_indexed(&value.to_value()) {
                return rows;
            }
            self.want_found::<R>(value);
            self.read_wanted()?;
        }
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

    /// A number that a query finds for the time `?1`, or 0. It runs once, however many commands ask and fail.
    pub fn measure(&mut self, statement: &'static str) -> Result<i64, Fault> {
        if let Some((_, number)) = self.measures.iter().find(|(asked, _)| *asked == statement) {
            return Ok(*number);
        }
        let number = self.scalar(statement, vec![self.now.to_value()])?.unwrap_or(0);
        self.measures.push((statement, number));
        Ok(number)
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
        let (changes, chores, head) = (self.changes.len(), self.chores.len(), self.head.clone());
        let aftermath = self.aftermath.mark();
        let outcome = work(self);
        if !keep(&outcome) {
            self.changes.drain(changes..).rev().for_each(|index| self.tables[index].undo_last());
            self.chores.truncate(chores);
            self.aftermath.undo_to(aftermath);
            self.head = head;
        }
        outcome
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub(super) fn check(&self) -> Result<(), Fault> {
        self.sql.failure.borrow().clone().map_or(Ok(()), Err)
    }

    pub(super) fn writes(&self) -> Vec<Write> {
        self.tables.iter().flat_map(|table| table.writes()).filter(|write| !write.values.is_empty()).collect()
    }

    /// Returns their keys.
    fn want_selected<R: Row>(&mut self, clause: &str, parameters: Vec<Value>) -> Result<Vec<R::Key>, Fault> {
        let rows = self.query(&format!("SELECT {} FROM {} {clause}", R::COLUMNS[0], R::TABLE), parameters)?;
        rows.into_iter().map(|mut row| row.take(R::TABLE).inspect(|key| self.want::<R>(key))).collect()
    }

    /// Returns whether anything was wanted.
    fn read_wanted(&mut self) -> Result<bool, Fault> {
        let lookups: Vec<_> = self.tables.iter().flat_map(|table| table.lookups()).collect();
        if !lookups.is_empty() {
            let mut found = lookups::read(&self.sql, &lookups)?.into_iter();
            self.tables.iter_mut().try_for_each(|table| table.receive(&mut found))?;
        }
        Ok(!lookups.is_empty())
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
