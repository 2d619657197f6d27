//! Everything that the product asks of the machine it runs on.

use std::collections::BTreeMap;

use futures::future::LocalBoxFuture;

use crate::{
    Fault, Timestamp,
    store::{Dialect, Value},
};

pub type Request = http::Request<Vec<u8>>;
pub type Response = http::Response<Vec<u8>>;

/// An outside call gave no answer. The other side may still have acted.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unknown(pub String);

/// A request's extension: read no more of the reply than this. A longer one is an answer still, marked [`CutOff`].
#[derive(Clone, Copy)]
pub struct ReplyLimit(pub usize);

/// A response's extension: its body was too long, and this is only the start of it.
#[derive(Clone, Copy)]
pub struct CutOff;

pub trait Host {
    fn now(&self) -> Timestamp;
    fn sleep(&self, ms: i64) -> LocalBoxFuture<'static, ()>;
    fn random(&self) -> u64;
    /// Runs on after the response, at best effort.
    fn spawn(&self, work: LocalBoxFuture<'static, ()>);
    fn log(&self, line: &str);
    fn settings(&self) -> Result<BTreeMap<String, String>, Fault>;
    fn connect(&self) -> Result<Box<dyn Sql>, Fault>;
    /// The audit ledger's database, if the deployment has one.
    fn connect_audit(&self) -> Option<Result<Box<dyn Sql>, Fault>> {
        None
    }
    fn tokens(&self) -> &dyn Tokens;
    /// Follows no redirect. Dropping the future abandons the call.
    fn send(&self, request: Request) -> LocalBoxFuture<'static, Result<Response, Unknown>>;
}

/// All that transactions need of the machine.
pub trait Storage {
    fn now(&self) -> Timestamp;
    fn random(&self) -> u64;
    fn connect(&self) -> Result<Box<dyn Sql>, Fault>;
}

/// One connection. It is synchronous, so nothing can await inside a transaction. Dropping it rolls back.
pub trait Sql {
    fn dialect(&self) -> &'static dyn Dialect;

    /// Runs one statement, whose parameters are `?1`, `?2` and so on. A broken constraint is [`Fault::Rejected`].
    fn execute(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault>;
}

/// Counters that a node's instances share. Any of them may be lost or out of reach at any moment.
pub trait Tokens {
    fn increment(&self, name: &str, by: i64) -> Option<i64>;
    fn delete(&self, names: &[String]);
    fn names(&self) -> Vec<String>;
}
