//! One instance of a component, and the ports that it sees.

use std::{cell::Cell, collections::BTreeMap, panic::resume_unwind, rc::Rc};

use futures::future::LocalBoxFuture;
use once::{
    Fault, Node, Timestamp,
    ports::{Host, Request, Response, Sql, Tokens, Unknown},
};

use super::{
    Running, World,
    database::File,
    faults::{Blow, Port},
    network,
    sql::Connection,
};

/// What a crashing instance unwinds with.
pub struct Crash;

pub struct Instance {
    pub world: Rc<World>,
    pub number: usize,
    pub name: String,
    /// How often storage has failed it. Nothing else excuses a 503.
    pub storage_faults: Cell<usize>,
    /// How many it is serving.
    pub requests: Cell<usize>,
    crashed: Cell<bool>,
}

impl Instance {
    pub(super) fn start(world: &Rc<World>, component: &str) -> Running {
        let names = &mut world.history.borrow_mut().instances;
        let (number, name) = (names.len(), format!("{component}/{}", names.len()));
        names.push(name.clone());
        let instance = Rc::new(Self {
            world: world.clone(),
            number,
            name,
            storage_faults: Cell::new(0),
            requests: Cell::new(0),
            crashed: Cell::new(false),
        });
        Running { node: Node::new(Rc::new(Ports(instance.clone())), app::MIGRATIONS), instance }
    }

    /// Every port call starts here. It does not return if the instance crashes.
    pub fn enter(&self, port: Port, what: &str) -> Option<Blow> {
        // Destructors still run after a crash, and what they ask for must not happen.
        if self.crashed.get() {
            return Some(Blow::Fail);
        }
        let blow = self.world.faults.strike(port, &self.world.random)?;
        let what: String = what.chars().take(60).collect();
        self.world.note(format!("fault: {} {blow} `{what}`", self.name));
        if blow == Blow::Crash {
            self.crashed.set(true);
            resume_unwind(Box::new(Crash));
        }
        Some(blow)
    }

    pub fn storage_fault(&self, fault: Fault) -> Fault {
        self.storage_faults.update(|count| count + 1);
        fault
    }

    fn storage_call(&self, what: &str) -> Result<(), Fault> {
        let failed = |_| Err(self.storage_fault(Fault::Storage("simulated failure".into())));
        self.enter(Port::Open, what).map_or(Ok(()), failed)
    }

    fn token_call<T>(&self, what: &str, call: impl FnOnce(&mut BTreeMap<String, i64>) -> T) -> Option<T> {
        let blow = self.enter(Port::Tokens, what);
        if blow == Some(Blow::Fail) || self.world.faults.tokens_are_away(&self.world) {
            return None;
        }
        Some(call(&mut self.world.tokens.borrow_mut())).filter(|_| blow.is_none())
    }
}

struct Ports(Rc<Instance>);

impl Host for Ports {
    fn now(&self) -> Timestamp {
        self.0.enter(Port::Pure, "now");
        Timestamp::from_ms(self.0.world.now_ms())
    }

    fn sleep(&self, ms: i64) -> LocalBoxFuture<'static, ()> {
        self.0.enter(Port::Pure, "sleep");
        let world = &self.0.world;
        if world.is_measured() { world.executor.sleep(ms) } else { world.polls.sleep(&world.executor, ms) }
    }

    fn random(&self) -> u64 {
        self.0.enter(Port::Pure, "random");
        self.0.world.random.next()
    }

    fn spawn(&self, work: LocalBoxFuture<'static, ()>) {
        if self.0.enter(Port::Sure, "spawn").is_none() {
            self.0.world.executor.spawn(Some(self.0.number), work);
        }
    }

    fn log(&self, line: &str) {
        self.0.enter(Port::Sure, "log");
        // The history has each request already.
        if !line.contains(r#""event":"request""#) {
            self.0.world.note(format!("{} logs {line}", self.0.name));
        }
    }

    fn settings(&self) -> Result<BTreeMap<String, String>, Fault> {
        self.0.storage_call("settings").map(|()| self.0.world.settings())
    }

    fn connect(&self) -> Result<Box<dyn Sql>, Fault> {
        self.0.storage_call("connect")?;
        Ok(Box::new(Connection::new(self.0.clone(), File::Main)))
    }

    fn connect_audit(&self) -> Option<Result<Box<dyn Sql>, Fault>> {
        let connect = |()| Box::new(Connection::new(self.0.clone(), File::Audit)) as Box<dyn Sql>;
        self.0.world.has_audit.get().then(|| self.0.storage_call("connect to the audit database").map(connect))
    }

    fn tokens(&self) -> &dyn Tokens {
        self
    }

    fn send(&self, request: Request) -> LocalBoxFuture<'static, Result<Response, Unknown>> {
        let blow = self.0.enter(Port::Send, &format!("send {}", request.uri()));
        network::call_out(&self.0, request, blow)
    }
}

impl Tokens for Ports {
    fn increment(&self, name: &str, by: i64) -> Option<i64> {
        self.0.token_call("increment token", |tokens| {
            *tokens.entry(name.into()).and_modify(|count| *count += by).or_insert(by)
        })
    }

    fn delete(&self, names: &[String]) {
        self.0.token_call("delete tokens", |tokens| tokens.retain(|name, _| !names.contains(name)));
    }

    fn names(&self) -> Vec<String> {
        self.0.token_call("list tokens", |tokens| tokens.keys().cloned().collect()).unwrap_or_default()
    }
}
