//! An instance's connection, and the life of one transaction on it.

use std::cell::{Cell, RefCell};

use super::{Migration, Session, Tx, loads, migrate};
use crate::{
    Fault,
    ports::{Sql, Storage},
};

/// About 60 MB of log between checkpoints.
const CHECKPOINT_PAGES: i64 = 15_000;
/// In a large commit, rows share pages.
const ROWS_WITH_OWN_PAGES: i64 = 200;
const ROWS_A_SHARED_PAGE: i64 = 8;
const PAGE_BYTES: i64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// A snapshot. Changes are dropped.
    Read,
    Write,
}

pub struct Database {
    storage: Box<dyn Storage>,
    migrations: &'static [Migration],
    connection: RefCell<Option<(Box<dyn Sql>, Session)>>,
    migrated: Cell<bool>,
    /// How far the server's clock was ahead of ours at the last transaction.
    pub(crate) skew_ms: Cell<i64>,
}

impl Database {
    pub fn new(storage: impl Storage + 'static, migrations: &'static [Migration]) -> Self {
        Self {
            storage: Box::new(storage),
            migrations,
            connection: RefCell::new(None),
            migrated: Cell::new(false),
            skew_ms: Cell::new(0),
        }
    }

    /// In write mode, success means that `work`'s changes are on disk.
    pub fn transact<T>(
        &self,
        mode: Mode,
        prefetch: &dyn Fn(&mut Tx),
        work: impl FnOnce(&mut Tx) -> T,
    ) -> Result<T, Fault> {
        let (sql, mut session) = match self.connection.take() {
            Some(kept) => kept,
            None => (self.connect()?, Session::default()),
        };
        let dialect = sql.dialect();
        let server_time = match dialect.begin(&*sql, mode) {
            Ok(server_time) => server_time,
            Err(fault) => {
                self.connection.replace((fault == Fault::Busy && dialect.keeps_connection()).then_some((sql, session)));
                return Err(fault);
            }
        };
        let own_time = self.storage.now();
        let now = server_time.unwrap_or(own_time);
        self.skew_ms.set(now.ms_since(own_time));
        // From here a failure drops the connection, which rolls back whatever it has begun.
        let mut tx = Tx::begin(&*sql, &*self.storage, now, prefetch)?;
        migrate::refuse_newer(tx.head.version as usize, self.migrations.len())?;
        let output = work(&mut tx);
        tx.check()?;
        let tidy_due = mode == Mode::Write && tx.has_changes() && write(&mut tx, &mut session)?;
        sql.execute("COMMIT", vec![])?;
        drop(tx);
        // The commit stands whatever happens to the tidying, and a later one makes up for it.
        if (!tidy_due || dialect.tidy(&*sql, &|| self.storage.connect()).is_ok()) && dialect.keeps_connection() {
            self.connection.replace(Some((sql, session)));
        }
        Ok(output)
    }

    fn connect(&self) -> Result<Box<dyn Sql>, Fault> {
        let sql = self.storage.connect()?;
        sql.dialect().prepare(&*sql)?;
        if !self.migrated.get() && migrate::version(&*sql)? < self.migrations.len() {
            sql.dialect().begin(&*sql, Mode::Write)?;
            migrate::apply(&*sql, self.migrations, self.storage.now(), self.storage.random())?;
            sql.execute("COMMIT", vec![])?;
        }
        self.migrated.set(true);
        Ok(sql)
    }
}

/// Returns whether it falls to this commit to tidy up.
fn write(tx: &mut Tx, session: &mut Session) -> Result<bool, Fault> {
    let mut writes = tx.writes();
    tx.head.commits += 1;
    let rows = 1 + writes.iter().map(|write| write.rows().len() as i64).sum::<i64>();
    let text_pages = writes.iter().map(|write| loads::text_bytes(&write.values) as i64).sum::<i64>() / PAGE_BYTES;
    tx.head.log_pages += rows.min(ROWS_WITH_OWN_PAGES) + text_pages.max(rows / ROWS_A_SHARED_PAGE);
    let tidy_due = tx.head.log_pages >= CHECKPOINT_PAGES;
    if tidy_due {
        tx.head.log_pages = 0;
    }
    writes.push(tx.head.to_write());
    loads::divide(writes).into_iter().try_for_each(|load| tx.sql.dialect().write(&tx.sql, session, load))?;
    Ok(tidy_due)
}
