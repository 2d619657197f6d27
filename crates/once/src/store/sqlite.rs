//! All that is particular to SQLite.

use super::{
    Dialect, Lookup, Mode, Value,
    dialect::{Action, Write},
    to_json,
};
use crate::{Fault, Timestamp, ports::Sql};

/// Bound values are quicker than JSON, but need a statement for each number of rows, and Spin keeps only 16 ready. So
/// rows go this many at a time as values, and the rest as JSON.
const BULK_ROWS: usize = 500;

pub struct Sqlite;

impl Dialect for Sqlite {
    fn prepare(&self, sql: &dyn Sql) -> Result<(), Fault> {
        // A longer wait would stall the instance's other requests. With none, its retries would eat the processor.
        sql.execute("PRAGMA busy_timeout = 3", vec![])?;
        // SQLite before 3.51.3 can lose a commit that races a checkpoint. See `tidy`.
        sql.execute("PRAGMA wal_autocheckpoint = 0", vec![])?;
        sql.execute("PRAGMA synchronous = FULL", vec![])?;
        // In KiB. A batch that outgrew the cache would write its pages to the log several times over.
        sql.execute("PRAGMA cache_size = -32768", vec![])?;
        sql.execute("PRAGMA journal_size_limit = 67108864", vec![])?;
        if sql.execute("PRAGMA journal_mode = WAL", vec![])? != [[Value::Text("wal".into())]] {
            let cause =
                "the database is not a file on a local disk, so it would lose writes; give Spin a state directory";
            return Err(Fault::Storage(cause.into()));
        }
        Ok(())
    }

    fn keeps_connection(&self) -> bool {
        true
    }

    fn begin(&self, sql: &dyn Sql, mode: Mode) -> Result<Option<Timestamp>, Fault> {
        sql.execute(if mode == Mode::Write { "BEGIN IMMEDIATE" } else { "BEGIN" }, vec![]).map(|_| None)
    }

    fn has_table(&self, sql: &dyn Sql, table: &str) -> Result<bool, Fault> {
        Ok(!sql.execute("SELECT 1 FROM sqlite_schema WHERE name = ?1", vec![Value::Text(table.into())])?.is_empty())
    }

    fn define(&self, sql: &dyn Sql, statement: &str) -> Result<(), Fault> {
        sql.execute(statement, vec![]).map(drop)
    }

    fn lookup_statement(&self, lookups: &[Lookup]) -> String {
        let cell = |(Lookup { table, columns, by, .. }, number): (&Lookup, usize)| {
            format!(
                "(SELECT json_group_array(json_array(found.{})) FROM json_each(?{number}) AS wanted \
                 CROSS JOIN {table} AS found ON found.{by} = wanted.value)",
                columns.join(", found.")
            )
        };
        format!("SELECT {}", lookups.iter().zip(1..).map(cell).collect::<Vec<_>>().join(", "))
    }

    fn write(&self, sql: &dyn Sql, writes: Vec<Write>) -> Result<(), Fault> {
        for mut write in writes {
            let Write { table, columns, .. } = write;
            let (names, on_conflict) = (columns.join(", "), write.on_conflict());
            if write.action != Action::Delete && write.rows().len() >= BULK_ROWS {
                let row = format!("({})", vec!["?"; columns.len()].join(","));
                let statement =
                    format!("INSERT INTO {table} ({names}) VALUES {} {on_conflict}", vec![row; BULK_ROWS].join(","));
                let (mut values, size) = (write.values.into_iter(), BULK_ROWS * columns.len());
                while values.len() >= size {
                    sql.execute(&statement, values.by_ref().take(size).collect())?;
                }
                write.values = values.collect();
            }
            let statement = match write.action {
                _ if write.values.is_empty() => continue,
                Action::Delete => {
                    format!("DELETE FROM {table} WHERE {} IN (SELECT value ->> 0 FROM json_each(?1))", columns[0])
                }
                Action::Insert | Action::Replace => {
                    let cells =
                        (0..columns.len()).map(|index| format!("value ->> {index}")).collect::<Vec<_>>().join(", ");
                    format!("INSERT INTO {table} ({names}) SELECT {cells} FROM json_each(?1) WHERE true {on_conflict}")
                }
            };
            sql.execute(&statement, vec![Value::Text(to_json(&write.rows().collect::<Vec<_>>()))])?;
        }
        Ok(())
    }

    /// Folds the log into the database while a second connection holds the write lock, so that no commit can race it.
    fn tidy(&self, sql: &dyn Sql, connect: &dyn Fn() -> Result<Box<dyn Sql>, Fault>) -> Result<(), Fault> {
        // A new connection waits for the lock by SQLite's default, which a busy node needs in order to get its turn.
        let lock = connect()?;
        self.begin(&*lock, Mode::Write)?;
        sql.execute("PRAGMA wal_checkpoint(PASSIVE)", vec![]).map(drop)
    }
}
