//! One table's share of a transaction: the rows read so far, the changes, and how to undo them.

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
};

use super::{Cell, Cells, Record, Row, Value, sqlite};
use crate::{Fault, ports::Sql};

pub trait Changes: Any {
    fn undo_last(&mut self);
    /// Returns how many rows it wrote.
    fn flush(&mut self, sql: &dyn Sql) -> Result<usize, Fault>;
}

struct Slot<R> {
    /// An unreadable row stays an error here, so that it fails only those who ask for it.
    row: Result<Option<R>, Fault>,
    changed: bool,
}

pub struct Table<R: Row> {
    // Ordered, so that a run can be replayed and the database fills its pages in order.
    slots: BTreeMap<R::Key, Slot<R>>,
    wanted: BTreeSet<R::Key>,
    undo: Vec<(R::Key, Option<Slot<R>>)>,
}

impl<R: Row> Default for Table<R> {
    fn default() -> Self {
        Self { slots: BTreeMap::new(), wanted: BTreeSet::new(), undo: Vec::new() }
    }
}

impl<R: Row> Table<R> {
    pub fn want(&mut self, key: &R::Key) {
        if !self.slots.contains_key(key) && !self.wanted.contains(key) {
            self.wanted.insert(key.clone());
        }
    }

    pub fn get(&mut self, sql: &dyn Sql, key: &R::Key) -> Result<Option<R>, Fault> {
        if let Some(slot) = self.slots.get(key) {
            return slot.row.clone();
        }
        self.wanted.insert(key.clone());
        let wanted = std::mem::take(&mut self.wanted);
        let keys: Vec<_> = wanted.iter().map(Cell::to_value).collect();
        self.remember(sqlite::select(sql, R::TABLE, R::COLUMNS, &keys)?)?;
        for key in wanted {
            self.slots.entry(key).or_insert(Slot { row: Ok(None), changed: false });
        }
        self.slots[key].row.clone()
    }

    /// Caches a query's rows, except where this transaction knows better, and returns their keys.
    pub fn remember(&mut self, rows: Vec<Vec<Value>>) -> Result<Vec<R::Key>, Fault> {
        let mut keys = Vec::with_capacity(rows.len());
        for values in rows {
            let key: R::Key = Cells::new(values[..1].to_vec()).take(R::TABLE)?;
            let slot = || Slot { row: R::read(Cells::new(values)).map(Some), changed: false };
            self.slots.entry(key.clone()).or_insert_with(slot);
            keys.push(key);
        }
        Ok(keys)
    }

    pub fn changed_rows(&self) -> impl Iterator<Item = &R> {
        self.slots.values().filter(|slot| slot.changed).filter_map(|slot| slot.row.as_ref().ok()?.as_ref())
    }

    pub fn set(&mut self, key: R::Key, row: Option<R>) {
        let before = self.slots.insert(key.clone(), Slot { row: Ok(row), changed: true });
        self.undo.push((key, before));
    }
}

impl<R: Row> Changes for Table<R> {
    fn undo_last(&mut self) {
        match self.undo.pop() {
            Some((key, Some(before))) => self.slots.insert(key, before),
            Some((key, None)) => self.slots.remove(&key),
            None => None,
        };
    }

    fn flush(&mut self, sql: &dyn Sql) -> Result<usize, Fault> {
        let (mut written, mut deleted) = (Vec::new(), Vec::new());
        for (key, slot) in self.slots.iter().filter(|(_, slot)| slot.changed) {
            match &slot.row {
                Ok(Some(row)) => row.write(&mut written),
                _ => deleted.push(key.to_value()),
            }
        }
        let count = deleted.len() + written.len() / R::COLUMNS.len();
        if !deleted.is_empty() {
            sqlite::delete(sql, R::TABLE, R::COLUMNS[0], &deleted)?;
        }
        if !written.is_empty() {
            sqlite::insert(sql, R::TABLE, R::COLUMNS, written, !R::WRITE_ONCE)?;
        }
        Ok(count)
    }
}

pub struct Appended<R>(pub Vec<R>);

impl<R> Default for Appended<R> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<R: Record> Changes for Appended<R> {
    fn undo_last(&mut self) {
        self.0.pop();
    }

    fn flush(&mut self, sql: &dyn Sql) -> Result<usize, Fault> {
        let mut values = Vec::with_capacity(self.0.len() * R::COLUMNS.len());
        self.0.iter().for_each(|record| record.write(&mut values));
        if !values.is_empty() {
            sqlite::insert(sql, R::TABLE, R::COLUMNS, values, false)?;
        }
        Ok(self.0.len())
    }
}
