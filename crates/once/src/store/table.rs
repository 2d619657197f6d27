//! One table's share of a transaction: the rows read so far, the changes, and how to undo them.

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    Cell, Cells, Lookup, Record, Row, Value,
    dialect::{Action, Write},
};
use crate::Fault;

pub trait Changes: Any {
    /// What has been asked for and not yet read.
    fn lookups(&self) -> Vec<Lookup> {
        Vec::new()
    }

    /// Takes the rows that each of [`Self::lookups`] found.
    fn receive(&mut self, _found: &mut dyn Iterator<Item = Vec<Vec<Value>>>) -> Result<(), Fault> {
        Ok(())
    }

    fn undo_last(&mut self);
    fn writes(&self) -> Vec<Write>;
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
    /// For the values of [`Row::INDEXED`] that have been read: the keys that the database has under each.
    indexed: BTreeMap<Value, Vec<R::Key>>,
    wanted_indexed: BTreeSet<Value>,
    undo: Vec<(R::Key, Option<Slot<R>>)>,
}

impl<R: Row> Default for Table<R> {
    fn default() -> Self {
        Self {
            slots: BTreeMap::new(),
            wanted: BTreeSet::new(),
            indexed: BTreeMap::new(),
            wanted_indexed: BTreeSet::new(),
            undo: Vec::new(),
        }
    }
}

impl<R: Row> Table<R> {
    pub fn want(&mut self, key: &R::Key) {
        if !self.slots.contains_key(key) && !self.wanted.contains(key) {
            self.wanted.insert(key.clone());
        }
    }

    /// None if it has not been read yet.
    pub fn cached(&self, key: &R::Key) -> Option<Result<Option<R>, Fault>> {
        self.slots.get(key).map(|slot| slot.row.clone())
    }

    pub fn want_indexed(&mut self, value: Value) {
        if !self.indexed.contains_key(&value) {
            self.wanted_indexed.insert(value);
        }
    }

    /// None if they have not been read yet.
    pub fn cached_indexed(&self, value: &Value) -> Option<Result<Vec<R>, Fault>> {
        let changed = self.slots.iter().filter(|(_, slot)| slot.changed).map(|(key, _)| key);
        let keys: BTreeSet<_> = self.indexed.get(value)?.iter().chain(changed).collect();
        let rows = keys.into_iter().filter_map(|key| self.slots.get(key)?.row.as_ref().map(Option::as_ref).transpose());
        let matching = rows.filter(|row| row.map_or(true, |row| row.indexed() == *value));
        Some(matching.map(|row| row.cloned().map_err(Fault::clone)).collect())
    }

    /// All that have been read or written, by key.
    pub fn cached_rows(&self) -> Result<Vec<R>, Fault> {
        self.slots.values().filter_map(|slot| slot.row.clone().transpose()).collect()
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

    pub fn set(&mut self, key: R::Key, row: Option<R>) {
        let before = self.slots.insert(key.clone(), Slot { row: Ok(row), changed: true });
        self.undo.push((key, before));
    }
}

impl<R: Row> Changes for Table<R> {
    fn lookups(&self) -> Vec<Lookup> {
        let by_key = (R::COLUMNS[0], self.wanted.iter().map(Cell::to_value).collect::<Vec<_>>());
        let by_index = (R::INDEXED, self.wanted_indexed.iter().cloned().collect());
        let wanted = [by_key, by_index].into_iter().filter(|(_, values)| !values.is_empty());
        wanted.map(|(by, values)| Lookup { table: R::TABLE, columns: R::COLUMNS, by, values }).collect()
    }

    fn receive(&mut self, found: &mut dyn Iterator<Item = Vec<Vec<Value>>>) -> Result<(), Fault> {
        if !self.wanted.is_empty() {
            self.remember(found.next().unwrap_or_default())?;
            for key in std::mem::take(&mut self.wanted) {
                self.slots.entry(key).or_insert(Slot { row: Ok(None), changed: false });
            }
        }
        if !self.wanted_indexed.is_empty() {
            let rows = found.next().unwrap_or_default();
            let column = R::COLUMNS.iter().position(|name| *name == R::INDEXED).unwrap_or(0);
            let values: Vec<_> = rows.iter().map(|row| row[column].clone()).collect();
            self.indexed.extend(std::mem::take(&mut self.wanted_indexed).into_iter().map(|value| (value, Vec::new())));
            for (value, key) in values.into_iter().zip(self.remember(rows)?) {
                self.indexed.entry(value).or_default().push(key);
            }
        }
        Ok(())
    }

    fn undo_last(&mut self) {
        match self.undo.pop() {
            Some((key, Some(before))) => self.slots.insert(key, before),
            Some((key, None)) => self.slots.remove(&key),
            None => None,
        };
    }

    fn writes(&self) -> Vec<Write> {
        let (mut written, mut deleted) = (Vec::new(), Vec::new());
        for (key, slot) in self.slots.iter().filter(|(_, slot)| slot.changed) {
            match &slot.row {
                Ok(Some(row)) => row.write(&mut written),
                _ => deleted.push(key.to_value()),
            }
        }
        let action = if R::WRITE_ONCE { Action::Insert } else { Action::Replace };
        vec![write::<R>(Action::Delete, deleted), write::<R>(action, written)]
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

    fn writes(&self) -> Vec<Write> {
        let mut values = Vec::with_capacity(self.0.len() * R::COLUMNS.len());
        self.0.iter().for_each(|record| record.write(&mut values));
        vec![write::<R>(Action::Insert, values)]
    }
}

pub fn write<R: Record>(action: Action, values: Vec<Value>) -> Write {
    Write { table: R::TABLE, columns: R::COLUMNS, action, values }
}
