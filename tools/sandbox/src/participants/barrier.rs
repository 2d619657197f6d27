//! Makes calls safe to repeat, delay and reorder: each is recorded in the same transaction as its effect.

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Call,
    reply::{self, Reply},
};

pub(super) const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS barrier (
    gid TEXT, branch_id TEXT, phase TEXT, done INTEGER NOT NULL, request BLOB NOT NULL, reply BLOB NOT NULL,
    PRIMARY KEY (gid, branch_id, phase)
)";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Check,
    Act,
    Confirm,
    Undo,
}

impl Phase {
    pub fn of(trans_type: &str, op: &str) -> Option<Self> {
        match (trans_type, op) {
            ("tcc", "check") => Some(Self::Check),
            ("saga", "action") | ("tcc", "try") | ("bank", "freeze" | "remit") => Some(Self::Act),
            ("tcc", "confirm") | ("bank", "settle") => Some(Self::Confirm),
            ("saga", "compensate") | ("tcc", "cancel") | ("bank", "unfreeze") => Some(Self::Undo),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Check => "check",
            Self::Act => "act",
            Self::Confirm => "confirm",
            Self::Undo => "undo",
        }
    }
}

pub(super) enum Failure {
    Refused(&'static str),
    Database(rusqlite::Error),
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error)
    }
}

pub(super) fn require(condition: bool, otherwise: &'static str) -> Result<(), Failure> {
    if condition { Ok(()) } else { Err(Failure::Refused(otherwise)) }
}

/// A bad body is a refusal, since asking again cannot mend it.
pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|_| Failure::Refused("invalid_body"))
}

struct Record {
    done: bool,
    request: Vec<u8>,
    reply: Vec<u8>,
}

impl Record {
    fn into_reply(self) -> Reply {
        let status = if self.done { http::StatusCode::OK } else { http::StatusCode::CONFLICT };
        reply::with_body(status, "application/json", self.reply)
    }
}

/// Runs `effect` at most once. To confirm or undo, it is given the body that was acted on, so that it ends exactly
/// what was begun.
pub(super) fn pass(
    database: &mut Connection,
    call: &Call,
    phase: Phase,
    effect: impl FnOnce(&Connection, &[u8]) -> Result<Value, Failure>,
) -> rusqlite::Result<Reply> {
    let mut transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if let Some(first) = find(&transaction, call, phase)? {
        return Ok(first.into_reply());
    }
    let acted = find(&transaction, call, Phase::Act)?.filter(|record| record.done);
    let confirmed = find(&transaction, call, Phase::Confirm)?.is_some_and(|record| record.done);
    let undone = find(&transaction, call, Phase::Undo)?.is_some_and(|record| record.done);

    let savepoint = transaction.savepoint()?;
    let outcome = match (phase, acted) {
        _ if undone => Err(Failure::Refused("already_undone")),
        (Phase::Check | Phase::Act, _) => effect(&savepoint, &call.body),
        // The coordinator's mistake. Recording it would block the confirmation that may rightly follow.
        (Phase::Confirm, None) => return Ok(reply::refused("nothing_to_confirm")),
        (Phase::Undo, _) if confirmed => Err(Failure::Refused("already_confirmed")),
        // Nothing to undo yet. This call's record is the marker that turns the late one away.
        (Phase::Undo, None) => Ok(json!({})),
        (Phase::Confirm | Phase::Undo, Some(acted)) => effect(&savepoint, &acted.request),
    };
    let (done, reply) = match outcome {
        Ok(body) => savepoint.commit().map(|()| (true, reply::done(&body)))?,
        // Finishing without a commit takes back whatever the effect wrote before it refused.
        Err(Failure::Refused(reason)) => savepoint.finish().map(|()| (false, reply::refused(reason)))?,
        Err(Failure::Database(error)) => return Err(error),
    };
    let record = params![call.gid, call.branch_id, phase.name(), done, call.body, reply.body()];
    transaction.prepare_cached("INSERT INTO barrier VALUES (?, ?, ?, ?, ?, ?)")?.execute(record)?;
    transaction.commit()?;
    Ok(reply)
}

fn find(database: &Connection, call: &Call, phase: Phase) -> rusqlite::Result<Option<Record>> {
    database
        .prepare_cached("SELECT done, request, reply FROM barrier WHERE gid = ? AND branch_id = ? AND phase = ?")?
        .query_row(params![call.gid, call.branch_id, phase.name()], |row| {
            Ok(Record { done: row.get(0)?, request: row.get(1)?, reply: row.get(2)? })
        })
        .optional()
}
