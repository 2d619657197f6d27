//! Structs that are rows of a table. [`crate::row!`] and [`crate::record!`] declare them.

use super::{Cell, Value};
use crate::Fault;

pub trait Record: Clone + 'static {
    const TABLE: &'static str;
    const COLUMNS: &'static [&'static str];

    fn write(&self, values: &mut Vec<Value>);
    fn read(cells: Cells) -> Result<Self, Fault>;
}

/// A record whose first column is its primary key.
pub trait Row: Record {
    type Key: Cell + Ord + Clone;
    /// Whether a row is never replaced, so that the database itself refuses a second one under its key.
    const WRITE_ONCE: bool;

    /// A second column that rows are found by, if there is one.
    const INDEXED: &'static str = "";

    fn key(&self) -> &Self::Key;

    fn indexed(&self) -> Value {
        Value::Null
    }
}

/// One row of a result, taken from left to right.
pub struct Cells(std::vec::IntoIter<Value>);

impl Cells {
    pub(super) fn new(values: Vec<Value>) -> Self {
        Self(values.into_iter())
    }

    pub fn take<T: Cell>(&mut self, column: &str) -> Result<T, Fault> {
        T::from_value(self.0.next().unwrap_or(Value::Null))
            .map_err(|cause| Fault::Unreadable(format!("{column} cannot be read: {cause}")))
    }
}

/// Declares a row that is only ever appended. Its fields are its columns.
#[macro_export]
macro_rules! record {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident in $table:literal {
        $($(#[$field_meta:meta])* $field:ident: $type:ty,)+
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        $visibility struct $name { $($(#[$field_meta])* pub $field: $type,)+ }

        impl $crate::store::Record for $name {
            const TABLE: &'static str = $table;
            const COLUMNS: &'static [&'static str] = &[$(stringify!($field)),+];

            fn write(&self, values: &mut Vec<$crate::store::Value>) {
                $(values.push($crate::store::Cell::to_value(&self.$field));)+
            }

            fn read(mut cells: $crate::store::Cells) -> Result<Self, $crate::Fault> {
                Ok(Self { $($field: cells.take(concat!($table, ".", stringify!($field)))?,)+ })
            }
        }
    };
}

/// Declares a row that is found by its first field. After the table's name, `write_once` forbids replacing it, and
/// `[column]` lets [`crate::Tx::find`] find it by that column too.
#[macro_export]
macro_rules! row {
    (@write_once) => { false };
    (@write_once write_once) => { true };
    ($(#[$meta:meta])* $visibility:vis struct $name:ident in $table:literal $($once:ident)? $([$indexed:ident])? {
        $(#[$key_meta:meta])* $key:ident: $key_type:ty,
        $($(#[$field_meta:meta])* $field:ident: $type:ty,)+
    }) => {
        $crate::record! {
            $(#[$meta])* $visibility struct $name in $table {
                $(#[$key_meta])* $key: $key_type,
                $($(#[$field_meta])* $field: $type,)+
            }
        }

        impl $crate::store::Row for $name {
            type Key = $key_type;
            const WRITE_ONCE: bool = $crate::row!(@write_once $($once)?);

            fn key(&self) -> &$key_type {
                &self.$key
            }

            $(
                const INDEXED: &'static str = stringify!($indexed);

                fn indexed(&self) -> $crate::store::Value {
                    $crate::store::Cell::to_value(&self.$indexed)
                }
            )?
        }
    };
}
