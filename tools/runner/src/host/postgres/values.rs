//! Integers, text, booleans and null. As in Spin nothing is coerced, so an `int64` does not bind to an `INTEGER`.

use std::error::Error as StdError;

use bytes::BytesMut;
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::host::bindings::spin::postgres::postgres::{Column, DbDataType, DbValue, ParameterValue};

type Failure = Box<dyn StdError + Send + Sync>;

pub fn parameter(value: ParameterValue) -> Result<Box<dyn ToSql + Send + Sync>, String> {
    Ok(match value {
        ParameterValue::DbNull => Box::new(Null),
        ParameterValue::Boolean(boolean) => Box::new(boolean),
        ParameterValue::Int16(integer) => Box::new(integer),
        ParameterValue::Int32(integer) => Box::new(integer),
        ParameterValue::Int64(integer) => Box::new(integer),
        ParameterValue::Str(text) => Box::new(text),
        _ => return Err("the runner binds only int16, int32, int64, str, boolean and db-null".into()),
    })
}

pub fn column(column: &tokio_postgres::Column) -> Column {
    Column { name: column.name().into(), data_type: data_type(column.type_()) }
}

pub fn cells(row: &Row) -> anyhow::Result<Vec<DbValue>> {
    (0..row.len()).map(|index| Ok(row.try_get::<_, Option<DbValue>>(index)?.unwrap_or(DbValue::DbNull))).collect()
}

pub fn size_bytes(value: &DbValue) -> usize {
    size_of::<DbValue>()
        + match value {
            DbValue::Str(text) => text.len(),
            DbValue::Unsupported(bytes) => bytes.len(),
            _ => 0,
        }
}

fn data_type(kind: &Type) -> DbDataType {
    match *kind {
        Type::BOOL => DbDataType::Boolean,
        Type::INT2 => DbDataType::Int16,
        Type::INT4 => DbDataType::Int32,
        Type::INT8 => DbDataType::Int64,
        // Spin does not count `name` as text.
        Type::TEXT | Type::VARCHAR | Type::BPCHAR => DbDataType::Str,
        _ => DbDataType::Other(kind.name().into()),
    }
}

impl FromSql<'_> for DbValue {
    fn from_sql(kind: &Type, raw: &[u8]) -> Result<Self, Failure> {
        Ok(match data_type(kind) {
            DbDataType::Boolean => Self::Boolean(FromSql::from_sql(kind, raw)?),
            DbDataType::Int16 => Self::Int16(FromSql::from_sql(kind, raw)?),
            DbDataType::Int32 => Self::Int32(FromSql::from_sql(kind, raw)?),
            DbDataType::Int64 => Self::Int64(FromSql::from_sql(kind, raw)?),
            DbDataType::Str => Self::Str(FromSql::from_sql(kind, raw)?),
            _ => Self::Unsupported(raw.to_vec()),
        })
    }

    fn accepts(_kind: &Type) -> bool {
        true
    }
}

/// Binds to any type, which `None::<T>` does not.
#[derive(Debug)]
struct Null;

impl ToSql for Null {
    fn to_sql(&self, _kind: &Type, _out: &mut BytesMut) -> Result<IsNull, Failure> {
        Ok(IsNull::Yes)
    }

    fn accepts(_kind: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
