//! A bare host, for tests that drive the core or one route directly. Nothing ticks and nothing fails unless the test
//! says so, and its clock moves only when all are asleep, so a test can name the exact millisecond.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use bare_host::{Counters, Executor, sqlite};
use futures::future::{LocalBoxFuture, pending};
use once::{
    Fault, Node, Stop, Timestamp, Tx,
    meter::Counts,
    ports::{Host, Request, Response, Sql, Tokens, Unknown},
    store::{Dialect, Sqlite, Value},
    web::{self, Route},
};
use serde_json::Value as Json;

/// 2030-01-01T00:00:00Z.
pub const START_MS: i64 = 1_893_456_000_000;

type Rows = Result<Vec<Vec<Value>>, Fault>;
type Interceptor = Box<dyn Fn(&str) -> Option<Rows>>;

pub struct Rig {
    pub node: Rc<Node>,
    pub host: Rc<Machine>,
}

#[derive(Default)]
pub struct Machine {
    pub database: Rc<Database>,
    pub settings: RefCell<BTreeMap<String, String>>,
    pub tokens: Counters,
    /// Outside calls, none of which is answered.
    pub sent: RefCell<Vec<Request>>,
    log: RefCell<Vec<Json>>,
    executor: Executor,
    skipped_ms: Cell<i64>,
    stopped_at: Cell<Option<Timestamp>>,
    drawn: Cell<u64>,
}

pub struct Database {
    pub raw: rusqlite::Connection,
    pub statements: RefCell<Vec<String>>,
    interceptor: RefCell<Interceptor>,
}

/// Runs until the script ends.
pub fn rig(script: impl AsyncFnOnce(&Rig)) {
    let host = Rc::new(Machine::default());
    let rig = Rig { node: Node::new(host.clone(), app::MIGRATIONS), host: host.clone() };
    rig.set("api_key", "app");
    rig.set("admin_key", "admin");
    host.executor.finish(script(&rig));
    host.executor.stop();
}

/// With the admin key, unless `headers` has an `authorization`. `line` is a method, a space and a target.
pub fn request(line: &str, headers: &[(&str, &str)], body: impl ToString) -> Request {
    let (method, target) = line.split_once(' ').unwrap();
    let start = http::Request::builder().method(method).uri(target);
    let start = headers.iter().fold(start, |request, (name, value)| request.header(*name, *value));
    let mut request = start.body(body.to_string().into_bytes()).unwrap();
    request.headers_mut().entry("authorization").or_insert("Bearer admin".try_into().unwrap());
    request
}

pub fn body(response: &Response) -> Json {
    serde_json::from_slice(response.body()).unwrap()
}

impl Rig {
    /// Another instance on the same machine.
    pub fn instance(&self) -> Rc<Node> {
        Node::new(self.host.clone(), app::MIGRATIONS)
    }

    pub fn set(&self, setting: &str, value: &str) {
        self.host.settings.borrow_mut().insert(setting.into(), value.into());
    }

    pub async fn commit<T: 'static>(&self, command: impl Fn(&mut Tx) -> Result<T, Fault> + 'static) -> T {
        self.node.commit(move |tx: &mut Tx| command(tx).map_err(Stop::from)).await.unwrap()
    }

    pub async fn read<T>(&self, mut work: impl FnMut(&mut Tx) -> Result<T, Fault>) -> T {
        self.node.read(|tx| Ok(work(tx)?)).await.unwrap()
    }

    pub async fn serve(&self, routes: &[&'static [Route]], request: Request) -> Response {
        let (parts, body) = request.into_parts();
        web::serve(&self.node, routes, parts, async |_| Ok(body)).await
    }

    /// To any of the app's routes.
    pub async fn send(&self, request: Request) -> Response {
        let routes: Vec<_> = app::COMPONENTS.iter().flat_map(|(_, routes)| routes.iter().copied()).collect();
        self.serve(&routes, request).await
    }

    /// Under a new key. Gives the body of the reply, even if it is a refusal.
    pub async fn ask(&self, line: &str, json: Json) -> Json {
        let key = self.host.random().to_string();
        body(&self.send(request(line, &[("idempotency-key", &key)], json)).await)
    }

    pub async fn get(&self, target: &str) -> Json {
        body(&self.send(request(&format!("GET {target}"), &[], "")).await)
    }

    pub async fn sleep(&self, ms: i64) {
        self.host.sleep(ms).await;
    }

    pub fn elapsed_ms(&self) -> i64 {
        self.host.executor.elapsed_ms()
    }

    /// The product's clock stands at `now` for as long as `work` takes, and then goes on from there.
    pub async fn at<T>(&self, now: Timestamp, work: impl Future<Output = T>) -> T {
        self.host.stopped_at.set(Some(now));
        let output = work.await;
        self.host.stopped_at.set(None);
        self.host.skipped_ms.set(now.ms() - START_MS - self.elapsed_ms());
        output
    }

    /// Once all that has been counted is flushed.
    pub async fn counts(&self) -> Counts {
        self.sleep(1).await;
        self.node.counts().await
    }

    pub fn logged(&self, event: &str) -> Vec<Json> {
        self.host.log.borrow().iter().filter(|line| line["event"] == event).cloned().collect()
    }

    /// From now on, what `answer` gives for a statement stands in for running it.
    pub fn intercept(&self, answer: impl Fn(&str) -> Option<Rows> + 'static) {
        drop(self.host.database.interceptor.replace(Box::new(answer)));
    }

    /// Behind the product's back.
    pub fn execute(&self, statements: &str) {
        self.host.database.raw.execute_batch(statements).unwrap();
    }

    /// How many statements that start so have been run.
    pub fn statements(&self, start: &str) -> usize {
        self.host.database.statements.borrow().iter().filter(|statement| statement.starts_with(start)).count()
    }
}

impl Host for Machine {
    fn now(&self) -> Timestamp {
        self.stopped_at
            .get()
            .unwrap_or(Timestamp::from_ms(START_MS + self.executor.elapsed_ms() + self.skipped_ms.get()))
    }

    fn sleep(&self, ms: i64) -> LocalBoxFuture<'static, ()> {
        self.executor.sleep(ms)
    }

    fn random(&self) -> u64 {
        self.drawn.update(|last| last.wrapping_add(0x9e37_79b9_7f4a_7c15));
        self.drawn.get()
    }

    fn spawn(&self, work: LocalBoxFuture<'static, ()>) {
        self.executor.spawn(work);
    }

    fn log(&self, line: &str) {
        self.log.borrow_mut().push(serde_json::from_str(line).unwrap());
    }

    fn settings(&self) -> Result<BTreeMap<String, String>, Fault> {
        Ok(self.settings.borrow().clone())
    }

    fn connect(&self) -> Result<Box<dyn Sql>, Fault> {
        Ok(Box::new(Connection(self.database.clone())))
    }

    fn tokens(&self) -> &dyn Tokens {
        &self.tokens
    }

    fn send(&self, request: Request) -> LocalBoxFuture<'static, Result<Response, Unknown>> {
        self.sent.borrow_mut().push(request);
        Box::pin(pending())
    }
}

impl Default for Database {
    fn default() -> Self {
        let raw = rusqlite::Connection::open_in_memory().unwrap();
        Self { raw, statements: RefCell::default(), interceptor: RefCell::new(Box::new(|_| None)) }
    }
}

/// All share one, since transactions never overlap in one thread.
struct Connection(Rc<Database>);

impl Sql for Connection {
    fn dialect(&self) -> &'static dyn Dialect {
        &Sqlite
    }

    fn execute(&self, statement: &str, parameters: Vec<Value>) -> Rows {
        self.0.statements.borrow_mut().push(statement.into());
        if let Some(answer) = self.0.interceptor.borrow()(statement) {
            return answer;
        }
        // The product refuses a database that admits to having no log.
        if statement.starts_with("PRAGMA") {
            return Ok(vec![vec![Value::Text("wal".into())]]);
        }
        sqlite::query(&self.0.raw, statement, &parameters).map_err(sqlite::fault)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // It fails if no transaction is open.
        let _ = self.0.raw.execute_batch("ROLLBACK");
    }
}
