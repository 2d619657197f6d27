//! An example participant whose two phases are PostgreSQL's own. It takes `{"account", "amount"}` out of an account
//! at `/prepare`, `/commit` and `/rollback`. All its state is in the database, so a restart loses nothing.

mod branch;

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, ensure};
use axum::{
    Router,
    body::{Body, Bytes},
    extract::State,
    response::Response,
    routing::post,
};
use http::{Request, StatusCode, request::Parts};
use serde::Deserialize;
use serde_json::json;
use tokio_postgres::{Client, NoTls, error::SqlState};

use self::branch::{Branch, Outcome};
use super::{
    Call,
    reply::{self, Reply},
    signature::Secret,
};
use crate::{
    loopback::{Server, client_for},
    now_ms,
};

/// Serves until dropped. Its methods block.
pub struct XaParticipant {
    server: Server,
    shared: Arc<Shared>,
}

struct Shared {
    database_url: String,
    secret: Mutex<Option<Secret>>,
}

#[derive(Deserialize)]
#[serde(tag = "decision", rename_all = "snake_case")]
enum Decision {
    Undecided,
    Commit,
    Rollback,
}

impl XaParticipant {
    /// On a free loopback port. It needs a database of its own, on a server with `max_prepared_transactions` above 0.
    pub fn start(database_url: &str) -> anyhow::Result<Self> {
        Self::start_on((Ipv4Addr::LOCALHOST, 0).into(), database_url)
    }

    pub fn start_on(address: SocketAddr, database_url: &str) -> anyhow::Result<Self> {
        let shared = Arc::new(Shared { database_url: database_url.into(), secret: Mutex::default() });
        shared.block_on(async |database| database.batch_execute(branch::SCHEMA).await)?;
        let router = Router::new().fallback(post(take_call)).with_state(shared.clone());
        Ok(Self { server: Server::start(address, |_| router)?, shared })
    }

    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// From now on, a call that is not signed with this `whsec_…` secret gets 401.
    pub fn set_secret(&self, secret: &str) -> anyhow::Result<()> {
        *self.shared.secret.lock().unwrap() = Some(Secret::new(secret)?);
        Ok(())
    }

    pub fn open_account(&self, account: &str, balance: i64) -> anyhow::Result<()> {
        let insert = "INSERT INTO accounts VALUES ($1, $2)";
        self.shared.block_on(async |database| database.execute(insert, &[&account, &balance]).await.map(drop))
    }

    /// A debit that is only prepared does not show.
    pub fn balance(&self, account: &str) -> anyhow::Result<i64> {
        let select = "SELECT balance FROM accounts WHERE name = $1";
        self.shared.block_on(async |database| Ok(database.query_one(select, &[&account]).await?.get(0)))
    }

    /// The gid of each branch that is prepared and not yet ended, oldest first.
    pub fn prepared(&self) -> anyhow::Result<Vec<String>> {
        let branches = self.shared.block_on(async |database| Branch::prepared(database, Duration::ZERO).await)?;
        Ok(branches.into_iter().map(|branch| branch.gid).collect())
    }

    /// Asks Onceward, where this participant is registered as `name`, about each branch prepared at least `age` ago,
    /// and ends those that are decided. Gives their number. A branch with no clear answer stays prepared, and the
    /// first such failure is returned once the others have had their turn.
    pub fn settle_overdue(&self, onceward_url: &str, name: &str, age: Duration) -> anyhow::Result<usize> {
        let secret = self.shared.secret.lock().unwrap().clone().context("asking for a decision takes the secret")?;
        let settle = |branch: &Branch| -> anyhow::Result<usize> {
            let url = format!("{onceward_url}/v1/participants/{name}/decisions/{}", branch.gid);
            let outcome = match ask(&url, &secret)? {
                Decision::Undecided => return Ok(0),
                Decision::Commit => self.shared.block_on(async |database| branch.commit(database).await)?,
                Decision::Rollback => self.shared.block_on(async |database| branch.roll_back(database).await)?,
            };
            ensure!(outcome.is_ok(), "{} has already ended the other way", branch.gid);
            Ok(1)
        };
        let overdue = self.shared.block_on(async |database| Branch::prepared(database, age).await)?;
        let settled: Vec<_> = overdue.iter().map(settle).collect();
        settled.into_iter().sum()
    }
}

fn ask(url: &str, secret: &Secret) -> anyhow::Result<Decision> {
    let (url, agent) = client_for(url)?;
    let mut response = agent.get(&url).header("authorization", format!("Bearer {}", secret.text)).call()?;
    ensure!(response.status() == StatusCode::OK, "{url} answered {}", response.status());
    Ok(response.body_mut().read_json()?)
}

impl Shared {
    /// A connection a call keeps the example plain: dropping it rolls back whatever was left open.
    async fn connect(&self) -> Result<Client, tokio_postgres::Error> {
        let (client, connection) = tokio_postgres::connect(&self.database_url, NoTls).await?;
        tokio::spawn(connection);
        // A prepared transaction keeps its locks until it is decided, which may take long.
        client.batch_execute("SET lock_timeout = '1s'").await?;
        Ok(client)
    }

    fn block_on<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>) -> anyhow::Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(runtime.block_on(async { work(&self.connect().await?).await })?)
    }

    async fn answer(&self, call: &Call) -> Result<Reply, tokio_postgres::Error> {
        if let Some(Err(reason)) = self.secret.lock().unwrap().as_ref().map(|secret| secret.verify(call)) {
            return Ok(reply::error(StatusCode::UNAUTHORIZED, reason));
        }
        let Some(branch) = Branch::new(&call.gid, &call.branch_id) else {
            return Ok(reply::error(StatusCode::BAD_REQUEST, "invalid_query"));
        };
        let outcome: Outcome = match (call.path.as_str(), call.op.as_str()) {
            ("/prepare", "try") => branch.prepare(&self.connect().await?, &call.body).await?,
            ("/commit", "confirm") => branch.commit(&self.connect().await?).await?,
            ("/rollback", "cancel") => branch.roll_back(&self.connect().await?).await?,
            _ => return Ok(reply::error(StatusCode::NOT_FOUND, "no_such_route")),
        };
        Ok(outcome.map_or_else(|reason| reply::refused(&reason), |()| reply::done(&json!({}))))
    }
}

async fn take_call(State(shared): State<Arc<Shared>>, head: Parts, body: Bytes) -> Response {
    let call = Call::read(Request::from_parts(head, body.into()), now_ms());
    let reply = shared.answer(&call).await.unwrap_or_else(|error| match error.code() {
        // Another branch holds the row, or another copy of this call is at work.
        Some(&SqlState::LOCK_NOT_AVAILABLE) => reply::error(StatusCode::TOO_EARLY, "busy"),
        _ => reply::error(StatusCode::INTERNAL_SERVER_ERROR, &format!("{:#}", anyhow::Error::from(error))),
    });
    reply.map(Body::from)
}
