//! Real SQLite on a temporary file, with faults in front of it.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Instant,
};

use once::{
    Fault,
    ports::Sql,
    store::{self, Dialect, Value},
};
use rusqlite::{
    ErrorCode,
    types::{ToSqlOutput, ValueRef},
};

use super::{
    World,
    faults::{Blow, Port},
    instance::Instance,
    observer,
};
use crate::history::Step;

pub const MAIN: &str = "main.db";
pub const AUDIT: &str = "audit.db";

/// A connection that meets no faults. It has one of SQLite's own only during a transaction, and the world keeps the
/// idle ones, since compiling every statement again for each new instance would take most of a run.
pub struct Sqlite {
    world: Rc<World>,
    file: &'static str,
    /// With the number of rows that it had changed when it was taken.
    in_use: RefCell<Option<(rusqlite::Connection, u64)>>,
}

impl Sqlite {
    pub fn new(world: &Rc<World>, file: &'static str) -> Self {
        Self { world: world.clone(), file, in_use: RefCell::new(None) }
    }

    fn open(&self) -> rusqlite::Result<rusqlite::Connection> {
        let connection = rusqlite::Connection::open(self.world.folder.path().join(self.file))?;
        connection.set_prepared_statement_cache_capacity(512);
        // The machine never dies here, and in one thread no wait for a lock could succeed.
        connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA busy_timeout = 0")?;
        Ok(connection)
    }

    /// Also returns whether the statement made any change lasting.
    fn run(&self, statement: &str, parameters: &[Value]) -> rusqlite::Result<(Vec<Vec<Value>>, bool)> {
        if ["PRAGMA synchronous =", "PRAGMA busy_timeout ="].iter().any(|ours| statement.starts_with(ours)) {
            return Ok((Vec::new(), false));
        }
        let (raw, changes) = match self.in_use.take() {
            Some(in_use) => in_use,
            None => {
                let idle = self.world.idle_connections.borrow_mut().get_mut(self.file).and_then(Vec::pop);
                let raw = idle.map_or_else(|| self.open(), Ok)?;
                let changes = raw.total_changes();
                (raw, changes)
            }
        };
        let rows = query(&raw, statement, parameters);
        let wrote = raw.is_autocommit() && raw.total_changes() != changes && !statement.starts_with("ROLLBACK");
        if raw.is_autocommit() {
            self.world.idle_connections.borrow_mut().entry(self.file).or_default().push(raw);
        } else {
            self.in_use.replace(Some((raw, changes)));
        }
        Ok((rows?, wrote))
    }

    fn has_changes(&self) -> bool {
        self.in_use.borrow().as_ref().is_some_and(|(raw, changes)| raw.total_changes() != *changes)
    }

    fn roll_back(&self) {
        if self.in_use.borrow().is_some() {
            self.run("ROLLBACK", &[]).expect("an open transaction can be rolled back");
        }
    }
}

impl Drop for Sqlite {
    fn drop(&mut self) {
        self.roll_back();
    }
}

impl Sql for Sqlite {
    fn dialect(&self) -> &'static dyn Dialect {
        &store::Sqlite
    }

    fn execute(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        self.run(statement, &parameters).map(|(rows, _)| rows).map_err(fault)
    }
}

fn query(raw: &rusqlite::Connection, statement: &str, parameters: &[Value]) -> rusqlite::Result<Vec<Vec<Value>>> {
    let mut statement = raw.prepare_cached(statement)?;
    let columns = statement.column_count();
    let parameters = rusqlite::params_from_iter(parameters.iter().map(|value| {
        ToSqlOutput::Borrowed(match value {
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
    locked_at: Cell<Option<Instant>>,
}

impl Connection {
    pub fn new(instance: Rc<Instance>, file: &'static str) -> Self {
        Self { sqlite: Sqlite::new(&instance.world, file), instance, locked_at: Cell::new(None) }
    }

    fn run(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        let (world, (rows, wrote)) = (&self.instance.world, self.sqlite.run(statement, &parameters).map_err(fault)?);
        if self.sqlite.file == AUDIT {
            return Ok(rows);
        }
        if let Some(times) = world.lock_times.borrow_mut().as_mut() {
            if statement.starts_with("BEGIN IMMEDIATE") {
                self.locked_at.set(Some(Instant::now()));
            } else if wrote {
                times.extend(self.locked_at.take().map(|since| since.elapsed()));
            }
        } else if wrote || statement.starts_with("COMMIT") || statement.starts_with("ROLLBACK") {
            let known = world.history.borrow().feed.len();
            let events = known..if wrote { observer::catch_up(world) } else { known };
            if wrote && world.services.get().is_some() {
                observer::note_locks(world);
            }
            world.questions.close_stale(world);
            world.record(Step::Transaction { instance: self.instance.number, wrote, events });
        }
        Ok(rows)
    }

    fn failure(&self, statement: &str, blow: Blow) -> Fault {
        let (random, cause) = (&self.instance.world.random, "simulated failure".to_owned());
        if blow == Blow::Fail && statement.starts_with("BEGIN") && random.one_in(2) {
            return Fault::Busy;
        }
        if blow == Blow::Fail && statement.starts_with("INSERT") && random.one_in(2) {
            return Fault::Rejected(cause);
        }
        // After an I/O error SQLite may have rolled back by itself, and what runs next would then commit alone.
        if random.one_in(2) {
            self.sqlite.roll_back();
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
        let lands = statement.starts_with("COMMIT") && self.sqlite.has_changes();
        let Some(blow) = instance.enter(if lands { Port::Commit } else { Port::Statement }, statement) else {
            return self.run(statement, parameters);
        };
        if blow == Blow::FailAfter {
            self.run(statement, parameters)?;
        }
        Err(instance.storage_fault(self.failure(statement, blow)))
    }
}
