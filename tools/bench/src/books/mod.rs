//! An app with 1,000 funded accounts, and our own tally of what each must hold.

mod transfers;

use anyhow::{Context, ensure};
use harness::{Server, free_address};
use sandbox::AppStore;
use serde::Deserialize;
use serde_json::json;
use transfers::fresh_key;
pub use transfers::{Batches, Singles, Transfer};

use crate::{
    Options,
    load::{CONNECTIONS, Load, Request},
};

/// `a0` to `a999`, as the peers' script names them.
const ACCOUNTS: usize = 1_000;
/// One more account, so that it is never its own payee.
pub const HOT_ACCOUNT: usize = ACCOUNTS;
pub const LARGEST_BATCH: usize = 5_000;
const FUNDS: i64 = 1_000_000_000;

pub struct Books {
    server: Server,
    _store: AppStore,
    expected: Vec<i64>,
}

impl Books {
    pub fn open(options: &Options) -> anyhow::Result<Self> {
        let store = AppStore::start()?;
        let server = Server::start(free_address(), store.settings())?;
        server.app().put("/v1/accounts/mint", &json!({"asset": "usd", "allow_negative": true}))?.with_status(201)?;
        let mut books = Self { server, _store: store, expected: vec![FUNDS; ACCOUNTS + 1] };
        books.for_each_account(201, |id| {
            Request::new("PUT", &format!("/v1/accounts/{id}"), None, r#"{"asset":"usd"}"#)
        })?;
        books.for_each_account(201, |id| {
            let body = json!({"from": "mint", "to": id, "amount": FUNDS}).to_string();
            Request::new("POST", "/v1/transfers", Some(&fresh_key()), &body)
        })?;
        let history = options.stored_transfers() / LARGEST_BATCH;
        let load = books.load(2);
        load.complete(&mut Batches::new(&mut books, LARGEST_BATCH), history).context("storing earlier transfers")?;
        books.check(0)?;
        Ok(books)
    }

    pub fn load(&self, connections: usize) -> Load {
        Load { address: self.server.address, connections }
    }

    pub fn expect(&mut self, transfer: Transfer) {
        self.expected[transfer.from] -= 1;
        self.expected[transfer.to] += 1;
    }

    /// Every balance must be as tallied, but for `unanswered` transfers, which may or may not have happened.
    pub fn check(&mut self, unanswered: usize) -> anyhow::Result<()> {
        let mut balances = self.balances()?;
        if unanswered > 0 {
            // They may still be landing, and must not spill into the next load's tally.
            harness::eventually("the balances to settle", || match self.balances() {
                Ok(again) => (std::mem::replace(&mut balances, again) == balances).then_some(Ok(())),
                Err(cause) => Some(Err(cause)),
            })??;
        }
        ensure!(balances.iter().sum::<i64>() == self.expected.iter().sum::<i64>(), "the total of the balances changed");
        let off: u64 = balances.iter().zip(&self.expected).map(|(found, wanted)| found.abs_diff(*wanted)).sum();
        ensure!(off / 2 <= unanswered as u64, "the balances are at least {} transfers from what was sent", off / 2);
        self.expected = balances;
        Ok(())
    }

    fn balances(&self) -> anyhow::Result<Vec<i64>> {
        #[derive(Deserialize)]
        struct Account {
            balance: i64,
        }
        let replies = self.for_each_account(200, |id| Request::new("GET", &format!("/v1/accounts/{id}"), None, ""))?;
        replies.iter().map(|reply| Ok(serde_json::from_slice::<Account>(reply)?.balance)).collect()
    }

    fn for_each_account(&self, status: u16, request: impl Fn(&str) -> Request) -> anyhow::Result<Vec<Vec<u8>>> {
        let requests: Vec<_> = (0..=HOT_ACCOUNT).map(|number| request(&format!("a{number}"))).collect();
        self.load(CONNECTIONS).send_all(&requests, status)
    }
}
