//! All that is particular to SQLite: its settings, its set-based statements and its checkpoints.

use super::{Value, to_json};
use crate::{Fault, ports::Sql};

pub const BEGIN_READ: &str = "BEGIN";
pub const BEGIN_WRITE: &str = "BEGIN IMMEDIATE";

pub fn prepare(sql: &dyn Sql) -> Result<(), Fault> {
    // SQLite's own wait stalls every request of the instance, so the waiting is done outside it.
    sql.execute("PRAGMA busy_timeout = 0", vec![])?;
    // SQLite before 3.51.3 can lose a commit that races a checkpoint. See `checkpoint`.
    sql.execute("PRAGMA wal_autocheckpoint = 0", vec![])?;
    sql.execute("PRAGMA synchronous = FULL", vec![])?;
    sql.execute("PRAGMA journal_size_limit = 67108864", vec![])?;
    if sql.execute("PRAGMA journal_mode = WAL", vec![])? != [[Value::Text("wal".into())]] {
        return Err(Fault::Storage(
            "the database is not a file on a local disk, so it would lose writes; give Spin a state directory".into(),
        ));
    }
    Ok(())
}

pub fn has_table(sql: &dyn Sql, table: &str) -> Result<bool, Fault> {
    let found = sql.execute("SELECT 1 FROM sqlite_schema WHERE name = ?1", vec![Value::Text(table.into())])?;
    Ok(!found.is_empty())
}

/// Folds the log into the database. The caller holds the write lock on another connection, so no commit can race it.
pub fn checkpoint(sql: &dyn Sql) -> Result<(), Fault> {
    sql.execute("PRAGMA wal_checkpoint(PASSIVE)", vec![]).map(drop)
}

pub fn select(sql: &dyn Sql, table: &str, columns: &[&str], keys: &[Value]) -> Result<Vec<Vec<Value>>, Fault> {
    let (key, columns) = (columns[0], columns.join(", "));
    let statement = format!("SELECT {columns} FROM {table} WHERE {key} IN (SELECT value FROM json_each(?1))");
    sql.execute(&statement, vec![Value::Text(to_json(keys))])
}

pub fn delete(sql: &dyn Sql, table: &str, key: &str, keys: &[Value]) -> Result<(), Fault> {
    let statement = format!("DELETE FROM {table} WHERE {key} IN (SELECT value FROM json_each(?1))");
    sql.execute(&statement, vec![Value::Text(to_json(keys))]).map(drop)
}

/// Writes rows whose values stand one after another. With `replace`, each takes the place of the row with its key.
pub fn insert(sql: &dyn Sql, table: &str, columns: &[&str], values: Vec<Value>, replace: bool) -> Result<(), Fault> {
    let cells: Vec<_> = (0..columns.len()).map(|index| format!("value ->> {index}")).collect();
    let mut statement =
        format!("INSERT INTO {table} ({}) SELECT {} FROM json_each(?1)", columns.join(", "), cells.join(", "));
    if replace {
        let updates: Vec<_> = columns[1..].iter().map(|column| format!("{column} = excluded.{column}")).collect();
        statement += &format!(" WHERE true ON CONFLICT ({}) DO UPDATE SET {}", columns[0], updates.join(", "));
    }
    let rows: Vec<_> = values.chunks(columns.len()).collect();
    sql.execute(&statement, vec![Value::Text(to_json(&rows))]).map(drop)
}
