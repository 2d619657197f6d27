//! Spin's synchronous SQLite interface. The asynchronous one reports a failed COMMIT as a success.

use once::{
    Fault,
    ports::Sql,
    store::{self, Dialect, Value},
};

use crate::bindings::spin::sqlite::sqlite::{self, Connection, Error};

/// What Spin says of a result over 128 MiB, from either database.
pub const TOO_LARGE: &str = "query result exceeds limit";

pub struct Sqlite(Connection);

impl Sqlite {
    /// None if the component has not been granted a database of this label.
    pub fn open(label: &str) -> Option<Result<Self, Fault>> {
        match Connection::open(label) {
            Err(Error::AccessDenied | Error::NoSuchDatabase) => None,
            opened => Some(opened.map(Self).map_err(fault)),
        }
    }
}

impl Sql for Sqlite {
    fn dialect(&self) -> &'static dyn Dialect {
        &store::Sqlite
    }

    fn execute(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        let parameters: Vec<_> = parameters.into_iter().map(to_spin).collect();
        let result = self.0.execute(statement, &parameters).map_err(fault)?;
        Ok(result.rows.into_iter().map(|row| row.values.into_iter().map(from_spin).collect()).collect())
    }
}

fn to_spin(value: Value) -> sqlite::Value {
    match value {
        Value::Null => sqlite::Value::Null,
        Value::Integer(number) => sqlite::Value::Integer(number),
        Value::Text(text) => sqlite::Value::Text(text),
    }
}

fn from_spin(value: sqlite::Value) -> Value {
    match value {
        sqlite::Value::Integer(number) => Value::Integer(number),
        sqlite::Value::Text(text) => Value::Text(text),
        // The tables are STRICT, and have no column of the other two types.
        sqlite::Value::Null | sqlite::Value::Real(_) | sqlite::Value::Blob(_) => Value::Null,
    }
}

fn fault(error: Error) -> Fault {
    match error {
        // Spin passes on only SQLite's words, not its code.
        Error::Io(cause) if cause.contains("database is locked") => Fault::Busy,
        Error::Io(cause) if cause.contains("constraint") => Fault::Rejected(cause),
        Error::Io(cause) if cause.contains(TOO_LARGE) => Fault::TooLarge,
        Error::Io(cause) => Fault::Storage(cause),
        other => Fault::Storage(other.to_string()),
    }
}
