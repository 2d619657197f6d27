//! SQLite in memory, which checks each statement and forgets each input's changes.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

use once::{
    Fault,
    ports::Sql,
    store::{Dialect, Sqlite, Value},
};

/// Tables that may be read whole. Each has a fixed bound, or holds only what operators define or what is outstanding.
const SMALL: [&str; 8] =
    ["head", "sqlite_schema", "audit_runs", "snapshots", "webhooks", "participants", "products", "tasks"];

pub struct Database {
    sqlite: rusqlite::Connection,
    explained: RefCell<BTreeSet<String>>,
}

impl Database {
    pub fn new() -> Rc<Self> {
        let sqlite = rusqlite::Connection::open_in_memory().unwrap();
        sqlite.set_prepared_statement_cache_capacity(1_000);
        sqlite.execute_batch("BEGIN").unwrap();
        Rc::new(Self { sqlite, explained: RefCell::default() })
    }

    pub fn keep_changes(&self) {
        self.sqlite.execute_batch("COMMIT; BEGIN").unwrap();
    }

    pub fn forget_changes(&self) {
        self.sqlite.execute_batch("ROLLBACK; BEGIN").unwrap();
    }

    pub fn connect(self: &Rc<Self>) -> Box<dyn Sql> {
        Box::new(Connection { database: self.clone(), in_transaction: Cell::new(false) })
    }

    /// Nothing is wrong with this database, so a statement that fails is a finding.
    fn run(&self, statement: &str, parameters: &[Value]) -> Vec<Vec<Value>> {
        let rows = bare_host::sqlite::query(&self.sqlite, statement, parameters);
        rows.unwrap_or_else(|error| panic!("{statement} failed: {error}"))
    }

    fn refuse_scans(&self, statement: &str, parameters: &[Value]) {
        if !statement.starts_with("SELECT") || !self.explained.borrow_mut().insert(statement.into()) {
            return;
        }
        for row in self.run(&format!("EXPLAIN QUERY PLAN {statement}"), parameters) {
            let Some(Value::Text(step)) = row.last() else { continue };
            let Some(table) = step.strip_prefix("SCAN ").and_then(|rest| rest.split(' ').next()) else { continue };
            let is_subquery = statement.contains(&format!(") AS {table}"));
            let is_table = !is_subquery && !step.contains("VIRTUAL TABLE") && table != "CONSTANT";
            let reads_one_row =
                !statement.contains("WHERE") && (statement.ends_with("LIMIT 1") || statement.contains("LIMIT 1)"));
            assert!(!is_table || reads_one_row || SMALL.contains(&table), "{statement} has the plan {step}");
        }
    }
}

/// SQLite would take it, but PostgreSQL would fail the commit at every retry.
fn refuse_nul(statement: &str, parameters: &[Value]) {
    let takes_json = statement.contains("json_each") || statement.starts_with("INSERT INTO writes_");
    for parameter in parameters {
        let Value::Text(text) = parameter else { continue };
        // Rows and keys travel as JSON arrays, in which the NUL of a cell that is itself JSON is escaped twice.
        let is_in_cell = || takes_json && text.replace(r"\\", "").contains(r"\u0000");
        assert!(!text.contains('\0') && !is_in_cell(), "{statement} was given a NUL in {text:?}");
    }
}

/// Its transactions are savepoints. They never interleave, since nothing awaits inside one.
struct Connection {
    database: Rc<Database>,
    in_transaction: Cell<bool>,
}

impl Sql for Connection {
    fn dialect(&self) -> &'static dyn Dialect {
        &Sqlite
    }

    fn execute(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        let statement = match statement.split(' ').next().unwrap_or_default() {
            // Only the answer about the journal's mode is read.
            "PRAGMA" => return Ok(vec![vec![Value::Text("wal".into())]]),
            "BEGIN" if !self.in_transaction.replace(true) => "SAVEPOINT product",
            "COMMIT" if self.in_transaction.replace(false) => "RELEASE product",
            _ => statement,
        };
        refuse_nul(statement, &parameters);
        self.database.refuse_scans(statement, &parameters);
        Ok(self.database.run(statement, &parameters))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.in_transaction.get() {
            self.database.sqlite.execute_batch("ROLLBACK TO product; RELEASE product").unwrap();
        }
    }
}
