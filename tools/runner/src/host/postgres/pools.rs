//! One pool for each component and address, as in Spin.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::convert::Infallible;
use std::future::{Ready, ready};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use deadpool_postgres::{Manager, ManagerConfig, Object, Pool, RecyclingMethod};
use tokio_postgres::tls::{MakeTlsConnect, NoTlsStream, TlsConnect};
use tokio_postgres::{Config, Socket};

const POOL_SIZE: usize = 64;

#[derive(Default)]
pub struct Pools(Mutex<BTreeMap<(String, String), Pool>>);

impl Pools {
    /// Waits for a free connection, however long that takes.
    pub async fn lend(&self, component: &str, address: String, config: Config) -> Result<Object> {
        let pool = match self.0.lock().unwrap_or_else(PoisonError::into_inner).entry((component.into(), address)) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => entry.insert(pool(config)?).clone(),
        };
        Ok(pool.get().await?)
    }
}

fn pool(config: Config) -> Result<Pool> {
    // Resets settings, session locks and temporary tables, but does not end a transaction.
    let recycling = ManagerConfig { recycling_method: RecyclingMethod::Clean };
    Ok(Pool::builder(Manager::from_config(config, RefuseTls, recycling)).max_size(POOL_SIZE).build()?)
}

/// Fails wherever Spin would start a handshake. Under the default `sslmode=prefer`, going on in plain text would reach
/// servers whose certificate Spin rejects.
#[derive(Clone)]
struct RefuseTls;

impl MakeTlsConnect<Socket> for RefuseTls {
    type Stream = NoTlsStream;
    type TlsConnect = Self;
    type Error = Infallible;

    fn make_tls_connect(&mut self, _domain: &str) -> Result<Self, Infallible> {
        Ok(Self)
    }
}

impl TlsConnect<Socket> for RefuseTls {
    type Stream = NoTlsStream;
    type Error = &'static str;
    type Future = Ready<Result<NoTlsStream, Self::Error>>;

    fn connect(self, _stream: Socket) -> Self::Future {
        ready(Err("the runner does not implement TLS to PostgreSQL: use `sslmode=disable`, or run on Spin"))
    }
}
