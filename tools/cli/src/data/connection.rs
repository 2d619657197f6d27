//! The core's storage port, on this machine's own database drivers.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::Context;
use once::{
    Fault, Timestamp,
    ports::{Sql, Storage},
    store::{self, Database, Dialect, Migration, Mode, Value},
};
use postgres::types::{ToSql, Type};
use rusqlite::types::Value as SqliteValue;

#[derive(Clone)]
pub enum Place {
    File(PathBuf),
    Url(String),
}

impl Place {
    pub fn file(path: &Path) -> Self {
        Self::File(path.into())
    }

    /// Brings it to this build's format, and makes it if it is not there.
    pub fn migrate(&self, migrations: &'static [Migration]) -> anyhow::Result<()> {
        Ok(Database::new(self.clone(), migrations).transact(Mode::Read, &|_| {}, |_| ())?)
    }

    pub fn begin(&self, mode: Mode) -> anyhow::Result<Box<dyn Sql>> {
        let sql = self.connect()?;
        sql.dialect().prepare(&*sql)?;
        sql.dialect().begin(&*sql, mode)?;
        Ok(sql)
    }
}

impl Storage for Place {
    fn now(&self) -> Timestamp {
        Timestamp::from_ms(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64)
    }

    fn random(&self) -> u64 {
        getrandom::u64().expect("the system has randomness")
    }

    fn connect(&self) -> Result<Box<dyn Sql>, Fault> {
        match self {
            Self::File(path) => Ok(Box::new(Sqlite(rusqlite::Connection::open(path).map_err(fault)?))),
            Self::Url(url) => Ok(Box::new(Postgres(connect_postgres(url).map_err(fault)?.into()))),
        }
    }
}

fn fault(error: impl Into<anyhow::Error>) -> Fault {
    Fault::Storage(format!("{:#}", error.into()))
}

struct Sqlite(rusqlite::Connection);

impl Sql for Sqlite {
    fn dialect(&self) -> &'static dyn Dialect {
        &store::Sqlite
    }

    fn execute(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        let mut statement = self.0.prepare_cached(statement).map_err(fault)?;
        let columns = statement.column_count();
        let parameters = parameters.into_iter().map(|value| match value {
            Value::Null => SqliteValue::Null,
            Value::Integer(number) => number.into(),
            Value::Text(text) => text.into(),
        });
        let cell = |row: &rusqlite::Row, at| match row.get(at)? {
            SqliteValue::Null => Ok(Value::Null),
            SqliteValue::Integer(number) => Ok(Value::Integer(number)),
            _ => row.get(at).map(Value::Text),
        };
        let rows = statement
            .query_map(rusqlite::params_from_iter(parameters), |row| (0..columns).map(|at| cell(row, at)).collect());
        rows.and_then(Iterator::collect).map_err(fault)
    }
}

struct Postgres(RefCell<postgres::Client>);

/// Like Spin, it verifies the server's certificate whenever the server offers TLS.
fn connect_postgres(url: &str) -> anyhow::Result<postgres::Client> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    #[expect(deprecated, reason = "the other provider is a far longer build")]
    let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth();
    postgres::Client::connect(url.trim(), tokio_postgres_rustls::MakeRustlsConnect::new(tls))
        .context("cannot connect to PostgreSQL")
}

impl Sql for Postgres {
    fn dialect(&self) -> &'static dyn Dialect {
        &store::Postgres
    }

    fn execute(&self, statement: &str, parameters: Vec<Value>) -> Result<Vec<Vec<Value>>, Fault> {
        let parameters = parameters.iter().map(|value| -> &(dyn ToSql + Sync) {
            match value {
                Value::Null => &None::<i64>,
                Value::Integer(number) => number,
                Value::Text(text) => text,
            }
        });
        let rows = self.0.borrow_mut().query(&store::Postgres::spell(statement), &parameters.collect::<Vec<_>>());
        let cell = |row: &postgres::Row, at: usize| match *row.columns()[at].type_() {
            Type::INT8 => Ok(row.try_get::<_, Option<_>>(at)?.map_or(Value::Null, Value::Integer)),
            _ => Ok(row.try_get::<_, Option<_>>(at)?.map_or(Value::Null, Value::Text)),
        };
        let cells =
            |row: &postgres::Row| (0..row.len()).map(|at| cell(row, at)).collect::<Result<_, postgres::Error>>();
        rows.and_then(|rows| rows.iter().map(cells).collect()).map_err(fault)
    }
}
