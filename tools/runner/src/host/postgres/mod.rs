//! `spin:postgres`, on the same client and pool as Spin.
//!
//! `open` borrows a connection, and dropping the handle or the instance gives it back as it is. `query` prepares its
//! statement anew each time.

mod pools;
mod values;

use std::pin::pin;

use deadpool_postgres::Object;
use futures::TryStreamExt;
use tokio_postgres::config::Host;
use tokio_postgres::{Client, Config, RowStream};
use wasmtime::component::Resource;

pub use self::pools::Pools;
use super::bindings::spin::postgres::postgres::{self, DbError, Error, ParameterValue, QueryError, RowSet};
use super::{Guest, MAX_RESULT_BYTES};
use crate::app::hosts::AllowedHosts;

/// Spin's limit on an instance's connections, over all addresses.
const MAX_BORROWED: usize = 1024;

pub struct Connection(Object);

impl postgres::Host for Guest {}

impl postgres::HostConnection for Guest {
    async fn open(&mut self, address: String) -> wasmtime::Result<Result<Resource<Connection>, Error>> {
        let config = match permitted(&address, &self.component.hosts) {
            Ok(config) => config,
            Err(refusal) => return Ok(Err(Error::ConnectionFailed(refusal))),
        };
        let client = match self.services.postgres.lend(&self.component.id, address, config).await {
            Ok(client) => client,
            // The Debug form has the whole chain of causes.
            Err(failure) => return Ok(Err(Error::ConnectionFailed(format!("{failure:?}")))),
        };
        if self.borrowed_connections == MAX_BORROWED {
            return Ok(Err(Error::ConnectionFailed("too many connections".into())));
        }
        self.borrowed_connections += 1;
        Ok(Ok(self.table.push(Connection(client))?))
    }

    async fn query(
        &mut self,
        connection: Resource<Connection>,
        statement: String,
        parameters: Vec<ParameterValue>,
    ) -> wasmtime::Result<Result<RowSet, Error>> {
        let Connection(client) = self.table.get(&connection)?;
        let result = query(client, &statement, parameters).await;
        if result.as_ref().is_ok_and(|found| found.rows.is_empty()) {
            wasmtime::bail!("on Spin, `query` never returns for a result with no rows");
        }
        Ok(result)
    }

    async fn execute(
        &mut self,
        connection: Resource<Connection>,
        statement: String,
        parameters: Vec<ParameterValue>,
    ) -> wasmtime::Result<Result<u64, Error>> {
        let Connection(client) = self.table.get(&connection)?;
        Ok(match parameters.into_iter().map(values::parameter).collect::<Result<Vec<_>, _>>() {
            Ok(parameters) => client.execute_raw(statement.as_str(), parameters).await.map_err(query_failed),
            Err(cause) => Err(Error::BadParameter(cause)),
        })
    }

    async fn drop(&mut self, connection: Resource<Connection>) -> wasmtime::Result<()> {
        self.table.delete(connection)?;
        self.borrowed_connections -= 1;
        Ok(())
    }
}

/// Parses an address, every host of which must be granted.
fn permitted(address: &str, grants: &AllowedHosts) -> Result<Config, String> {
    let config = address.parse::<Config>().map_err(|failure| failure.to_string())?;
    if !config.get_hostaddrs().is_empty() {
        return Err("`hostaddr` is not implemented".into());
    }
    for (index, host) in config.get_hosts().iter().enumerate() {
        let name = match host {
            Host::Tcp(name) => name,
            #[cfg(unix)]
            Host::Unix(_) => return Err("Unix sockets are not supported on WebAssembly".into()),
        };
        let port = match config.get_ports() {
            [shared] => Some(shared),
            ports => ports.get(index),
        };
        let url = port.map_or_else(|| format!("postgres://{name}"), |port| format!("postgres://{name}:{port}"));
        if !url.parse().is_ok_and(|uri| grants.allows(&uri)) {
            return Err(format!("address {url} is not permitted"));
        }
    }
    Ok(config)
}

async fn query(client: &Client, statement: &str, parameters: Vec<ParameterValue>) -> Result<RowSet, Error> {
    let parameters: Vec<_> =
        parameters.into_iter().map(values::parameter).collect::<Result<_, _>>().map_err(Error::BadParameter)?;
    let stream = client.query_raw(statement, parameters).await.map_err(query_failed)?;
    read(stream).await.map_err(|text| Error::QueryFailed(QueryError::Text(text)))
}

/// Once a statement is bound, Spin flattens its errors to text. That includes broken constraints and waits for row locks.
async fn read(stream: RowStream) -> Result<RowSet, String> {
    let flatten = |error: Error| format!("{error:?}");
    let mut stream = pin!(stream);
    let mut result = RowSet { columns: Vec::new(), rows: Vec::new() };
    let mut result_bytes = size_of::<RowSet>();
    while let Some(row) = stream.try_next().await.map_err(|failure| flatten(query_failed(failure)))? {
        if result.rows.is_empty() {
            result.columns = row.columns().iter().map(values::column).collect();
        }
        let cells = values::cells(&row)
            .map_err(|failure| flatten(Error::QueryFailed(QueryError::Text(format!("{failure:?}")))))?;
        result_bytes += cells.iter().map(values::size_bytes).sum::<usize>();
        if result_bytes > MAX_RESULT_BYTES {
            return Err(format!("query result exceeds limit of {MAX_RESULT_BYTES} bytes"));
        }
        result.rows.push(cells);
    }
    Ok(result)
}

fn query_failed(failure: tokio_postgres::Error) -> Error {
    let as_text = format!("{failure:?}");
    let Some(report) = failure.as_db_error() else { return Error::QueryFailed(QueryError::Text(as_text)) };
    let line = report.line().map(|line| line.to_string());
    let extras = [
        ("column", report.column()),
        ("constraint", report.constraint()),
        ("routine", report.routine()),
        ("hint", report.hint()),
        ("table", report.table()),
        ("datatype", report.datatype()),
        ("schema", report.schema()),
        ("file", report.file()),
        ("line", line.as_deref()),
        ("where_", report.where_()),
    ];
    Error::QueryFailed(QueryError::DbError(DbError {
        as_text,
        severity: report.severity().into(),
        code: report.code().code().into(),
        message: report.message().into(),
        detail: report.detail().map(String::from),
        extras: extras.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect(),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_host_of_an_address_needs_a_grant() {
        for (grant, address, allowed) in [
            ("postgres://*:*", "postgres://user:secret@a.test:6543/db", true),
            ("postgres://*:*", "postgres://user@a.test/db", true),
            ("postgres://*:*", "postgresql://127.0.0.1/db?sslmode=disable", true),
            ("postgres://*:*", "host=a.test user=user", true),
            ("postgres://*:*", "host=/sockets", false),
            ("postgres://*:*", "not an address", false),
            ("http://*:*", "postgres://a.test/db", false),
            ("postgres://a.test", "postgres://a.test/db", true),
            ("postgres://a.test", "postgres://a.test:6543/db", false),
            ("postgres://a.test", "postgres://a.test,b.test/db", false),
            ("postgres://a.test", "host=a.test hostaddr=192.0.2.1", false),
            ("postgres://*:6543", "host=a.test,b.test port=6543", true),
        ] {
            let mut grants = AllowedHosts::default();
            grants.add(grant).unwrap();
            assert_eq!(permitted(address, &grants).is_ok(), allowed, "{grant} {address}");
        }
    }
}
