//! Typed rows over SQL: read through a cache, and written once a group with one statement a table.

mod cell;
mod database;
mod head;
mod migrate;
mod row;
mod sqlite;
mod table;
mod tx;

pub use cell::{Cell, Json, Value, to_json};
pub(crate) use database::{Database, Mode};
pub use migrate::{CORE_SCHEMA, Migration};
pub use row::{Cells, Record, Row};
pub use tx::Tx;
