//! The product's dialect, but with every write made as on a connection that is new.
//!
//! An old connection writes through temporary triggers. Each new one makes SQLite compile all statements again, and they
//! would pile up in a database that runs share.

use once::{
    Fault, Timestamp,
    ports::Sql,
    store::{Dialect, Lookup, Mode, Session, Sqlite, Write},
};

pub struct PlainWrites;

impl Dialect for PlainWrites {
    fn write(&self, sql: &dyn Sql, _: &mut Session, writes: Vec<Write>) -> Result<(), Fault> {
        Sqlite.write(sql, &mut Session::default(), writes)
    }

    fn prepare(&self, sql: &dyn Sql) -> Result<(), Fault> {
        Sqlite.prepare(sql)
    }

    fn keeps_connection(&self) -> bool {
        Sqlite.keeps_connection()
    }

    fn begin(&self, sql: &dyn Sql, mode: Mode) -> Result<Option<Timestamp>, Fault> {
        Sqlite.begin(sql, mode)
    }

    fn has_table(&self, sql: &dyn Sql, table: &str) -> Result<bool, Fault> {
        Sqlite.has_table(sql, table)
    }

    fn define(&self, sql: &dyn Sql, statement: &str) -> Result<(), Fault> {
        Sqlite.define(sql, statement)
    }

    fn lookup_statement(&self, lookups: &[Lookup]) -> String {
        Sqlite.lookup_statement(lookups)
    }

    fn tidy(&self, sql: &dyn Sql, connect: &dyn Fn() -> Result<Box<dyn Sql>, Fault>) -> Result<(), Fault> {
        Sqlite.tidy(sql, connect)
    }
}
