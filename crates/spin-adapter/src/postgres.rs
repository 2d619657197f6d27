//! Spin's synchronous PostgreSQL interface.

use std::{cell::Cell, rc::Rc};

use once::{
    Fault, Timestamp,
    ports::{Sql, Tokens},
    store::{self, Dialect, Value},
};

use crate::{
    bindings::spin::postgres::postgres::{Connection, DbValue, Error, ParameterValue, QueryError},
    sqlite::TOO_LARGE,
};

/// Each component has a pool that grows to 64 and never shrinks, and PostgreSQL takes 100 connections by default. So
/// a node borrows only this many at once. One writer works at a time, so more would gain little.
const BORROWED_AT_ONCE: i64 = 8;
/// Up to as many again are kept for those who have waited, one more for each such span, so that no one starves.
const WAIT_A_PLACE_MS: i64 = 50;
/// A place that a trap fails to give back is forgotten after this long.
const PLACE_LIFE_MS: i64 = 2_000;

pub struct Postgres {
    connection: Connection,
    /// Whether the last statement ended a transaction, so that there is none to roll back.
    ended: Cell<bool>,
    _place: Place,
}

struct Place(Rc<dyn Tokens>, String);

impl Drop for Place {
    fn drop(&mut self) {
        self.0.increment(&self.1, -1);
    }
}

impl Postgres {
    pub fn open(url: &str, tokens: Rc<dyn Tokens>, now: Timestamp, waited_ms: i64) -> Result<Self, Fault> {
        let places = BORROWED_AT_ONCE + (waited_ms / WAIT_A_PLACE_MS).min(BORROWED_AT_ONCE);
        let place = Place(tokens, once::commit::counter_name("connections", now, PLACE_LIFE_MS));
        if place.0.increment(&place.1, 1).is_some_and(|borrowed| borrowed > places) {
            return Err(Fault::Busy);
        }
        Ok(Self { connection: Connection::open(url).map_err(fault)?, ended: Cell::new(false), _place: place })
    }
}

impl Sql for Postgres {
    fn dialect(&self) -> &'static dyn Dialect {
        &store::Postgres
    }

    fn execute(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        let parameters: Vec<_> = parameters.into_iter().map(to_spin).collect();
        self.ended.set(statement == "COMMIT");
        let statement = store::Postgres::spell(statement);
        if !statement.starts_with("SELECT") {
            return self.connection.execute(&statement, &parameters).map(|_| Vec::new()).map_err(fault);
        }
        // Spin's `query` never returns if there are no rows, so then the join makes one with no number.
        let numbered = format!("SELECT row_number() OVER (), asked.* FROM ({statement}) AS asked");
        let never_empty =
            format!("SELECT found.* FROM (SELECT) AS one LEFT JOIN ({numbered}) AS found ON true ORDER BY 1");
        let rows = self.connection.query(&never_empty, &parameters).map_err(fault)?.rows.into_iter();
        let found = rows.filter(|row| !matches!(row[0], DbValue::DbNull));
        found.map(|row| row.into_iter().skip(1).map(from_spin).collect()).collect()
    }
}

/// The connection goes back to the pool as it is, locks and all.
impl Drop for Postgres {
    fn drop(&mut self) {
        if !self.ended.get() {
            // If this fails, the connection is broken and the server rolls back.
            let _ = self.connection.execute("ROLLBACK", &[]);
        }
    }
}

fn to_spin(value: Value) -> ParameterValue {
    match value {
        Value::Null => ParameterValue::DbNull,
        Value::Integer(number) => ParameterValue::Int64(number),
        Value::Text(text) => ParameterValue::Str(text),
    }
}

fn from_spin(value: DbValue) -> Result<Value, Fault> {
    match value {
        DbValue::DbNull => Ok(Value::Null),
        DbValue::Int64(number) => Ok(Value::Integer(number)),
        DbValue::Str(text) => Ok(Value::Text(text)),
        _ => Err(Fault::Unreadable("a column is neither BIGINT nor TEXT".into())),
    }
}

/// Spin's own texts can quote a row or the URL with its password, so only the server's short message is passed on.
fn fault(error: Error) -> Fault {
    const LOCK_NOT_AVAILABLE: &str = "55P03";
    match error {
        Error::QueryFailed(QueryError::DbError(error)) if error.code == LOCK_NOT_AVAILABLE => Fault::Busy,
        // Bad data, a broken constraint, or a trigger's refusal.
        Error::QueryFailed(QueryError::DbError(error))
            if ["22", "23", "P0"].iter().any(|class| error.code.starts_with(class)) =>
        {
            Fault::Rejected(error.message)
        }
        Error::QueryFailed(QueryError::DbError(error)) => Fault::Storage(error.message),
        // An error that comes while rows are being read reaches us only as text.
        Error::QueryFailed(QueryError::Text(text)) if text.contains(LOCK_NOT_AVAILABLE) => Fault::Busy,
        Error::QueryFailed(QueryError::Text(text)) if text.contains(TOO_LARGE) => Fault::TooLarge,
        Error::ConnectionFailed(text) => Fault::Storage(format!(
            "cannot connect to the PostgreSQL of `database_url` or `audit_database_url`: {}",
            connection_fault(&text)
        )),
        _ => Fault::Storage("a statement to PostgreSQL failed or its connection was lost".into()),
    }
}

fn connection_fault(text: &str) -> &'static str {
    let known = [
        ("authentication failed", "the user or password is wrong"),
        ("does not exist", "the database or user does not exist"),
        ("pg_hba.conf", "pg_hba.conf does not let this host in"),
        ("too many", "the server has no connection to spare"),
        ("connection string", "it is malformed"),
        ("TLS", "the TLS handshake failed"),
    ];
    known.into_iter().find(|(sign, _)| text.contains(sign)).map_or("the server cannot be reached", |(_, cause)| cause)
}
