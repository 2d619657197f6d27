//! Brings a database to this build's schema. Instances may race: the write lock lets one do it, whole or not at all.

use super::{Cells, head::Head};
use crate::{Fault, Timestamp, ports::Sql};

/// Statements, each of which ends a line with a semicolon. Once released, a migration never changes.
pub struct Migration(pub &'static str);

/// The least that a database needs for transactions.
pub const HEAD_SCHEMA: Migration = Migration(include_str!("head.sql"));
pub const CORE_SCHEMA: Migration = Migration(concat!(include_str!("head.sql"), include_str!("schema.sql")));
pub const TRACES: Migration = Migration(include_str!("traces.sql"));

pub fn version(sql: &dyn Sql) -> Result<usize, Fault> {
    if !sql.dialect().has_table(sql, "head")? {
        return Ok(0);
    }
    let row = sql.execute("SELECT version FROM head", vec![])?.pop().unwrap_or_default();
    Ok(Cells::new(row).take::<i64>("head.version")? as usize)
}

pub fn refuse_newer(stored: usize, known: usize) -> Result<(), Fault> {
    if stored > known {
        let cause = format!("the database has format {stored} and this build knows {known}; run the newer Onceward");
        return Err(Fault::Storage(cause));
    }
    Ok(())
}

/// The caller holds the write lock.
pub fn apply(sql: &dyn Sql, migrations: &[Migration], now: Timestamp, random: u64) -> Result<(), Fault> {
    let stored = version(sql)?;
    refuse_newer(stored, migrations.len())?;
    for Migration(script) in &migrations[stored..] {
        for statement in script.split_terminator(";\n") {
            sql.dialect().define(sql, statement)?;
        }
    }
    if stored == 0 {
        sql.dialect().write(sql, &mut super::Session::default(), vec![Head::new(random as i64, now).to_write()])?;
    }
    sql.execute("UPDATE head SET version = ?1", crate::params![migrations.len() as i64]).map(drop)
}
