//! The product's statements on a native SQLite.

use once::{Fault, store::Value};
use rusqlite::{
    Connection, ErrorCode,
    types::{ToSqlOutput, ValueRef},
};

pub fn query(connection: &Connection, statement: &str, parameters: &[Value]) -> rusqlite::Result<Vec<Vec<Value>>> {
    let mut prepared = connection.prepare_cached(statement)?;
    let columns = prepared.column_count();
    let parameters = rusqlite::params_from_iter(parameters.iter().map(|value| {
        ToSqlOutput::Borrowed(match value {
            Value::Null => ValueRef::Null,
            Value::Integer(number) => ValueRef::Integer(*number),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
        })
    }));
    let cell = |value: ValueRef| match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Text(text) => Value::Text(str::from_utf8(text).expect("only UTF-8 is stored").into()),
        other => panic!("{statement} gave {other:?}"),
    };
    prepared.query_map(parameters, |row| (0..columns).map(|at| row.get_ref(at).map(cell)).collect())?.collect()
}

pub fn fault(error: rusqlite::Error) -> Fault {
    match error.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation) => Fault::Rejected(error.to_string()),
        _ => Fault::Storage(error.to_string()),
    }
}
