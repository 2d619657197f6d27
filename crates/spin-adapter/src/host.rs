//! The clock, randomness, settings and log of a Spin instance.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    io::Write,
    time::{SystemTime, UNIX_EPOCH},
};

use futures::future::LocalBoxFuture;
use once::{
    Fault, Timestamp,
    ports::{Host, Request, Response, Sql, Tokens, Unknown},
};

use crate::{bindings::wasi::config, http_io, sqlite::Sqlite, tokens::KeyValue};

#[derive(Default)]
pub struct Spin {
    tokens: KeyValue,
    /// Fetched in bulk, since each call to the host has a price.
    entropy: RefCell<Vec<u64>>,
}

impl Host for Spin {
    fn now(&self) -> Timestamp {
        Timestamp::from_ms(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64)
    }

    fn sleep(&self, ms: i64) -> LocalBoxFuture<'static, ()> {
        Box::pin(wasip3::clocks::monotonic_clock::wait_for(ms.max(0) as u64 * 1_000_000))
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
        wit_bindgen::spawn(work);
    }

    fn log(&self, line: &str) {
        // One write, so that lines from several instances do not mix. A closed log must not fail a request.
        let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
    }

    fn settings(&self) -> Result<BTreeMap<String, String>, Fault> {
        let all = config::store::get_all().map_err(|cause| Fault::Storage(format!("settings are unreadable: {cause}")));
        Ok(all?.into_iter().collect())
    }

    fn connect(&self) -> Result<Box<dyn Sql>, Fault> {
        Ok(Box::new(Sqlite::open()?))
    }

    fn tokens(&self) -> &dyn Tokens {
        &self.tokens
    }

    fn send(&self, request: Request) -> LocalBoxFuture<'static, Result<Response, Unknown>> {
        Box::pin(http_io::send(request))
    }
}
