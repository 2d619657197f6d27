//! One branch of a flow as a prepared transaction.
//!
//! PostgreSQL forgets a prepared transaction once it ends, so each branch also has a row in `branches`. The prepared
//! transaction inserts that row itself: it appears on commit, and until then its key holds off every other writer.

use std::time::Duration;

use serde::Deserialize;
use tokio_postgres::{Client, Error, error::SqlState};

pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS accounts (name text PRIMARY KEY, balance bigint NOT NULL CHECK (balance >= 0));
    CREATE TABLE IF NOT EXISTS branches (xid text PRIMARY KEY, refusal text)";

/// Done, or the reason for refusing.
pub type Outcome = Result<(), String>;

pub struct Branch {
    pub gid: String,
    xid: String,
}

#[derive(Deserialize)]
struct Debit {
    account: String,
    amount: i64,
}

impl Branch {
    /// `PREPARE TRANSACTION` takes no parameters, so only ids that are safe between quotes are accepted.
    pub fn new(gid: &str, branch_id: &str) -> Option<Self> {
        let is_safe = |id: &str| {
            (1..=90).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        (is_safe(gid) && is_safe(branch_id))
            .then(|| Self { gid: gid.into(), xid: format!("onceward:{gid}:{branch_id}") })
    }

    pub async fn prepared(database: &Client, age: Duration) -> Result<Vec<Self>, Error> {
        let select = "SELECT gid FROM pg_prepared_xacts
            WHERE database = current_database() AND prepared <= now() - make_interval(secs => $1) ORDER BY prepared";
        let rows = database.query(select, &[&age.as_secs_f64()]).await?;
        let ids = rows.iter().filter_map(|row| row.get::<_, &str>(0).strip_prefix("onceward:")?.split_once(':'));
        Ok(ids.filter_map(|(gid, branch_id)| Self::new(gid, branch_id)).collect())
    }

    pub async fn prepare(&self, database: &Client, body: &[u8]) -> Result<Outcome, Error> {
        if database.query_opt("SELECT 1 FROM pg_prepared_xacts WHERE gid = $1", &[&self.xid]).await?.is_some() {
            return Ok(Ok(()));
        }
        database.batch_execute("BEGIN").await?;
        if !self.claim(database, None).await? {
            return Ok(self.ending(database).await?.expect("the row that was in the way"));
        }
        let outcome = debit(database, body).await?;
        match &outcome {
            Ok(()) => database.batch_execute(&format!("PREPARE TRANSACTION '{}'", self.xid)).await?,
            Err(reason) => {
                database.execute("UPDATE branches SET refusal = $1 WHERE xid = $2", &[reason, &self.xid]).await?;
                database.batch_execute("COMMIT").await?;
            }
        }
        Ok(outcome)
    }

    pub async fn commit(&self, database: &Client) -> Result<Outcome, Error> {
        self.end_if_prepared(database, "COMMIT").await?;
        Ok(self.ending(database).await?.unwrap_or_else(|| Err("nothing_to_confirm".into())))
    }

    pub async fn roll_back(&self, database: &Client) -> Result<Outcome, Error> {
        self.end_if_prepared(database, "ROLLBACK").await?;
        // The marker for a late prepare. If one slips in just before it, this waits for that one's key and times out,
        // and the next rollback finds it prepared.
        self.claim(database, Some("already_undone")).await?;
        let is_committed = self.ending(database).await? == Some(Ok(()));
        Ok(if is_committed { Err("already_confirmed".into()) } else { Ok(()) })
    }

    async fn claim(&self, database: &Client, refusal: Option<&str>) -> Result<bool, Error> {
        let insert = "INSERT INTO branches VALUES ($1, $2) ON CONFLICT DO NOTHING";
        Ok(database.execute(insert, &[&self.xid, &refusal]).await? == 1)
    }

    /// `None` unless the branch was committed, refused or rolled back.
    async fn ending(&self, database: &Client) -> Result<Option<Outcome>, Error> {
        let row = database.query_opt("SELECT refusal FROM branches WHERE xid = $1", &[&self.xid]).await?;
        Ok(row.map(|row| row.get::<_, Option<String>>(0).map_or(Ok(()), Err)))
    }

    async fn end_if_prepared(&self, database: &Client, verb: &str) -> Result<(), Error> {
        match database.batch_execute(&format!("{verb} PREPARED '{}'", self.xid)).await {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_OBJECT) => Ok(()),
            result => result,
        }
    }
}

async fn debit(database: &Client, body: &[u8]) -> Result<Outcome, Error> {
    let Ok(Debit { account, amount: amount @ 1.. }) = serde_json::from_slice(body) else {
        return Ok(Err("invalid_body".into()));
    };
    let update = "UPDATE accounts SET balance = balance - $1 WHERE name = $2 AND balance >= $1";
    let is_debited = database.execute(update, &[&amount, &account]).await? == 1;
    Ok(if is_debited { Ok(()) } else { Err("insufficient_funds".into()) })
}
