//! Typed rows over SQL: read through a cache, and written once a group with one statement a table.

mod cell;
mod database;
mod dialect;
mod head;
mod loads;
mod lookups;
mod migrate;
mod postgres;
mod row;
mod sqlite;
mod table;
mod tx;

pub use cell::{Cell, Json, Value, to_json};
pub use database::{Database, Mode};
pub use dialect::{Action, Dialect, Lookup, Session, Write};
pub use migrate::{CORE_SCHEMA, HEAD_SCHEMA, Migration, TRACES};
pub use postgres::Postgres;
pub use row::{Cells, Record, Row};
pub use sqlite::Sqlite;
pub use tx::Tx;
