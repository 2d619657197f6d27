//! Real SQLite, with one connection that everyone shares, since transactions never overlap in one thread.

use std::{
    cell::{Cell, OnceCell},
    fmt::Write,
    rc::Rc,
};

use bare_host::sqlite;
use once::{
    Fault, Timestamp,
    ports::{Sql, Storage},
    store::{self, Dialect, Migration, Mode, Value},
};
use rusqlite::Connection;
use tempfile::TempDir;

use super::START_MS;
use crate::random::Random;

/// What a run's databases are when it begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// In memory, and for the product to migrate.
    Empty,
    /// In memory, and used again by each such run of a thread, since migrating and compiling would take most of one.
    Migrated,
    /// Empty, for a run that is measured.
    OnDisk,
}

impl Start {
    pub fn draw(random: &Random) -> Self {
        if random.one_in(25) { Self::Empty } else { Self::Migrated }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum File {
    Main,
    Audit,
}

pub struct Database {
    raw: Connection,
    _folder: Option<TempDir>,
}

thread_local! {
    /// By file, each with the script that makes it as it was just after its migration.
    static MIGRATED: [OnceCell<(Rc<Database>, String)>; 2] = const { [OnceCell::new(), OnceCell::new()] };
}

impl Database {
    pub fn open(file: File, start: Start) -> Rc<Self> {
        let migrations = if file == File::Main { app::MIGRATIONS } else { app::AUDIT_MIGRATIONS };
        match start {
            Start::Empty => Self::empty(None),
            Start::OnDisk => Self::empty(Some(tempfile::tempdir().expect("a temporary folder can be made"))),
            Start::Migrated => MIGRATED.with(|kept| {
                let (database, reset) = kept[file as usize].get_or_init(|| Self::migrated(migrations));
                database.raw.execute_batch(reset).expect("every table can be emptied");
                database.clone()
            }),
        }
    }

    fn empty(folder: Option<TempDir>) -> Rc<Self> {
        let path = folder.as_ref().map_or(":memory:".into(), |folder| folder.path().join("simulated.db"));
        let raw = Connection::open(path).expect("a new database can be opened");
        raw.set_prepared_statement_cache_capacity(4_096);
        // The machine never dies here.
        let terms = "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY";
        raw.execute_batch(terms).expect("a new database takes any terms");
        Rc::new(Self { raw, _folder: folder })
    }

    fn migrated(migrations: &'static [Migration]) -> (Rc<Self>, String) {
        let database = Self::empty(None);
        let product = store::Database::new(Installer(database.clone()), migrations);
        product.transact(Mode::Read, &|_| {}, |_| {}).expect("the migrations run");
        let reset = database.script_to_come_back().expect("every table can be copied");
        (database, reset)
    }

    fn script_to_come_back(&self) -> rusqlite::Result<String> {
        let mut tables = self.raw.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?;
        let mut script = "BEGIN;".to_owned();
        for table in tables.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()? {
            let _ = write!(script, "DELETE FROM {table};");
            if self.raw.prepare(&format!("SELECT 1 FROM {table}"))?.exists([])? {
                self.raw.execute_batch(&format!("CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}"))?;
                let _ = write!(script, "INSERT INTO {table} SELECT * FROM first_{table};");
            }
        }
        Ok(script + "COMMIT")
    }

    fn query(&self, statement: &str, parameters: &[Value]) -> rusqlite::Result<Vec<Vec<Value>>> {
        sqlite::query(&self.raw, statement, parameters)
    }
}

struct Installer(Rc<Database>);

impl Storage for Installer {
    fn now(&self) -> Timestamp {
        Timestamp::from_ms(START_MS)
    }

    fn random(&self) -> u64 {
        Random::new(0).next()
    }

    fn connect(&self) -> Result<Box<dyn Sql>, Fault> {
        Ok(Box::new(Session::new(self.0.clone())))
    }
}

/// What the product takes for a connection of its own. It meets no faults.
pub struct Session {
    database: Rc<Database>,
    /// During its transaction, the number of rows that had ever been changed when that began.
    changes_before: Cell<Option<u64>>,
}

impl Session {
    pub fn new(database: Rc<Database>) -> Self {
        Self { database, changes_before: Cell::new(None) }
    }

    /// Also returns whether the statement made any change lasting.
    pub fn run(&self, statement: &str, parameters: &[Value]) -> Result<(Vec<Vec<Value>>, bool), Fault> {
        // Syncs, locks and the log are left out, and the product refuses a database that admits to having no log.
        if let Some(pragma) = statement.strip_prefix("PRAGMA ") {
            let mode = pragma.starts_with("journal_mode").then(|| vec![Value::Text("wal".into())]);
            return Ok((mode.into_iter().collect(), false));
        }
        let raw = &self.database.raw;
        assert!(raw.is_autocommit() || self.changes_before.get().is_some(), "two transactions overlap");
        let changes = self.changes_before.get().unwrap_or_else(|| raw.total_changes());
        let rows = self.database.query(statement, parameters);
        self.changes_before.set((!raw.is_autocommit()).then_some(changes));
        let wrote = raw.is_autocommit() && raw.total_changes() != changes && !statement.starts_with("ROLLBACK");
        Ok((rows.map_err(sqlite::fault)?, wrote))
    }

    pub fn has_changes(&self) -> bool {
        self.changes_before.get().is_some_and(|changes| self.database.raw.total_changes() != changes)
    }

    pub fn roll_back(&self) {
        if self.changes_before.get().is_some() {
            self.run("ROLLBACK", &[]).expect("an open transaction can be rolled back");
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.roll_back();
    }
}

impl Sql for Session {
    fn dialect(&self) -> &'static dyn Dialect {
        &store::Sqlite
    }

    fn execute(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        self.run(statement, &parameters).map(|(rows, _)| rows)
    }
}
