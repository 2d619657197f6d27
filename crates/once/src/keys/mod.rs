//! Idempotency keys. A key, its request's fingerprint and the reply are written with the effect, or not at all.

mod redact;

pub use redact::Redact;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{Command, Fault, Problem, Stop, Timestamp, Tx, limits::KEY_CHARS, store::to_json, web::Reply};

crate::row! {
    struct UsedKey in "idempotency_keys" write_once {
        name: String,
        fingerprint: i64,
        status: i64,
        body: String,
        created_at: Timestamp,
    }
}

#[derive(Clone, Debug)]
pub struct Key {
    name: String,
    fingerprint: i64,
}

impl Key {
    /// A JSON `body` comes as a [`serde_json::Value`], which has its keys sorted and its white space dropped.
    pub fn new(name: String, path: &str, body: &impl Serialize) -> Result<Self, Problem> {
        if !(1..=KEY_CHARS).contains(&name.chars().count()) || name.chars().any(char::is_control) {
            let rule = format!("An idempotency key has 1 to {KEY_CHARS} characters, none of them a control character.");
            return Err(Problem::malformed(rule));
        }
        let digest = Sha256::digest(to_json(&("POST", path, body)));
        Ok(Self { name, fingerprint: i64::from_be_bytes(std::array::from_fn(|index| digest[index])) })
    }

    pub fn missing() -> Problem {
        let advice = "This request needs an Idempotency-Key. Choose one for each action, and send it with every retry.";
        Problem::new(400, "idempotency_key_missing", advice)
    }

    /// The id in the reply that is stored under a key, if it has one.
    pub fn made_id(tx: &mut Tx, name: &String) -> Result<Option<String>, Fault> {
        #[derive(serde::Deserialize)]
        struct Made {
            id: String,
        }
        Ok(tx.get::<UsedKey>(name)?.and_then(|used| serde_json::from_str(&used.body).ok()).map(|Made { id }| id))
    }

    pub fn prefetch(&self, tx: &mut Tx) {
        tx.want::<UsedKey>(&self.name);
    }

    pub fn is_used(&self, tx: &mut Tx) -> Result<bool, Fault> {
        Ok(tx.get::<UsedKey>(&self.name)?.is_some())
    }

    /// Names what the request makes. It is the same after a restore from backup, and differs between deployments.
    pub fn digest(&self, tx: &Tx) -> u128 {
        let digest = Sha256::digest(to_json(&(tx.deployment(), &self.name, self.fingerprint)));
        u128::from_be_bytes(std::array::from_fn(|index| digest[index]))
    }

    /// Runs `work` the first time, and gives its reply ever after.
    pub fn once(&self, tx: &mut Tx, work: impl FnOnce(&mut Tx) -> Result<Reply, Stop>) -> Result<Reply, Stop> {
        if let Some(used) = tx.get::<UsedKey>(&self.name)? {
            if used.fingerprint != self.fingerprint {
                return Err(reused().into());
            }
            return Ok(Reply::replay(used.status as u16, used.body));
        }
        let reply = match tx.attempt(work) {
            // A batch can hold an item under the batch's own key.
            Ok(_) if tx.get::<UsedKey>(&self.name)?.is_some() => return Err(reused().into()),
            Ok(reply) => reply,
            // The state may change, but the answer to this request must not.
            Err(Stop::Refuse(problem)) if matches!(problem.status, 404 | 409 | 422) => problem.into(),
            Err(other) => return Err(other),
        };
        tx.put(UsedKey {
            name: self.name.clone(),
            fingerprint: self.fingerprint,
            status: reply.status.into(),
            body: reply.body.clone(),
            created_at: tx.now(),
        });
        Ok(reply)
    }
}

fn reused() -> Problem {
    Problem::new(422, "idempotency_key_reused", "This key was used for a different request. Choose a new key.")
}

/// A command that runs once under its key.
pub struct Keyed<C>(pub Key, pub C);

impl<C: Command<Output = Reply>> Command for Keyed<C> {
    type Output = Reply;

    fn token(&self) -> Option<String> {
        Some(format!("key:{}", self.0.name))
    }

    fn weight(&self) -> usize {
        self.1.weight()
    }

    fn prefetch(&self, tx: &mut Tx) {
        self.0.prefetch(tx);
        self.1.prefetch(tx);
    }

    fn decide(&self, tx: &mut Tx) -> Result<Reply, Stop> {
        self.0.once(tx, |tx| self.1.decide(tx))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fingerprint(path: &str, body: &str) -> i64 {
        Key::new("k".into(), path, &serde_json::from_str::<serde_json::Value>(body).unwrap()).unwrap().fingerprint
    }

    /// Stored keys outlive releases. The value is the start of `printf '["POST","/x",{"a":1,"b":2}]' | sha256sum`.
    #[test]
    fn the_fingerprint_never_changes_and_ignores_only_layout() {
        assert_eq!(fingerprint("/x", r#"{ "b": 2, "a": 1 }"#) as u64, 0x982c47894e403535);
        let file = Key::new("k".into(), "/x", &format_args!("q=1{}", "é\n".as_bytes().escape_ascii())).unwrap();
        assert_eq!(file.fingerprint, fingerprint("/x", r#""q=1\\xc3\\xa9\\n""#));
        assert_ne!(fingerprint("/x", r#"{"a":1,"b":3}"#), fingerprint("/x", r#"{"a":1,"b":2}"#));
        assert_ne!(fingerprint("/y", r#"{"a":1,"b":2}"#), fingerprint("/x", r#"{"a":1,"b":2}"#));
    }
}
