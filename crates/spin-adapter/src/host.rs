//! The clock, randomness, settings and log of a Spin instance.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    time::{SystemTime, UNIX_EPOCH},
};

use futures::future::LocalBoxFuture;
use once::{
    Fault, Timestamp,
    ports::{Host, Request, Response, Sql, Tokens, Unknown},
};

use crate::{bindings::wasi::config, http_io, log::Log, postgres::Postgres, sqlite::Sqlite, tokens::KeyValue};

#[derive(Default)]
pub struct Spin {
    tokens: Rc<KeyValue>,
    settings: OnceCell<BTreeMap<String, String>>,
    refused_since: Cell<Option<Timestamp>>,
    /// Fetched in bulk, since each call to the host has a price.
    entropy: RefCell<Vec<u64>>,
    log: Log,
}

impl Spin {
    fn read_settings(&self) -> Result<&BTreeMap<String, String>, Fault> {
        if let Some(settings) = self.settings.get() {
            return Ok(settings);
        }
        let all =
            config::store::get_all().map_err(|cause| Fault::Storage(format!("settings are unreadable: {cause}")))?;
        Ok(self.settings.get_or_init(|| all.into_iter().collect()))
    }

    /// PostgreSQL if the setting names one, or else the SQLite database with this label.
    fn open(&self, setting: &str, label: &str) -> Option<Result<Box<dyn Sql>, Fault>> {
        let url = match self.read_settings() {
            Ok(settings) => settings.get(setting).map_or("", |url| url.trim()),
            Err(fault) => return Some(Err(fault)),
        };
        if url.is_empty() {
            return Some(Sqlite::open(label)?.map(|sqlite| Box::new(sqlite) as _));
        }
        let now = self.now();
        let since = self.refused_since.take().unwrap_or(now);
        let opened = Postgres::open(url, self.tokens.clone(), now, now.ms_since(since));
        Some(opened.inspect_err(|_| self.refused_since.set(Some(since))).map(|postgres| Box::new(postgres) as _))
    }
}

impl Host for Spin {
    fn now(&self) -> Timestamp {
        Timestamp::from_ms(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64)
    }

    fn sleep(&self, ms: i64) -> LocalBoxFuture<'static, ()> {
        if ms <= 0 {
            return Box::pin(wit_bindgen::yield_async());
        }
        Box::pin(wasip3::clocks::monotonic_clock::wait_for(ms as u64 * 1_000_000))
    }

    fn random(&self) -> u64 {
        let mut entropy = self.entropy.borrow_mut();
        loop {
            match entropy.pop() {
                Some(number) => return number,
                None => {
                    let bytes = wasip3::random::random::get_random_bytes(512);
                    entropy.extend(bytes.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes)));
                }
            }
        }
    }

    fn spawn(&self, work: LocalBoxFuture<'static, ()>) {
        crate::tasks::spawn(work);
    }

    fn log(&self, line: &str) {
        self.log.add(line);
    }

    fn settings(&self) -> Result<BTreeMap<String, String>, Fault> {
        self.read_settings().cloned()
    }

    fn connect(&self) -> Result<Box<dyn Sql>, Fault> {
        self.open("database_url", "default").unwrap_or_else(|| Err(Fault::Storage("no database is granted".into())))
    }

    fn connect_audit(&self) -> Option<Result<Box<dyn Sql>, Fault>> {
        self.open("audit_database_url", "audit")
    }

    fn tokens(&self) -> &dyn Tokens {
        &*self.tokens
    }

    fn send(&self, request: Request) -> LocalBoxFuture<'static, Result<Response, Unknown>> {
        Box::pin(http_io::send(request))
    }
}
