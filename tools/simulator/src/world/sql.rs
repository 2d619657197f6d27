//! Real SQLite on a temporary file, with faults in front of it.

use std::{cell::Cell, rc::Rc};

use once::{
    Fault,
    ports::Sql,
    store::{self, Dialect, Value},
};
use rusqlite::{ErrorCode, types::ValueRef};

use super::{
    World,
    faults::{Blow, Port},
    instance::Instance,
    observer,
};
use crate::history::Step;

/// A connection that meets no faults.
pub struct Sqlite(rusqlite::Connection);

impl Sqlite {
    pub fn open(world: &World) -> Result<Self, Fault> {
        let connection = rusqlite::Connection::open(world.folder.path().join("main.db")).map_err(fault)?;
        connection.set_prepared_statement_cache_capacity(256);
        // The machine never dies here, and in one thread no wait for a lock could succeed.
        connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA busy_timeout = 0").map_err(fault)?;
        Ok(Self(connection))
    }

    fn run(&self, statement: &str, parameters: &[Value]) -> rusqlite::Result<Vec<Vec<Value>>> {
        let mut statement = self.0.prepare_cached(statement)?;
        let columns = statement.column_count();
        let parameters = rusqlite::params_from_iter(parameters.iter().map(|value| {
            rusqlite::types::ToSqlOutput::Borrowed(match value {
                Value::Null => ValueRef::Null,
                Value::Integer(number) => ValueRef::Integer(*number),
                Value::Text(text) => ValueRef::Text(text.as_bytes()),
            })
        }));
        let cell = |value: ValueRef| match value {
            ValueRef::Integer(number) => Value::Integer(number),
            ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into()),
            _ => Value::Null,
        };
        statement.query_map(parameters, |row| (0..columns).map(|at| row.get_ref(at).map(cell)).collect())?.collect()
    }
}

impl Sql for Sqlite {
    fn dialect(&self) -> &'static dyn Dialect {
        &store::Sqlite
    }

    fn execute(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        if ["PRAGMA synchronous =", "PRAGMA busy_timeout ="].iter().any(|ours| statement.starts_with(ours)) {
            return Ok(Vec::new());
        }
        self.run(statement, &parameters).map_err(fault)
    }
}

fn fault(error: rusqlite::Error) -> Fault {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => Fault::Busy,
        Some(ErrorCode::ConstraintViolation) => Fault::Rejected(error.to_string()),
        _ => Fault::Storage(error.to_string()),
    }
}

/// An instance's connection. It tells the history of each transaction that ends.
pub struct Connection {
    sqlite: Sqlite,
    instance: Rc<Instance>,
    /// Rows that this connection had changed when its last transaction ended.
    changes: Cell<u64>,
}

impl Connection {
    pub fn open(instance: Rc<Instance>) -> Result<Self, Fault> {
        Ok(Self { sqlite: Sqlite::open(&instance.world)?, instance, changes: Cell::new(0) })
    }

    fn run(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        let (raw, world) = (&self.sqlite.0, &self.instance.world);
        let rows = self.sqlite.execute(statement, parameters)?;
        if raw.is_autocommit() {
            let changed = self.changes.replace(raw.total_changes()) != raw.total_changes();
            let wrote = changed && !statement.starts_with("ROLLBACK");
            if wrote || statement.starts_with("COMMIT") || statement.starts_with("ROLLBACK") {
                let known = world.history.borrow().feed.len();
                let events = known..if wrote { observer::catch_up(world) } else { known };
                world.questions.close_stale(world);
                world.record(Step::Transaction { instance: self.instance.number, wrote, events });
            }
        }
        Ok(rows)
    }

    fn failure(&self, statement: &str, blow: Blow) -> Fault {
        let (raw, random) = (&self.sqlite.0, &self.instance.world.random);
        let cause = "simulated failure".to_owned();
        if blow == Blow::Fail && statement.starts_with("BEGIN") && random.one_in(2) {
            return Fault::Busy;
        }
        if blow == Blow::Fail && statement.starts_with("INSERT") && random.one_in(2) {
            return Fault::Rejected(cause);
        }
        // After an I/O error SQLite may have rolled back by itself, and what runs next would then commit alone.
        if !raw.is_autocommit() && random.one_in(2) {
            raw.execute_batch("ROLLBACK").expect("an open transaction can be rolled back");
            self.changes.set(raw.total_changes());
        }
        Fault::Storage(cause)
    }
}

impl Sql for Connection {
    fn dialect(&self) -> &'static dyn Dialect {
        self.sqlite.dialect()
    }

    fn execute(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        let (instance, world) = (&self.instance, &self.instance.world);
        if statement.starts_with("BEGIN IMMEDIATE") && world.faults.lock_is_taken(world) {
            return Err(instance.storage_fault(Fault::Busy));
        }
        let lands = statement.starts_with("COMMIT") && self.sqlite.0.total_changes() != self.changes.get();
        let Some(blow) = instance.enter(if lands { Port::Commit } else { Port::Statement }, statement) else {
            return self.run(statement, parameters);
        };
        if blow == Blow::FailAfter {
            self.run(statement, parameters)?;
        }
        Err(instance.storage_fault(self.failure(statement, blow)))
    }
}
