//! Checks the body of a transfer, whether it came alone or in a batch. Nothing here depends on stored state.

use std::collections::BTreeMap;

use locks::Fence;
use once::{Command, Problem, Stop, Tx, web::Reply};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{AccountId, Amount, Move, Posting, amount::MAX, post};

const MAX_LEGS: usize = 100;
const MAX_HOLD_MS: i64 = 366 * once::DAY_MS;
const REFERENCE_CHARS: usize = 255;
const METADATA_BYTES: usize = 8 << 10;
/// Many parsers stop at 64 or 128 levels, ours among them, and an event puts a few more around it.
const METADATA_DEPTH: usize = 32;

/// It has either `from`, `to` and `amount`, or `legs`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TransferRequest {
    /// Only in a batch. A single transfer's key is its header.
    pub idempotency_key: Option<String>,
    from: Option<AccountId>,
    to: Option<AccountId>,
    amount: Option<Amount>,
    /// Up to 100, which take effect together or not at all.
    legs: Option<Vec<Move>>,
    /// Reserves the amounts until the transfer is committed or rolled back.
    hold: Option<Hold>,
    /// Refuses the transfer unless these accounts are at these versions.
    if_version: Option<BTreeMap<AccountId, i64>>,
    /// Refuses the transfer unless this token still holds this lock.
    fence: Option<Fence>,
    /// Your own text to find it by. It need not be unique.
    reference: Option<String>,
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    metadata: Option<Box<RawValue>>,
    /// Gives the answer and writes nothing. It needs no idempotency key, and ignores one.
    dry_run: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Hold {
    /// Up to 366 days.
    expires_in_ms: i64,
}

pub struct MakeTransfer {
    posting: Posting,
    pub dry_run: bool,
}

impl TransferRequest {
    pub fn check(self) -> Result<MakeTransfer, Problem> {
        let moves = match (self.from, self.to, self.amount, self.legs) {
            (Some(from), Some(to), Some(amount), None) => vec![Move { from, to, amount }],
            (None, None, None, Some(legs)) => legs,
            _ => return Err(Problem::malformed("Send either all of `from`, `to` and `amount`, or only `legs`.")),
        };
        let (hold_ms, if_version) = (self.hold.map(|hold| hold.expires_in_ms), self.if_version.unwrap_or_default());
        if !(1..=MAX_LEGS).contains(&moves.len()) || if_version.len() > 2 * MAX_LEGS {
            let rule = format!("A transfer has 1 to {MAX_LEGS} `legs`, and {} accounts in `if_version`.", 2 * MAX_LEGS);
            return Err(Problem::malformed(rule));
        }
        if hold_ms.is_some_and(|ms| !(1..=MAX_HOLD_MS).contains(&ms)) {
            return Err(Problem::malformed(format!("`expires_in_ms` must be from 1 to {MAX_HOLD_MS}.")));
        }
        let notes = notes(self.reference, self.metadata)?;
        for Move { from, to, .. } in &moves {
            if from == to {
                return Err(Problem::new(422, "same_account", format!("{:?} is both payer and payee.", **from)));
            }
            if from.is_system() || to.is_mirror() {
                return Err(Problem::new(
                    422,
                    "reserved_account",
                    "Only Onceward draws on an account under `system:`, or pays into that of a bank or of stock.",
                ));
            }
        }
        let posting = Posting { moves, hold_ms, if_version, fence: self.fence, ..notes };
        Ok(MakeTransfer { posting, dry_run: self.dry_run.unwrap_or(false) })
    }

    /// For a step of a flow, which has its own key and its own hold.
    pub fn check_as_step(self) -> Result<Posting, Problem> {
        if self.idempotency_key.is_some() || self.hold.is_some() || self.dry_run.is_some() {
            return Err(Problem::malformed("A step's `transfer` takes no `idempotency_key`, `hold` or `dry_run`."));
        }
        Ok(self.check()?.posting)
    }
}

impl Command for MakeTransfer {
    type Output = Reply;

    fn prefetch(&self, tx: &mut Tx) {
        self.posting.prefetch(tx);
    }

    fn decide(&self, tx: &mut Tx) -> Result<Reply, Stop> {
        if !self.dry_run {
            return Ok(Reply::json(201, &post(tx, &self.posting)?));
        }
        let mut view = tx.rehearse(|tx| post(tx, &self.posting))?;
        view.id = None;
        Ok(Reply::json(201, &view))
    }
}

/// A posting with only the caller's reference and metadata.
pub fn notes(reference: Option<String>, metadata: Option<Box<RawValue>>) -> Result<Posting, Problem> {
    if reference.as_ref().is_some_and(|text| text.chars().count() > REFERENCE_CHARS || text.contains('\0')) {
        return Err(Problem::malformed(format!("`reference` has at most {REFERENCE_CHARS} characters, and no NUL.")));
    }
    let metadata = metadata.map(|json| json.get().to_owned());
    if metadata.as_ref().is_some_and(|json| !json.starts_with('{') || json.len() > METADATA_BYTES) {
        return Err(Problem::malformed(format!("`metadata` must be a JSON object of at most {METADATA_BYTES} bytes.")));
    }
    metadata.as_deref().map_or(Ok(()), check_readable)?;
    Ok(Posting { reference, metadata, ..Posting::default() })
}

/// Metadata is kept as text and parsed for each event, where one that failed would stop the feed for good.
fn check_readable(metadata: &str) -> Result<(), Problem> {
    let cause = match serde_json::from_str(metadata) {
        Ok(value) if depth(&value) <= METADATA_DEPTH => return Ok(()),
        Ok(_) => "it is deeper".into(),
        Err(cause) => cause.to_string(),
    };
    let rule = format!("at most {METADATA_DEPTH} levels, numbers that fit a double, and whole Unicode characters");
    Err(Problem::malformed(format!("`metadata` has {rule}: {cause}.")))
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// The amounts of a partial commit or reversal, one a leg. None means all.
pub fn parts(amount: Option<Amount>, amounts: Option<Vec<i64>>) -> Result<Option<Vec<i64>>, Problem> {
    match (amount, amounts) {
        (amount, None) => Ok(amount.map(|amount| vec![amount.units()])),
        (None, Some(all)) if all.iter().all(|it| (0..=MAX).contains(it)) && all.iter().any(|it| *it > 0) => {
            Ok(Some(all))
        }
        (None, Some(_)) => Err(Problem::malformed(format!("`amounts` are from 0 to {MAX}, and not all 0."))),
        (Some(_), Some(_)) => Err(Problem::malformed("Send `amount` or `amounts`, and not both.")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metadata_that_no_event_could_show_is_refused() {
        let status = |json: &str| {
            let metadata = RawValue::from_string(format!(r#"{{"m":{json}}}"#)).unwrap();
            notes(None, Some(metadata)).err().map(|problem| problem.status)
        };
        let arrays = |count| "[".repeat(count) + &"]".repeat(count);
        for json in [&arrays(31), "1e308", "100000000000000000001", r#""\ud83d\ude00""#] {
            assert_eq!(status(json), None, "{json}");
        }
        for json in [&arrays(32), &arrays(4_000), "1e999", r#""\ud83d""#] {
            assert_eq!(status(json), Some(400), "{json}");
        }
    }
}
