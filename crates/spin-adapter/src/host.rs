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
    database_url: OnceCell<String>,
    refused_since: Cell<Option<Timestamp>>,
    /// Fetched in bulk, since each call to the host has a price.
    entropy: RefCell<Vec<u64>>,
    log: Log,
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
        let all = config::store::get_all().map_err(|cause| Fault::Storage(format!("settings are unreadable: {cause}")));
        Ok(all?.into_iter().collect())
    }

    fn connect(&self) -> Result<Box<dyn Sql>, Fault> {
        if self.database_url.get().is_none() {
            let url = self.settings()?.remove("database_url").unwrap_or_default();
            self.database_url.get_or_init(|| url.trim().into());
        }
        match self.database_url.get().filter(|url| !url.is_empty()) {
            Some(url) => {
                let now = self.now();
                let since = self.refused_since.take().unwrap_or(now);
                let opened = Postgres::open(url, self.tokens.clone(), now, now.ms_since(since));
                Ok(Box::new(opened.inspect_err(|_| self.refused_since.set(Some(since)))?))
            }
            None => Ok(Box::new(Sqlite::open()?)),
        }
    }

    fn tokens(&self) -> &dyn Tokens {
        &*self.tokens
    }

    fn send(&self, request: Request) -> LocalBoxFuture<'static, Result<Response, Unknown>> {
        Box::pin(http_io::send(request))
    }
}
