//! An instance's connection, and the life of one transaction on it.

use std::{cell::RefCell, rc::Rc};

use super::{Migration, Tx, head::Head, migrate, sqlite};
use crate::{
    Fault,
    ports::{Host, Sql},
};

/// About 32 MB of log between checkpoints.
const CHECKPOINT_PAGES: i64 = 8_000;
/// What a commit adds to the log beyond a page a row.
const PAGES_A_COMMIT: i64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// A snapshot. Changes are dropped.
    Read,
    Write,
}

pub struct Database {
    host: Rc<dyn Host>,
    migrations: &'static [Migration],
    connection: RefCell<Option<Box<dyn Sql>>>,
}

impl Database {
    pub fn new(host: Rc<dyn Host>, migrations: &'static [Migration]) -> Self {
        Self { host, migrations, connection: RefCell::new(None) }
    }

    /// In write mode, success means that `work`'s changes are on disk.
    pub fn transact<T>(&self, mode: Mode, work: impl FnOnce(&mut Tx) -> T) -> Result<T, Fault> {
        let sql = match self.connection.take() {
            Some(sql) => sql,
            None => self.connect()?,
        };
        let begin = if mode == Mode::Write { sqlite::BEGIN_WRITE } else { sqlite::BEGIN_READ };
        if let Err(fault) = sql.execute(begin, vec![]) {
            self.connection.replace((fault == Fault::Busy).then_some(sql));
            return Err(fault);
        }
        // From here a failure drops the connection, which rolls back whatever it has begun.
        let head = Head::load(&*sql)?;
        migrate::refuse_newer(head.version as usize, self.migrations.len())?;
        let mut tx = Tx::new(&*sql, &*self.host, head);
        let output = work(&mut tx);
        tx.check()?;
        let checkpoint_due = mode == Mode::Write && tx.has_changes() && write(&mut tx)?;
        sql.execute("COMMIT", vec![])?;
        drop(tx);
        // The commit stands whatever happens to the checkpoint, and a later one makes up for it.
        if !checkpoint_due || self.checkpoint(&*sql).is_ok() {
            self.connection.replace(Some(sql));
        }
        Ok(output)
    }

    fn connect(&self) -> Result<Box<dyn Sql>, Fault> {
        let sql = self.host.connect()?;
        sqlite::prepare(&*sql)?;
        if migrate::version(&*sql)? < self.migrations.len() {
            sql.execute(sqlite::BEGIN_WRITE, vec![])?;
            migrate::apply(&*sql, self.migrations, self.host.now(), self.host.random())?;
            sql.execute("COMMIT", vec![])?;
        }
        Ok(sql)
    }

    fn checkpoint(&self, sql: &dyn Sql) -> Result<(), Fault> {
        // A new connection waits for the lock by SQLite's default, which a busy node needs in order to get its turn.
        let lock = self.host.connect()?;
        lock.execute(sqlite::BEGIN_WRITE, vec![])?;
        sqlite::checkpoint(sql)
    }
}

/// Returns whether it falls to this commit to checkpoint.
fn write(tx: &mut Tx) -> Result<bool, Fault> {
    let rows = tx.flush().map_err(|fault| match fault {
        Fault::Storage(cause) => Fault::Rejected(cause),
        other => other,
    })?;
    tx.head.log_pages += PAGES_A_COMMIT + rows as i64;
    let checkpoint_due = tx.head.log_pages >= CHECKPOINT_PAGES;
    if checkpoint_due {
        tx.head.log_pages = 0;
    }
    tx.head.save(&tx.sql)?;
    Ok(checkpoint_due)
}
