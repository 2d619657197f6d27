//! Records, and the hash that links each to all before it. Neither depends on how they were batched.

use ledger::for_audit::{Effect, effects};
use once::{
    Fault, Tx,
    journal::{self, Entry},
    store::{Cell, Value, to_json},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// How many events are read at a time.
pub const BATCH: i64 = 2_000;

/// An event's sequence, time, type and data, and its effects on the ledger if they could be read.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Record(pub i64, i64, String, pub String, pub Option<Vec<Effect>>);

/// In hex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(rename = "AuditHash", with = "String")]
pub struct Hash([u8; 32]);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "AuditHead")]
pub struct Head {
    /// Of the last event in the chain.
    pub sequence: i64,
    pub hash: Hash,
    /// How many events the chain has.
    #[serde(default)]
    pub events: i64,
}

impl Hash {
    pub fn then(self, text: &str) -> Self {
        Self(Sha256::new().chain_update(self.0).chain_update(text).finalize().into())
    }
}

impl From<Hash> for String {
    fn from(Hash(bytes): Hash) -> Self {
        bytes.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl TryFrom<String> for Hash {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pairs = text.as_bytes().chunks(2).map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok());
        let bytes = pairs.collect::<Option<Vec<_>>>().and_then(|bytes| bytes.try_into().ok());
        bytes.filter(|_| text.len() == 64).map(Self).ok_or_else(|| "a hash is 64 hex digits".into())
    }
}

impl Cell for Hash {
    fn to_value(&self) -> Value {
        Value::Text((*self).into())
    }

    /// One that has been damaged matches no other, and so is reported like any wrong hash.
    fn from_value(value: Value) -> Result<Self, String> {
        Ok(String::from_value(value)?.try_into().unwrap_or_default())
    }
}

impl Head {
    pub fn link(&mut self, sequence: i64, line: &str) {
        *self = Self { sequence, hash: self.hash.then(line), events: self.events + 1 };
    }
}

impl Record {
    /// From the main database, as it is now.
    pub fn after(tx: &mut Tx, sequence: i64, count: i64) -> Result<Vec<Self>, Fault> {
        let entries = journal::after(tx, sequence, count)?;
        let effects = effects(tx, &entries);
        let record = |(Entry { sequence, at, kind, data, .. }, effects)| Self(sequence, at.ms(), kind, data, effects);
        Ok(entries.into_iter().zip(effects).map(record).collect())
    }

    pub fn line(&self) -> String {
        to_json(self)
    }

    pub fn effects(&self) -> &[Effect] {
        self.4.as_deref().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Kept heads outlive releases. The value is `(head -c 32 /dev/zero; printf '[1,2,"k","7",[]]') | sha256sum`.
    #[test]
    fn the_chain_never_changes() {
        let mut head = Head::default();
        head.link(1, &Record(1, 2, "k".into(), "7".into(), Some(Vec::new())).line());
        assert_eq!(String::from(head.hash), "d5f4c7d6fb0d939444a58b6319c8660ba27c0a6e7de2d973fe1378be11d4ff06");
    }
}
