//! What one instance of a component keeps between requests. All of it may vanish at any moment.

use std::{
    any::{Any, TypeId},
    cell::RefCell,
    collections::BTreeMap,
    rc::Rc,
};

use futures::future::{Either, select};
use serde::Serialize;

use crate::{
    Configured, Fault, Problem, Settings, Timestamp, Trace,
    limits::OUTSIDE_CALL_MS,
    ports::{Host, Request, Response, Sql, Storage, Unknown},
    store::{Database, Migration},
};

#[derive(Clone)]
pub struct Node {
    pub host: Rc<dyn Host>,
    pub(crate) database: Rc<Database>,
    kept: Rc<RefCell<BTreeMap<TypeId, Rc<dyn Any>>>>,
    /// The only part that is one request's or one task's own.
    pub(crate) trace: Option<Trace>,
}

struct Main(Rc<dyn Host>);

impl Storage for Main {
    fn now(&self) -> Timestamp {
        self.0.now()
    }

    fn random(&self) -> u64 {
        self.0.random()
    }

    fn connect(&self) -> Result<Box<dyn Sql>, Fault> {
        self.0.connect()
    }
}

impl Node {
    pub fn new(host: Rc<dyn Host>, migrations: &'static [Migration]) -> Rc<Self> {
        Rc::new(Self {
            database: Database::new(Main(host.clone()), migrations).into(),
            host,
            kept: Rc::default(),
            trace: None,
        })
    }

    /// The same instance, whose commits, calls and log lines carry this trace.
    pub fn traced(&self, trace: Option<Trace>) -> Rc<Self> {
        Rc::new(Self { trace, ..self.clone() })
    }

    /// By the database's clock, which leases and deadlines go by. It may leap at an instance's first transaction, so
    /// time spans are measured on the host's.
    pub fn now(&self) -> Timestamp {
        self.host.now().plus_ms(self.database.skew_ms.get())
    }

    pub fn configured<T: Configured>(&self) -> Result<Rc<T>, Problem> {
        if let Some(loaded) = self.recall() {
            return Ok(loaded);
        }
        let settings = match self.recall() {
            Some(settings) => settings,
            None => self.keep(Settings(self.host.settings()?)),
        };
        Ok(self.keep(T::load(&settings)?))
    }

    /// This instance's one value of a type, for caches and queues.
    pub fn state<T: Default + 'static>(&self) -> Rc<T> {
        self.recall().unwrap_or_else(|| self.keep(T::default()))
    }

    /// An outside call, which times out before the lease of the task that makes it.
    pub async fn call(&self, request: Request) -> Result<Response, Unknown> {
        self.call_within(request, OUTSIDE_CALL_MS).await
    }

    pub(crate) async fn call_within(&self, mut request: Request, timeout_ms: i64) -> Result<Response, Unknown> {
        self.trace.iter().for_each(|trace| trace.pass_on(request.headers_mut()));
        match select(self.host.send(request), self.host.sleep(timeout_ms)).await {
            Either::Left((response, _)) => response,
            Either::Right(_) => Err(Unknown(format!("no answer within {timeout_ms} ms"))),
        }
    }

    pub fn log(&self, level: &str, event: &str, fields: impl Serialize) {
        #[derive(Serialize)]
        struct Line<'a, F> {
            time: Timestamp,
            level: &'a str,
            event: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            request_id: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            trace_id: Option<&'a str>,
            #[serde(flatten)]
            fields: F,
        }
        let (request_id, trace_id) = self.trace.as_ref().map(|trace| (trace.request_id(), trace.id())).unzip();
        self.host.log(&crate::store::to_json(&Line { time: self.now(), level, event, request_id, trace_id, fields }));
    }

    fn recall<T: 'static>(&self) -> Option<Rc<T>> {
        self.kept.borrow().get(&TypeId::of::<T>())?.clone().downcast().ok()
    }

    fn keep<T: 'static>(&self, value: T) -> Rc<T> {
        let value = Rc::new(value);
        self.kept.borrow_mut().insert(TypeId::of::<T>(), value.clone());
        value
    }
}
