//! Several nodes on one PostgreSQL.

use std::net::SocketAddr;

use crate::{Postgres, Server, at_once};

pub struct Cluster {
    pub nodes: Vec<Server>,
    pub database_url: String,
}

impl Cluster {
    /// They start together, on empty databases. `settings` may name another way to reach those.
    pub fn start(
        postgres: &Postgres,
        addresses: &[SocketAddr],
        settings: impl Fn(&str) -> Vec<(String, String)>,
    ) -> anyhow::Result<Self> {
        let database_url = postgres.create_database()?;
        let mut all = vec![
            ("database_url".into(), database_url.clone()),
            ("audit_database_url".into(), postgres.create_database()?),
        ];
        all.extend(settings(&database_url));
        let nodes = at_once(addresses.len(), |index| Server::start(addresses[index], all.clone()));
        Ok(Self { nodes: nodes.into_iter().collect::<Result<_, _>>()?, database_url })
    }
}
