//! What all participants do with a call before their own rules see it.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use http::{Method, Request, Response, StatusCode};
use rusqlite::Connection;
use serde_json::Value;

use super::{
    Call,
    barrier::{self, Failure, Phase},
    reply::{self, Reply},
    signature::Secret,
};

const MAX_LOGGED_CALLS: usize = 100_000;

/// One service's business rules.
pub(super) struct Service {
    pub schema: &'static [&'static str],
    /// Each path and the op that it takes.
    pub routes: &'static [(&'static str, &'static str)],
    /// Given the call and the body to act on.
    pub effect: fn(&Connection, &Call, &[u8]) -> Result<Value, Failure>,
    pub statement: Option<fn(&Connection, &Call) -> anyhow::Result<Reply>>,
    /// A query for the service's state as one JSON text.
    pub books: &'static str,
}

/// Clones share one database and one log.
#[derive(Clone)]
pub struct Participant {
    service: &'static Service,
    state: Arc<Mutex<State>>,
}

struct State {
    database: Connection,
    secret: Option<Secret>,
    calls: VecDeque<Call>,
}

impl Participant {
    pub(super) fn open(service: &'static Service, database: Connection) -> anyhow::Result<Self> {
        for table in service.schema.iter().chain([&barrier::SCHEMA]) {
            database.execute_batch(table)?;
        }
        Ok(Self { service, state: Arc::new(Mutex::new(State { database, secret: None, calls: VecDeque::new() })) })
    }

    pub(super) fn in_memory(service: &'static Service) -> Self {
        Self::open(service, Connection::open_in_memory().expect("a database in memory")).expect("a valid schema")
    }

    /// From now on, a call that is not signed with this `whsec_…` secret gets 401.
    pub fn set_secret(&self, secret: &str) -> anyhow::Result<()> {
        self.state().secret = Some(Secret::new(secret)?);
        Ok(())
    }

    /// Uses no clock, thread or randomness, so the same calls give the same replies.
    pub fn handle(&self, request: Request<Vec<u8>>, now_ms: i64) -> Response<Vec<u8>> {
        self.answer(&self.receive(request, now_ms))
    }

    /// As `handle`, but refuses a check or an action that it has not answered before, and remembers that.
    /// Any other call gets a 409 that leaves no trace.
    pub fn refuse(&self, request: Request<Vec<u8>>, now_ms: i64) -> Response<Vec<u8>> {
        self.answer_refusing(&self.receive(request, now_ms))
    }

    /// The latest 100,000 calls, oldest first, whatever became of them.
    pub fn calls(&self) -> Vec<Call> {
        self.state().calls.iter().cloned().collect()
    }

    /// The ops received for one flow, in order of arrival.
    pub fn ops(&self, gid: &str) -> Vec<String> {
        self.state().calls.iter().filter(|call| call.gid == gid).map(|call| call.op.clone()).collect()
    }

    /// Every account or stock level, by name.
    pub fn books(&self) -> Value {
        let books: String = self.with_database(|database| database.query_row(self.service.books, [], |row| row.get(0)));
        serde_json::from_str(&books).expect("SQLite writes JSON")
    }

    pub(super) fn receive(&self, request: Request<Vec<u8>>, now_ms: i64) -> Call {
        let call = Call::read(request, now_ms);
        let calls = &mut self.state().calls;
        if calls.len() == MAX_LOGGED_CALLS {
            calls.pop_front();
        }
        calls.push_back(call.clone());
        call
    }

    pub(super) fn answer(&self, call: &Call) -> Reply {
        self.answer_with(call, |database, body| (self.service.effect)(database, call, body))
    }

    pub(super) fn answer_refusing(&self, call: &Call) -> Reply {
        match Phase::of(&call.trans_type, &call.op) {
            Some(Phase::Check | Phase::Act) => self.answer_with(call, |_, _| Err(Failure::Refused("declined"))),
            _ => reply::refused("declined"),
        }
    }

    fn answer_with(&self, call: &Call, effect: impl FnOnce(&Connection, &[u8]) -> Result<Value, Failure>) -> Reply {
        let mut state = self.state();
        if let Some(Err(reason)) = state.secret.as_ref().map(|secret| secret.verify(call)) {
            return reply::error(StatusCode::UNAUTHORIZED, reason);
        }
        let route = self.service.routes.iter().find(|(path, _)| call.method == Method::POST && *path == call.path);
        let reply = match (route, Phase::of(&call.trans_type, &call.op), self.service.statement) {
            (Some((_, op)), Some(phase), _) if *op == call.op && !call.gid.is_empty() && !call.branch_id.is_empty() => {
                barrier::pass(&mut state.database, call, phase, effect).map_err(Into::into)
            }
            (Some(_), ..) => Ok(reply::error(StatusCode::BAD_REQUEST, "invalid_query")),
            (None, _, Some(statement)) if call.method == Method::GET && call.path == "/statement" => {
                statement(&state.database, call)
            }
            (None, ..) => Ok(reply::error(StatusCode::NOT_FOUND, "no_such_route")),
        };
        reply.unwrap_or_else(|error| reply::error(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()))
    }

    #[track_caller]
    pub(super) fn with_database<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> T {
        work(&self.state().database).expect("what is looked up must exist, and what is added must not")
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Declares a service's type, which differs from the others only in its rules.
macro_rules! participant {
    ($(#[$doc:meta])* $name:ident, $service:ident) => {
        $(#[$doc])*
        #[derive(Clone)]
        pub struct $name(super::Participant);

        impl $name {
            /// With an empty database in memory.
            pub fn new() -> Self {
                Self(super::Participant::in_memory(&$service))
            }

            /// With a database in this file, which is made if need be.
            pub fn open(path: &std::path::Path) -> anyhow::Result<Self> {
                super::Participant::open(&$service, rusqlite::Connection::open(path)?).map(Self)
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }

        impl std::ops::Deref for $name {
            type Target = super::Participant;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    };
}
pub(super) use participant;
