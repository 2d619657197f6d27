//! Takes a person's name out of the replies that are stored under keys. The keys themselves stay in force.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::{
    Fault, Node, Stop, Timestamp, Tx,
    outbox::{Next, Setback, Task},
    params,
};

/// No index finds a name in a reply, so all are read: this many a step, and without the lock.
const KEYS_A_STEP: i64 = 20_000;

crate::row! {
    /// A used key, as the one thing that may change it sees it.
    struct Redacted in "idempotency_keys" {
        name: String,
        fingerprint: i64,
        status: i64,
        body: String,
        created_at: Timestamp,
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Redact {
    number: i64,
    /// Each text, and what takes its place.
    replacements: Vec<(String, String)>,
    /// A later reply is about whoever has the name now.
    until: Timestamp,
    after: String,
}

pub struct Matches {
    names: Vec<String>,
    /// The last key read, unless that was the last of all.
    reached: Option<String>,
}

impl Redact {
    pub fn start(tx: &mut Tx, replacements: Vec<(String, String)>) -> Result<(), Fault> {
        let number = tx.next_number();
        tx.schedule(&Self { number, replacements, until: tx.now(), after: String::new() }, tx.now())
    }

    fn search(&self, tx: &mut Tx) -> Result<Matches, Stop> {
        let step = format!(
            "SELECT name, body, created_at FROM idempotency_keys WHERE name > ?1 ORDER BY name LIMIT {KEYS_A_STEP}"
        );
        let last = format!(
            "SELECT name FROM idempotency_keys WHERE name > ?1 ORDER BY name LIMIT 1 OFFSET {}",
            KEYS_A_STEP - 1
        );
        let holding =
            format!("SELECT name FROM ({step}) AS step WHERE created_at <= ?2 AND replace(body, ?3, '') <> body");
        let mut names = Vec::new();
        for (text, _) in &self.replacements {
            for mut row in tx.query(&holding, params![self.after, self.until, *text])? {
                names.push(row.take("name")?);
            }
        }
        Ok(Matches { names, reached: tx.scalar(&last, params![self.after])? })
    }
}

impl Task for Redact {
    const KIND: &'static str = "redact_replies";
    const MAX_IN_FLIGHT: i64 = 1;
    const MAX_ATTEMPTS: i64 = 20;
    type Outcome = Matches;

    fn name(&self) -> String {
        self.number.to_string()
    }

    async fn call(&self, node: &Rc<Node>, _: i64) -> Result<Matches, Setback> {
        Ok(node.read(|tx| self.search(tx)).await?)
    }

    fn settle(&self, matches: &Matches, tx: &mut Tx) -> Result<Next, Stop> {
        matches.names.iter().for_each(|name| tx.want::<Redacted>(name));
        for name in &matches.names {
            let key: Redacted = tx.require(name)?;
            let body = self.replacements.iter().fold(key.body, |body, (text, instead)| body.replace(text, instead));
            tx.put(Redacted { body, ..key });
        }
        if let Some(after) = matches.reached.clone() {
            let number = tx.next_number();
            tx.schedule(&Self { number, after, ..self.clone() }, tx.now())?;
        }
        Ok(Next::Done)
    }
}
