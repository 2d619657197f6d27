//! What a guest can import: WASI with no files or sockets, and the interfaces in `wit/`, within its grants.

mod key_value;
mod outbound;
mod postgres;
mod read_timeout;
mod sqlite;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime::{Engine, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, p2, p3};

use self::bindings::wasi::config::store as config;
use self::outbound::Outbound;
use crate::app::Component;
use crate::app::storage::{Location, Storage};
use crate::trigger::dispatch::Dispatcher;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "storage",
        // Synchronous to the guest, whose whole instance waits, but not to the host's threads.
        imports: { default: async | trappable },
        with: {
            "spin:postgres/postgres.connection": super::postgres::Connection,
            "spin:sqlite/sqlite.connection": super::sqlite::Connection,
            "wasi:keyvalue/store.bucket": super::key_value::Bucket,
        },
    });
}

/// Spin's limit on an instance's open connections, and again on its open buckets.
const MAX_HANDLES: usize = 256;
/// Spin's limit on what one call returns.
const MAX_RESULT_BYTES: usize = 128 << 20;

/// What all instances share.
pub struct Services {
    databases: BTreeMap<String, Location>,
    stores: BTreeMap<String, key_value::Bucket>,
    postgres: postgres::Pools,
    /// Set once the components are loaded, which is before any of them runs.
    pub dispatcher: OnceLock<Arc<Dispatcher>>,
}

impl Services {
    pub fn new(storage: Storage) -> Self {
        let stores = storage.stores.into_iter().map(|(label, url)| (label, key_value::Bucket::new(url))).collect();
        Self { databases: storage.databases, stores, postgres: Default::default(), dispatcher: OnceLock::new() }
    }
}

/// The host's side of one instance. Dropping it closes the instance's SQLite connections, which rolls back their
/// transactions, and gives its PostgreSQL connections back to the pool, which does not.
pub struct Guest {
    component: Arc<Component>,
    services: Arc<Services>,
    table: ResourceTable,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    outbound: Outbound,
    open_connections: usize,
    borrowed_connections: usize,
    open_buckets: usize,
}

impl Guest {
    pub fn store(engine: &Engine, component: &Arc<Component>, services: &Arc<Services>) -> Store<Self> {
        let guest = Self {
            component: component.clone(),
            services: services.clone(),
            table: ResourceTable::new(),
            wasi: WasiCtx::builder().inherit_stdout().inherit_stderr().envs(&component.environment).build(),
            http: WasiHttpCtx::new(),
            outbound: Outbound::new(component.clone(), services.clone()),
            open_connections: 0,
            borrowed_connections: 0,
            open_buckets: 0,
        };
        Store::new(engine, guest)
    }
}

pub fn http_linker(engine: &Engine) -> Result<Linker<Guest>> {
    let mut linker = wasi_p2_linker(engine)?;
    wasmtime_wasi::p3::add_to_linker(&mut linker)?;
    p3::add_to_linker(&mut linker)?;
    bindings::Storage::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    Ok(linker)
}

/// Spin's cron plugin embeds an older Spin, in which WASI 0.3.0 does not link. So it does not link here.
pub fn cron_linker(engine: &Engine) -> Result<Linker<Guest>> {
    let mut linker = wasi_p2_linker(engine)?;
    config::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    Ok(linker)
}

fn wasi_p2_linker(engine: &Engine) -> Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    p2::add_only_http_to_linker_async(&mut linker)?;
    Ok(linker)
}

impl config::Host for Guest {
    async fn get_all(&mut self) -> wasmtime::Result<Result<Vec<(String, String)>, config::Error>> {
        Ok(Ok(self.component.variables.clone()))
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl p2::WasiHttpView for Guest {
    fn http(&mut self) -> p2::WasiHttpCtxView<'_> {
        p2::WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.outbound }
    }
}

impl p3::WasiHttpView for Guest {
    fn http(&mut self) -> p3::WasiHttpCtxView<'_> {
        p3::WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.outbound }
    }
}
