//! The audit ledger's own database.

use std::{cell::OnceCell, rc::Rc};

use ledger::AccountNumber;
use once::{
    Fault, Node, Problem, Settings, Stop, Timestamp, Tx,
    ports::{Host, Sql, Storage},
    store::{Database, HEAD_SCHEMA, Migration, Mode},
};

use crate::chain::{Hash, Head};

pub const MIGRATIONS: &[Migration] = &[HEAD_SCHEMA, Migration(include_str!("vault.sql"))];
const TRIES: usize = 50;
/// Long beside SQLite's own wait, which stalls the instance's other work.
const PAUSE_MS: i64 = 20;

once::row! {
    /// The records that were copied together, one a line.
    pub struct Block in "blocks" write_once {
        /// The sequence of its last.
        last: i64,
        /// The chain's hash after its last.
        hash: Hash,
        /// How many records there are up to its last.
        events: i64,
        records: String,
    }
}

once::row! {
    pub struct Balance in "balances" {
        account: AccountNumber,
        balance: i64,
        held: i64,
        incoming: i64,
    }
}

pub struct Vault {
    database: Database,
    host: Rc<dyn Host>,
}

struct Second(Rc<dyn Host>);

impl Storage for Second {
    fn now(&self) -> Timestamp {
        self.0.now()
    }

    fn random(&self) -> u64 {
        self.0.random()
    }

    fn connect(&self) -> Result<Box<dyn Sql>, Fault> {
        self.0.connect_audit().unwrap_or_else(|| Err(Fault::Storage("there is no audit database".into())))
    }
}

impl Vault {
    pub fn of(node: &Node) -> Result<Rc<Self>, Problem> {
        let open = || {
            Rc::new(Self { database: Database::new(Second(node.host.clone()), MIGRATIONS), host: node.host.clone() })
        };
        let vault = node
            .state::<OnceCell<Option<Rc<Self>>>>()
            .get_or_init(|| node.host.connect_audit().map(|_| open()))
            .clone();
        vault.ok_or_else(|| {
            Settings::missing("audit_database_url", "a second PostgreSQL database, or start with `onceward up`")
        })
    }

    pub fn try_read<T>(&self, work: impl FnOnce(&mut Tx) -> Result<T, Fault>) -> Result<T, Fault> {
        self.database.transact(Mode::Read, &|_| {}, work)?
    }

    pub async fn transact<T>(&self, mode: Mode, work: impl Fn(&mut Tx) -> Result<T, Fault>) -> Result<T, Stop> {
        for _ in 0..TRIES {
            match self.database.transact(mode, &|_| {}, |tx| tx.attempt(&work)) {
                Err(Fault::Busy) => self.host.sleep(PAUSE_MS).await,
                Err(fault) => return Err(Fault::Storage(format!("the audit database: {fault}")).into()),
                Ok(outcome) => return Ok(outcome?),
            }
        }
        Err(Fault::Storage("the audit database is locked".into()).into())
    }
}

pub fn head(tx: &mut Tx) -> Result<Head, Fault> {
    let Some(mut last) = tx.query("SELECT last, hash, events FROM blocks ORDER BY last DESC LIMIT 1", vec![])?.pop()
    else {
        return Ok(Head::default());
    };
    Ok(Head { sequence: last.take("last")?, hash: last.take("hash")?, events: last.take("events")? })
}

pub fn clear(tx: &mut Tx) -> Result<(), Fault> {
    let tables = ["blocks", "balances", "snapshots", "snapshot_parts"];
    tables.iter().try_for_each(|table| tx.query(&format!("DELETE FROM {table}"), vec![]).map(drop))
}
