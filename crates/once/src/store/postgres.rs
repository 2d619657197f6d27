//! All that is particular to PostgreSQL.

use super::{
    Cell, Dialect, Lookup, Mode, Value,
    dialect::{Action, Session, Write},
    to_json,
};
use crate::{Fault, Timestamp, ports::Sql};

/// Names the lock that writers take in turn. It is "onceward" in ASCII.
const WRITE_LOCK: i64 = 0x6f6e_6365_7761_7264;

/// They end with the transaction, so they also hold behind a pooler. A transaction that a dead or frozen node left open
/// is cut off soon, since it may hold the write lock. Commits are synced even where the server's default is not to.
const SETTINGS: &str = "set_config('idle_in_transaction_session_timeout', '5s', true), \
    set_config('tcp_user_timeout', '5s', true), \
    set_config('lock_timeout', '1s', true), set_config('statement_timeout', '60s', true), set_config('jit', 'off', true), \
    set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)";

pub struct Postgres;

impl Postgres {
    /// For the adapter: a statement as PostgreSQL spells it. Our statements have question marks nowhere else.
    pub fn spell(statement: &str) -> String {
        statement.replace('?', "$")
    }
}

impl Dialect for Postgres {
    fn prepare(&self, _: &dyn Sql) -> Result<(), Fault> {
        Ok(())
    }

    /// The pool is small and has no time-out, so an instance that is waiting or idle must not hold one.
    fn keeps_connection(&self) -> bool {
        false
    }

    fn begin(&self, sql: &dyn Sql, mode: Mode) -> Result<Option<Timestamp>, Fault> {
        let (begin, lock) = match mode {
            Mode::Read => ("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY NOT DEFERRABLE", String::new()),
            // Each later statement must see what the writer before us committed.
            Mode::Write => (
                "BEGIN ISOLATION LEVEL READ COMMITTED NOT DEFERRABLE",
                format!(", pg_advisory_xact_lock({WRITE_LOCK})::text"),
            ),
        };
        // The pool takes a connection back as it is, and if its last borrower trapped, our COMMIT would commit their
        // half. `NOT DEFERRABLE` is the default, but saying so is an error inside a transaction that has run a query.
        if sql.execute(begin, vec![]).is_err() {
            sql.execute("ROLLBACK", vec![])?;
            sql.execute(begin, vec![])?;
        }
        // The clock comes last, so that it is read once the lock is ours.
        let clock = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint";
        let now =
            sql.execute(&format!("SELECT {SETTINGS}{lock}, {clock}"), vec![])?.concat().pop().unwrap_or(Value::Null);
        Cell::from_value(now).map(Some).map_err(Fault::Storage)
    }

    fn has_table(&self, sql: &dyn Sql, table: &str) -> Result<bool, Fault> {
        // A query, since the catalogue's cache may not yet know of a table that was made while we waited for the lock.
        let query =
            "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?1::text";
        Ok(!sql.execute(query, vec![Value::Text(table.into())])?.is_empty())
    }

    /// Text sorts by its bytes, as in SQLite, so that cursors and prefixes mean the same in any locale.
    fn define(&self, sql: &dyn Sql, statement: &str) -> Result<(), Fault> {
        let changes =
            [(" INTEGER", " BIGINT"), (" TEXT", r#" TEXT COLLATE "C""#), (", WITHOUT ROWID", ""), (" STRICT", "")];
        let statement = changes.iter().fold(statement.to_owned(), |statement, (from, to)| statement.replace(from, to));
        // An index over a large table that timed out would be begun again by every request.
        sql.execute("SET LOCAL statement_timeout = 0", vec![])?;
        sql.execute(&statement, vec![]).map(drop)
    }

    fn lookup_statement(&self, lookups: &[Lookup]) -> String {
        let cell = |(Lookup { table, columns, by, values }, number): (&Lookup, usize)| {
            let kind = if matches!(values[0], Value::Integer(_)) { "bigint" } else { "text" };
            format!(
                "(SELECT coalesce(json_agg(json_build_array({})), '[]')::text FROM {table} \
                 WHERE {by} = ANY (ARRAY(SELECT json_array_elements_text(?{number}::text::json)::{kind})))",
                columns.join(", ")
            )
        };
        format!("SELECT {}", lookups.iter().zip(1..).map(cell).collect::<Vec<_>>().join(", "))
    }

    /// One statement for all the tables, since each is two trips to the server with the lock held.
    fn write(&self, sql: &dyn Sql, _: &mut Session, writes: Vec<Write>) -> Result<(), Fault> {
        let part = |(write, number): (&Write, usize)| {
            let Write { table, columns, .. } = write;
            let rows = format!("jsonb_array_elements(?{number}::text::jsonb)");
            let cell = |index: usize| match write.rows().map(|row| &row[index]).find(|value| **value != Value::Null) {
                None => "NULL".to_owned(),
                Some(Value::Integer(_)) => format!("(value ->> {index})::bigint"),
                Some(_) => format!("value ->> {index}"),
            };
            let statement = if write.action == Action::Delete {
                format!("DELETE FROM {table} WHERE {} = ANY (ARRAY(SELECT {} FROM {rows}))", columns[0], cell(0))
            } else {
                let cells: Vec<_> = (0..columns.len()).map(cell).collect();
                let (columns, cells, on_conflict) = (columns.join(", "), cells.join(", "), write.on_conflict());
                format!("INSERT INTO {table} ({columns}) SELECT {cells} FROM {rows} {on_conflict}")
            };
            format!("write{number} AS ({statement})")
        };
        let statement = format!("WITH {} SELECT", writes.iter().zip(1..).map(part).collect::<Vec<_>>().join(", "));
        let rows = writes.iter().map(|write| Value::Text(to_json(&write.rows().collect::<Vec<_>>())));
        sql.execute(&statement, rows.collect()).map(drop)
    }

    fn tidy(&self, _: &dyn Sql, _: &dyn Fn() -> Result<Box<dyn Sql>, Fault>) -> Result<(), Fault> {
        Ok(())
    }
}
