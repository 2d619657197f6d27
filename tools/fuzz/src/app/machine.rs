//! The ports, in memory and with no faults.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::LazyLock,
};

use bare_host::{Counters, Executor};
use futures::future::{LocalBoxFuture, ready};
use once::{
    Fault, Timestamp,
    ports::{Host, Request, Response, Sql, Tokens, Unknown},
};
use sandbox::{APP_APPLE_ID, BUNDLE_ID, ServerApi};
use serde_json::Value;

use super::database::Database;
use crate::{apple::SIGNER, stories::NOW_MS};

pub const ADMIN_KEY: &str = "admin";
/// An input can rightly make these tasks into dead letters.
const MAY_DIE: [&str; 2] = ["webhook:", "verify_receipt:"];

static SETTINGS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let settings = [
        ("api_key", "app"),
        ("admin_key", ADMIN_KEY),
        ("public_key", "public"),
        ("bundle_id", BUNDLE_ID),
        ("app_apple_id", &APP_APPLE_ID.to_string()),
        ("apple_root", &SIGNER.root_base64()),
        ("apple_allow_xcode", "true"),
        ("apple_receipt_url", "http://apple.invalid/verifyReceipt"),
        ("apple_sandbox_receipt_url", "http://apple.invalid/verifyReceipt"),
        ("apple_api_url", "http://apple.invalid"),
        ("apple_sandbox_api_url", "http://apple.invalid"),
        ("archive_url", "http://archive.invalid"),
    ];
    let key = ServerApi::new(SIGNER.clone()).key_settings();
    settings.into_iter().map(|(name, value)| (name.into(), value.into())).chain(key).collect()
});

pub struct Answer {
    pub part_of_url: String,
    pub status: http::StatusCode,
    pub body: Vec<u8>,
}

pub struct Machine {
    /// The main one and the audit ledger's.
    databases: [Rc<Database>; 2],
    pub executor: Executor,
    random: RefCell<fastrand::Rng>,
    tokens: Counters,
    /// Each is given once, to the first call that it fits.
    pub answers: RefCell<Vec<Answer>>,
    /// Someone has called the drainer.
    pub wake_up: Cell<bool>,
    /// The methods and paths of the routes that have accepted a request.
    pub accepted: RefCell<BTreeSet<String>>,
}

impl Machine {
    pub fn new(databases: &[Rc<Database>; 2], seed: u64) -> Rc<Self> {
        Rc::new(Self {
            databases: databases.clone(),
            executor: Executor::default(),
            random: RefCell::new(fastrand::Rng::with_seed(seed)),
            tokens: Counters::default(),
            answers: RefCell::default(),
            wake_up: Cell::new(false),
            accepted: RefCell::default(),
        })
    }
}

impl Host for Machine {
    fn now(&self) -> Timestamp {
        Timestamp::from_ms(NOW_MS + self.executor.elapsed_ms())
    }

    fn sleep(&self, ms: i64) -> LocalBoxFuture<'static, ()> {
        self.executor.sleep(ms)
    }

    fn random(&self) -> u64 {
        self.random.borrow_mut().u64(..)
    }

    fn spawn(&self, work: LocalBoxFuture<'static, ()>) {
        self.executor.spawn(work);
    }

    /// Each reply of 500 or more is logged as an error, and so is each fault of a task.
    fn log(&self, line: &str) {
        let fields: Value = serde_json::from_str(line).unwrap();
        let text = |name| fields[name].as_str().unwrap_or_default();
        let is_fair = text("event") == "run_needs_attention" || MAY_DIE.iter().any(|it| text("task").starts_with(it));
        assert!(text("level") != "error" || is_fair, "{line}");
        if fields["status"].as_u64().is_some_and(|status| status < 400) {
            self.accepted.borrow_mut().insert(format!("{} {}", text("method"), text("route")));
        }
    }

    fn settings(&self) -> Result<BTreeMap<String, String>, Fault> {
        Ok(SETTINGS.clone())
    }

    fn connect(&self) -> Result<Box<dyn Sql>, Fault> {
        Ok(self.databases[0].connect())
    }

    fn connect_audit(&self) -> Option<Result<Box<dyn Sql>, Fault>> {
        Some(Ok(self.databases[1].connect()))
    }

    fn tokens(&self) -> &dyn Tokens {
        &self.tokens
    }

    fn send(&self, request: Request) -> LocalBoxFuture<'static, Result<Response, Unknown>> {
        let (url, mut answers) = (request.uri().to_string(), self.answers.borrow_mut());
        let response = |status: u16, body: &[u8]| http::Response::builder().status(status).body(body.into()).unwrap();
        let scripted = answers.iter().position(|answer| url.contains(&answer.part_of_url));
        Box::pin(ready(Ok(match (request.uri().host(), scripted.map(|index| answers.remove(index))) {
            (Some("drainer.spin.internal"), _) => {
                self.wake_up.set(true);
                response(202, b"{}")
            }
            (_, Some(answer)) => response(answer.status.into(), &answer.body),
            (Some("apple.invalid"), None) => response(404, br#"{"errorCode": 4040010}"#),
            _ => response(200, b""),
        })))
    }
}
