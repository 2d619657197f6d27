//! The app's own database, for what no route shows and for damaging it.
//!
//! With `TEST_DATABASE=postgres`, every test gets a database on one throwaway PostgreSQL.

use std::{
    env,
    io::{BufRead, BufReader, Write},
    process::Stdio,
    sync::LazyLock,
};

use harness::Postgres;

use crate::world::World;

pub static POSTGRES: LazyLock<Option<Postgres>> = LazyLock::new(|| {
    let wanted = env::var("TEST_DATABASE").is_ok_and(|database| database == "postgres");
    wanted.then(|| Postgres::start().unwrap().expect("PostgreSQL is not installed"))
});

/// The setting that points the app at an empty database.
pub fn fresh() -> (String, String) {
    ("database_url".into(), POSTGRES.as_ref().map(|postgres| postgres.create_database().unwrap()).unwrap_or_default())
}

impl World {
    pub fn sqlite(&self) -> rusqlite::Connection {
        self.open_sqlite("sqlite_db.db")
    }

    pub fn open_sqlite(&self, file: &str) -> rusqlite::Connection {
        self.server.open_sqlite(file).unwrap()
    }

    /// It takes the app's write lock, so the app cannot overwrite it from an earlier read.
    pub fn execute(&self, statements: &str) {
        match &*POSTGRES {
            Some(postgres) => drop(postgres.query(&self.database_url, &format!("{}; {statements}", lock())).unwrap()),
            None => self.sqlite().execute_batch(statements).unwrap(),
        }
    }

    pub fn count(&self, rows: &str) -> i64 {
        self.text(&format!("CAST(count(*) AS TEXT) FROM {rows}")).parse().unwrap()
    }

    /// The one value that `SELECT` and these words give.
    pub fn text(&self, selection: &str) -> String {
        let query = format!("SELECT {selection}");
        match &*POSTGRES {
            Some(postgres) => postgres.query(&self.database_url, &query).unwrap(),
            None => self.sqlite().query_row(&query, [], |row| row.get(0)).unwrap(),
        }
    }

    /// Every row of every table, as text.
    pub fn dump(&self) -> String {
        if let Some(postgres) = &*POSTGRES {
            return postgres.run("pg_dump", &["--data-only", &self.database_url]).unwrap();
        }
        let database = self.sqlite();
        let rows = |query: &str| {
            let mut statement = database.prepare(query).unwrap();
            let columns = statement.column_count();
            let texts = statement.query_map([], |row| {
                Ok((0..columns).filter_map(|at| row.get(at).ok()).collect::<Vec<String>>().join("|"))
            });
            texts.unwrap().map(Result::unwrap).collect::<Vec<_>>()
        };
        let tables = rows("SELECT name FROM sqlite_schema WHERE type = 'table'");
        tables.iter().flat_map(|table| rows(&format!("SELECT * FROM {table}"))).collect::<Vec<_>>().join("\n")
    }

    pub fn while_locked(&self, work: impl FnOnce()) {
        let Some(postgres) = &*POSTGRES else {
            let database = self.sqlite();
            database.execute_batch("BEGIN IMMEDIATE").unwrap();
            return work();
        };
        let mut psql = postgres.program("psql");
        let mut psql =
            psql.args(["-XqAt", &self.database_url]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        writeln!(psql.stdin.as_ref().unwrap(), "BEGIN; {};", lock()).unwrap();
        BufReader::new(psql.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        work();
        psql.wait().unwrap();
    }
}

fn lock() -> String {
    format!("SELECT pg_advisory_xact_lock({})", i64::from_be_bytes(*b"onceward"))
}
