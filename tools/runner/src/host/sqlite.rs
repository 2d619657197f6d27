//! `spin:sqlite`, on the same SQLite build as Spin and with no setting changed.
//!
//! Each `open` is a connection of its own. `execute` runs the first statement only, on a blocking thread, and reports
//! every failure as text. No other file can be attached, which also rules out `VACUUM INTO`.

use std::error::Error as StdError;
use std::sync::{Arc, Mutex};

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::{ToSqlOutput, ValueRef};
use wasmtime::component::Resource;

use super::bindings::spin::sqlite::sqlite::{self, Error, QueryResult, RowResult, Value};
use super::{Guest, MAX_HANDLES, MAX_RESULT_BYTES};
use crate::app::storage::Location;

type Failure = Box<dyn StdError>;

#[derive(Clone)]
pub struct Connection(Arc<Mutex<LazyConnection>>);

/// Spin touches the file at the first statement, so a file that cannot be opened fails there and not at `open`.
struct LazyConnection {
    location: Location,
    opened: Option<rusqlite::Connection>,
}

impl sqlite::Host for Guest {}

impl sqlite::HostConnection for Guest {
    async fn open(&mut self, label: String) -> wasmtime::Result<Result<Resource<Connection>, Error>> {
        if !self.component.databases.contains(&label) {
            return Ok(Err(Error::AccessDenied));
        }
        let Some(location) = self.services.databases.get(&label).cloned() else {
            return Ok(Err(Error::NoSuchDatabase));
        };
        if self.open_connections == MAX_HANDLES {
            return Ok(Err(Error::Io(format!("the instance already has {MAX_HANDLES} connections"))));
        }
        self.open_connections += 1;
        Ok(Ok(self.table.push(Connection(Arc::new(Mutex::new(LazyConnection { location, opened: None }))))?))
    }

    async fn execute(
        &mut self,
        connection: Resource<Connection>,
        statement: String,
        parameters: Vec<Value>,
    ) -> wasmtime::Result<Result<QueryResult, Error>> {
        let Connection(connection) = self.table.get(&connection)?.clone();
        let work = move || {
            let mut connection = connection.lock().map_err(|_| Error::InvalidConnection)?;
            connection.execute(&statement, &parameters).map_err(|failure| Error::Io(failure.to_string()))
        };
        Ok(tokio::task::spawn_blocking(work).await?)
    }

    async fn drop(&mut self, connection: Resource<Connection>) -> wasmtime::Result<()> {
        self.table.delete(connection)?;
        self.open_connections -= 1;
        Ok(())
    }
}

impl LazyConnection {
    fn execute(&mut self, statement: &str, parameters: &[Value]) -> Result<QueryResult, Failure> {
        let connection = match &mut self.opened {
            Some(connection) => connection,
            unopened => unopened.insert(connect(&self.location)?),
        };
        let mut statement = connection.prepare_cached(statement)?;
        let columns: Vec<String> = statement.column_names().into_iter().map(String::from).collect();

        let mut rows = Vec::new();
        let mut result_bytes = 0;
        let mut cursor = statement.query(rusqlite::params_from_iter(parameters))?;
        while let Some(row) = cursor.next()? {
            // Asked of the row, because a cached statement is prepared again when the schema has changed.
            let width = row.as_ref().column_count();
            let values: Vec<Value> = (0..width).map(|index| value(row.get_ref(index)?)).collect::<Result<_, _>>()?;
            result_bytes += values.iter().map(size_bytes).sum::<usize>();
            if result_bytes > MAX_RESULT_BYTES {
                return Err(format!("query result exceeds limit of {MAX_RESULT_BYTES} bytes").into());
            }
            rows.push(RowResult { values });
        }
        Ok(QueryResult { columns, rows })
    }
}

fn connect(location: &Location) -> Result<rusqlite::Connection, Failure> {
    let connection = match location {
        Location::Memory => rusqlite::Connection::open_in_memory()?,
        Location::File(path) => {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            rusqlite::Connection::open(path)?
        }
    };
    connection.authorizer(Some(authorize));
    Ok(connection)
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    match context.action {
        // A plain VACUUM attaches a nameless temporary database.
        AuthAction::Attach { filename: "" | ":memory:" } => Authorization::Allow,
        AuthAction::Attach { .. } => Authorization::Deny,
        // The file's name is an expression, so it is not known yet.
        AuthAction::Unknown { code: rusqlite::ffi::SQLITE_ATTACH, .. } => Authorization::Deny,
        _ => Authorization::Allow,
    }
}

fn value(cell: ValueRef<'_>) -> Result<Value, Failure> {
    Ok(match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Real(real) => Value::Real(real),
        ValueRef::Text(text) => Value::Text(str::from_utf8(text)?.to_owned()),
        ValueRef::Blob(blob) => Value::Blob(blob.to_vec()),
    })
}

fn size_bytes(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Text(text) => text.len(),
            Value::Blob(blob) => blob.len(),
            Value::Null | Value::Integer(_) | Value::Real(_) => 0,
        }
}

impl rusqlite::ToSql for Value {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match self {
            Value::Null => ValueRef::Null,
            Value::Integer(integer) => ValueRef::Integer(*integer),
            Value::Real(real) => ValueRef::Real(*real),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
            Value::Blob(blob) => ValueRef::Blob(blob),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_memory() -> LazyConnection {
        LazyConnection { location: Location::Memory, opened: None }
    }

    fn scalar(connection: &mut LazyConnection, statement: &str) -> String {
        format!("{:?}", connection.execute(statement, &[]).unwrap().rows[0].values[0])
    }

    #[test]
    fn the_version_and_defaults_are_spins() {
        let mut connection = in_memory();
        assert_eq!(scalar(&mut connection, "SELECT sqlite_version()"), r#"Value::Text("3.49.1")"#);
        assert_eq!(scalar(&mut connection, "PRAGMA busy_timeout"), "Value::Integer(5000)");
        assert_eq!(scalar(&mut connection, "PRAGMA synchronous"), "Value::Integer(2)");
    }

    #[test]
    fn only_the_first_statement_runs() {
        let mut connection = in_memory();
        connection.execute("CREATE TABLE a (x); CREATE TABLE b (x)", &[]).unwrap();
        assert_eq!(scalar(&mut connection, "SELECT group_concat(name) FROM sqlite_schema"), r#"Value::Text("a")"#);
    }

    #[test]
    fn no_other_file_can_be_attached() {
        let mut connection = in_memory();
        connection.execute("VACUUM", &[]).unwrap();
        for statement in ["ATTACH 'other.db' AS other", "ATTACH 'other' || '.db' AS other", "VACUUM INTO 'other.db'"] {
            let failure = connection.execute(statement, &[]).expect_err(statement).to_string();
            assert!(failure.contains("authoriz"), "{statement}: {failure}");
        }
    }
}
