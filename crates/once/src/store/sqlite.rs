//! All that is particular to SQLite.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::{
    Dialect, Lookup, Mode, Value,
    dialect::{Action, Session, Write},
    to_json,
};
use crate::{Fault, Timestamp, ports::Sql};

/// Bound values are quicker than JSON, but need a statement for each number of rows, and Spin keeps only 16 ready. So
/// rows go this many at a time as values, and the rest as JSON.
const BULK_ROWS: usize = 500;

/// A trigger takes a few commits' time to set up, which a connection that is soon closed would not win back.
const COMMITS_BEFORE_TRIGGER: usize = 8;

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
        // SQLite copies each page that a statement changes, in order to undo it alone, and would keep them in a file.
        sql.execute("PRAGMA temp_store = MEMORY", vec![])?;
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

    fn write(&self, sql: &dyn Sql, session: &mut Session, writes: Vec<Write>) -> Result<(), Fault> {
        let mut steps = Vec::new();
        for write in writes {
            let rest = write_in_bulk(sql, write)?;
            if !rest.values.is_empty() {
                steps.push((statement_over_json(&rest), Value::Text(to_json(&rest.rows().collect::<Vec<_>>()))));
            }
        }
        session.commits += 1;
        if session.commits > COMMITS_BEFORE_TRIGGER && !steps.is_empty() {
            return write_by_trigger(sql, session, steps);
        }
        steps.into_iter().try_for_each(|(statement, rows)| sql.execute(&statement, vec![rows]).map(drop))
    }

    /// Folds the log into the database while a second connection holds the write lock, so that no commit can race it.
    fn tidy(&self, sql: &dyn Sql, connect: &dyn Fn() -> Result<Box<dyn Sql>, Fault>) -> Result<(), Fault> {
        // A new connection waits for the lock by SQLite's default, which a busy node needs in order to get its turn.
        let lock = connect()?;
        self.begin(&*lock, Mode::Write)?;
        sql.execute("PRAGMA wal_checkpoint(PASSIVE)", vec![]).map(drop)
    }
}

/// Returns the rows that are left over.
fn write_in_bulk(sql: &dyn Sql, mut write: Write) -> Result<Write, Fault> {
    if write.action == Action::Delete || write.rows().len() < BULK_ROWS {
        return Ok(write);
    }
    let Write { table, columns, .. } = write;
    let rows = vec![format!("({})", vec!["?"; columns.len()].join(",")); BULK_ROWS].join(",");
    // Any failure ends the transaction, so `OR FAIL` spares SQLite from being able to undo the statement alone.
    let statement =
        format!("INSERT OR FAIL INTO {table} ({}) VALUES {rows} {}", columns.join(", "), write.on_conflict());
    let (mut values, size) = (write.values.into_iter(), BULK_ROWS * columns.len());
    while values.len() >= size {
        sql.execute(&statement, values.by_ref().take(size).collect())?;
    }
    write.values = values.collect();
    Ok(write)
}

/// Its parameter is the rows, as a JSON array of arrays.
fn statement_over_json(write: &Write) -> String {
    let Write { table, columns, .. } = write;
    if write.action == Action::Delete {
        return format!("DELETE FROM {table} WHERE {} IN (SELECT value ->> 0 FROM json_each(?1))", columns[0]);
    }
    let cells = (0..columns.len()).map(|index| format!("value ->> {index}")).collect::<Vec<_>>().join(", ");
    let (names, on_conflict) = (columns.join(", "), write.on_conflict());
    format!("INSERT INTO {table} ({names}) SELECT {cells} FROM json_each(?1) WHERE true {on_conflict}")
}

/// Each call to Spin's SQLite changes threads twice with the write lock held. So a temporary trigger runs every statement
/// that the connection has needed so far, in one call. One that is given no rows does nothing, and their order does not
/// matter, since no two touch the same row.
fn write_by_trigger(sql: &dyn Sql, session: &mut Session, steps: Vec<(String, Value)>) -> Result<(), Fault> {
    let known = &mut session.statements;
    let (known_before, mut values) = (known.len(), vec![Value::Null; known.len()]);
    for (statement, rows) in steps {
        match known.iter().position(|known| *known == statement) {
            Some(place) => values[place] = rows,
            None => {
                known.push(statement);
                values.push(rows);
            }
        }
    }
    if known.len() > known_before {
        let view = format!("writes_{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(&*known));
        let columns: Vec<_> = (0..known.len()).map(|place| format!("NULL AS rows{place}")).collect();
        let step = |(place, statement): (usize, &String)| statement.replace("?1", &format!("NEW.rows{place}")) + ";";
        let body: String = known.iter().enumerate().map(step).collect();
        sql.execute(&format!("CREATE TEMP VIEW IF NOT EXISTS {view} AS SELECT {}", columns.join(", ")), vec![])?;
        let trigger = format!("CREATE TEMP TRIGGER IF NOT EXISTS {view} INSTEAD OF INSERT ON {view} BEGIN {body} END");
        sql.execute(&trigger, vec![])?;
        session.insert = format!("INSERT INTO {view} VALUES ({})", vec!["?"; values.len()].join(","));
    }
    sql.execute(&session.insert, values).map(drop)
}
