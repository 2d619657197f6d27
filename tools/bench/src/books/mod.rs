//! An app with 1,000 funded accounts, and our own tally of what each must hold.

mod transfers;

use anyhow::{Context, ensure};
use harness::{Server, free_address};
use serde::Deserialize;
use serde_json::{Value, json};
pub use transfers::{Batches, Singles, Transfer, fresh_key};

use crate::{
    Options,
    load::{CONNECTIONS, Load, Request, wrk::Wrk},
    report::{Figure, note},
};

/// `a0` to `a999`, as the peers' script names them.
const ACCOUNTS: usize = 1_000;
/// One more account, so that it is never its own payee.
pub const HOT_ACCOUNT: usize = ACCOUNTS;
pub const LARGEST_BATCH: usize = 5_000;
const FUNDS: i64 = 1_000_000_000;

pub struct Books {
    pub nodes: Vec<Server>,
    expected: Vec<i64>,
}

impl Books {
    /// On SQLite, with this many transfers stored.
    pub fn open(history: usize) -> anyhow::Result<Self> {
        Self::on(vec![Server::start(free_address(), [])?], history)
    }

    pub fn on(nodes: Vec<Server>, history: usize) -> anyhow::Result<Self> {
        nodes[0].app().put("/v1/accounts/mint", &json!({"asset": "usd", "allow_negative": true}))?.with_status(201)?;
        let mut books = Self { nodes, expected: vec![FUNDS; ACCOUNTS + 1] };
        books.for_each_account(201, |id| {
            Request::new("PUT", &format!("/v1/accounts/{id}"), None, r#"{"asset":"usd"}"#)
        })?;
        books.for_each_account(201, |id| {
            let body = json!({"from": "mint", "to": id, "amount": FUNDS}).to_string();
            Request::new("POST", "/v1/transfers", Some(&fresh_key()), &body)
        })?;
        books.store(history / LARGEST_BATCH, LARGEST_BATCH)?;
        books.await_audit()?;
        Ok(books)
    }

    pub fn store(&mut self, batches: usize, size: usize) -> anyhow::Result<()> {
        self.load(2).complete(&mut Batches::new(self, size), batches).context("storing earlier transfers")?;
        self.check(0)
    }

    pub fn load(&self, connections: usize) -> Load {
        Load::new(&self.nodes.iter().map(|node| node.address).collect::<Vec<_>>(), connections)
    }

    /// By the peers' own wrk script, where that can be had.
    pub fn singles(&mut self, options: &Options, connections: usize, payer: Option<usize>) -> anyhow::Result<Figure> {
        let load = self.load(connections);
        let Ok(wrk) =
            Wrk::find("transfers.lua").inspect_err(|absent| note(format!("{absent}, so the built-in load is used")))
        else {
            let figure = load.measure(options, &mut Singles::new(self, payer))?;
            return self.check(0).map(|()| figure);
        };
        let payer = payer.map(|number| format!("a{number}"));
        let variable = payer.as_deref().map(|id| ("PAYER", id));
        let mut run_for = |seconds| {
            let run = wrk.run(&load, seconds, 201, variable.as_slice())?;
            for body in run.sent.lines() {
                self.expect(Transfer::parse(body)?);
            }
            self.check(run.sent.lines().count() - run.answered).map(|()| run.figure)
        };
        run_for(options.warm_up_seconds())?;
        run_for(options.seconds)
    }

    pub fn peak_memory_bytes(&self) -> Option<u64> {
        self.nodes[0].daemon.as_ref()?.peak_memory_bytes()
    }

    /// So that its catching up does not count against the next load. A tick starts it following.
    pub fn await_audit(&self) -> anyhow::Result<()> {
        let admin = self.nodes[0].admin();
        admin.with("prefer", "respond-async").post("/v1/drain", &json!({}))?;
        harness::eventually("the audit ledger", || {
            admin.get("/v1/admin/audit").ok().filter(|it| it.json["lag_ms"] == 0)
        })
        .map(drop)
    }

    /// Waits for an audit route's report, which must name no problem.
    pub fn audit(&self, route: &str, body: &Value) -> anyhow::Result<Value> {
        let admin = self.nodes[0].admin().with("prefer", "wait=60");
        let mut report = admin.post(&format!("/v1/admin/audit/{route}"), body)?.json;
        while let Some(id) = report["id"].as_str().filter(|_| report["status"] == "running") {
            report = admin.get(&format!("/v1/admin/audit/verifications/{id}"))?.json;
        }
        ensure!(report["ok"] != false && report["code"].is_null(), "the books do not verify: {report}");
        Ok(report)
    }

    /// Against our own tally, and against the audit ledger.
    pub fn verify(&mut self) -> anyhow::Result<()> {
        self.check(0)?;
        self.audit("verify", &json!({})).map(drop)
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
