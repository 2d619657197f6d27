//! The routes and long jobs that have no peer, each timed alone. Run it at two scales to see what grows.

mod tour;

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use harness::{ClickHouse, Client, Postgres, Server, free_address};
use sandbox::{AppStore, purchase};
use serde_json::{Value, json};

use crate::{
    Options,
    books::{Books, fresh_key},
    load::{CONNECTIONS, Request},
    report::{Row, grouped, note},
    responder::Responder,
};

const REPEATS: usize = 9;

struct Survey {
    admin: Client,
    rows: Vec<Row>,
}

impl Survey {
    fn time(&mut self, work: &str, repeats: usize, method: &str, path: &str, body: &str) -> anyhow::Result<()> {
        for _ in 0..repeats {
            let (caller, began) = (self.admin.key(&fresh_key()), Instant::now());
            let answer = caller.send(method, path, body)?;
            ensure!([200, 201].contains(&answer.status), "{method} {path} gave {} {}", answer.status, answer.text);
            self.rows.push(Row::time(work, began.elapsed()));
        }
        Ok(())
    }

    fn post(&mut self, work: &str, path: &str, body: Value) -> anyhow::Result<()> {
        self.time(work, REPEATS, "POST", path, &body.to_string())
    }

    /// For work that may outlast one wait.
    fn long(&mut self, work: String, path: &str, body: &str, follow: &str) -> anyhow::Result<()> {
        let began = Instant::now();
        let mut run = self.admin.send("POST", path, body)?.json;
        while run["status"] == "running" {
            run = self.admin.get(&format!("{follow}/{}?limit=1", run["id"].as_str().context("no id")?))?.json;
        }
        ensure!(run["status"] == "done", "{work}: {run}");
        self.rows.push(Row::time(work, began.elapsed()));
        Ok(())
    }
}

pub fn run(options: &Options) -> anyhow::Result<Vec<Row>> {
    let Some(archive) = ClickHouse::start()? else {
        note("skipped the survey: clickhouse-server is not installed");
        return Ok(Vec::new());
    };
    let (store, participant, scale) =
        (AppStore::start()?, Responder::start(Duration::ZERO)?, usize::from(options.scale.max(1)));
    let postgres = if options.postgres { Postgres::start()? } else { None };
    let mut database = Vec::new();
    if let Some(postgres) = &postgres {
        database.push(("database_url".into(), postgres.create_database()?));
    }
    let settings = store.settings().into_iter().chain(store.api_key_settings()).chain(database);
    let server = Server::start(free_address(), settings.chain([("archive_url".into(), archive.url())]))?;
    let mut survey = Survey { admin: server.admin().with("prefer", "wait=60"), rows: Vec::new() };
    let books = Books::on(vec![server], options.stored_transfers())?;
    books.await_audit()?;
    let (admin, load) = (survey.admin.clone(), books.load(CONNECTIONS));
    admin.put("/v1/admin/products/pro", &json!({"entitlements": ["pro"]}))?.with_status(200)?;

    let receipt = || {
        let transaction = purchase::subscription("pro");
        store.record("big", &transaction, None);
        json!({"customer_id": "big", "signed_transaction": store.signer().sign(&transaction)}).to_string()
    };
    let receipts: Vec<_> = (0..100 * scale).map(|_| Request::new("POST", "/v1/receipts", None, &receipt())).collect();
    books.load(1).send_all(&receipts, 200)?;
    let big = format!("a customer with {} subscriptions", grouped(100.0 * scale as f64));
    survey.time(&format!("Reading {big}"), REPEATS, "GET", "/v1/customers/big", "")?;
    survey.long(
        format!("Reconciling {big}"),
        "/v1/admin/reconciliations",
        r#"{"kind":"apple"}"#,
        "/v1/admin/reconciliations",
    )?;
    let people: String = (0..1_000 * scale).map(|index| format!("c{index},{index}\n")).collect();
    let import = format!("Importing {} balances", grouped(1e3 * scale as f64));
    survey.long(import, "/v1/admin/imports", &format!("customer_id,balance:coins\n{people}"), "/v1/admin/imports")?;

    admin.put("/v1/admin/participants/p", &json!({"url": participant.url, "paused": true}))?.with_status(200)?;
    let step = json!({"participant": "p", "action": "/a", "compensate": "/c"});
    let (saga, backlog) =
        (json!({"kind": "saga", "steps": [step], "timeout_ms": 3_600_000}).to_string(), 10_000 * scale);
    load.send_all(
        &(0..backlog).map(|_| Request::new("POST", "/v1/transactions", Some(&fresh_key()), &saga)).collect::<Vec<_>>(),
        202,
    )?;
    survey.time(&format!("/metrics with {} tasks waiting", grouped(backlog as f64)), REPEATS, "GET", "/metrics", "")?;
    let began = Instant::now();
    admin.post("/v1/admin/participants/p/resume", &json!({}))?.with_status(200)?;
    for tenth in 1..=10 {
        harness::eventually("the backlog", || (participant.calls() >= backlog * tenth / 10).then_some(()))?;
    }
    survey.rows.push(Row::time(format!("Draining {} tasks", grouped(backlog as f64)), began.elapsed()));

    let long_id = "é".repeat(100);
    let metadata = json!({"note": "x".repeat(8_000)});
    let transfer = json!({"from": "mint", "to": format!("customer:{long_id}:usd"), "amount": 1, "metadata": metadata});
    survey.post("A transfer with a long id and 8 KB of metadata", "/v1/transfers", transfer)?;
    let legs: Vec<_> =
        (0..100).map(|index| json!({"from": "mint", "to": format!("customer:{index}:usd"), "amount": 1})).collect();
    survey.post("A transfer of 100 legs", "/v1/transfers", json!({"legs": legs}))?;
    survey.post("A stock adjustment", "/v1/stock/mug/adjustments", json!({"quantity": 5}))?;
    survey.post("An order", "/v1/orders", json!({"lines": [{"sku": "mug", "quantity": 1}], "payment": step}))?;
    let [from, to] = ["x", "y"].map(|account| json!({"bank": "p", "account": account}));
    survey.post(
        "A bank transfer",
        "/v1/bank-transfers",
        json!({"from": from, "to": to, "amount": 1, "asset": "EUR"}),
    )?;
    survey.post("A saga of 99 steps", "/v1/transactions", json!({"kind": "saga", "steps": vec![step; 99]}))?;
    let line = |index: usize| format!("2027-01-01,x,ow{:032x},1.00,EUR,Payment\n", fastrand::u128(..) ^ index as u128);
    let file = format!(
        "date,account,voucher,amount,currency,description\n{}",
        (0..100_000 * scale).map(line).collect::<String>()
    );
    let statement = format!("A statement of {} unknown vouchers", grouped(1e5 * scale as f64));
    survey.long(statement, "/v1/admin/participants/p/statements", &file, "/v1/admin/statements")?;

    let transaction = purchase::subscription("pro");
    let notification = store.signer().notification("SUBSCRIBED", None, &transaction, None).to_string();
    let known =
        [("nowhere", format!("{}/nothing", store.url())), ("notification", notification), ("receipt", receipt())];
    books.await_audit()?;
    survey.rows.extend(tour::run(&books.nodes[0], known.into())?);
    Ok(survey.rows)
}
