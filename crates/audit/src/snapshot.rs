//! Copies of the audit ledger's balances at one place in the chain. The main database is not involved in taking one.

use ledger::AccountNumber;
use once::{Fault, Tx, params, store::to_json};

use crate::{
    chain::{Hash, Head},
    replay::{Replay, Standing},
    vault::{self, Balance},
};

/// Or as many as there are accounts, so that snapshots never cost more than the events between them.
const EVENTS_BETWEEN: i64 = 25_000;
const KEPT: i64 = 3;
const ACCOUNTS_A_PART: i64 = 10_000;

once::row! {
    pub struct Snapshot in "snapshots" {
        sequence: i64,
        hash: Hash,
        events: i64,
        accounts: i64,
        /// Of the head and then each part.
        digest: Hash,
    }
}

once::record! {
    struct Part in "snapshot_parts" {
        sequence: i64,
        part: i64,
        balances: String,
    }
}

pub fn newest_first(tx: &mut Tx) -> Result<Vec<Snapshot>, Fault> {
    tx.scan("ORDER BY sequence DESC", vec![])
}

pub fn is_due(tx: &mut Tx, head: &Head) -> Result<bool, Fault> {
    let (events, accounts) = newest_first(tx)?.first().map_or((0, 0), |last| (last.events, last.accounts));
    Ok(head.events - events >= EVENTS_BETWEEN.max(accounts))
}

pub fn take(tx: &mut Tx) -> Result<Head, Fault> {
    let (head, earlier) = (vault::head(tx)?, newest_first(tx)?);
    for old in earlier
        .iter()
        .filter(|it| it.sequence != head.sequence)
        .skip(KEPT as usize - 1)
        .chain(earlier.iter().find(|it| it.sequence == head.sequence))
    {
        tx.query("DELETE FROM snapshot_parts WHERE sequence = ?1", params![old.sequence])?;
        tx.delete::<Snapshot>(old.sequence);
    }
    let (mut digest, mut accounts, mut after) = (Hash::default().then(&to_json(&head)), 0, AccountNumber(i64::MIN));
    loop {
        let rows =
            tx.scan::<Balance>("WHERE account > ?1 ORDER BY account LIMIT ?2", params![after, ACCOUNTS_A_PART])?;
        let Some(last) = rows.last() else { break };
        let balances = to_json(&rows.iter().map(|row| (row.account, row.funds())).collect::<Vec<_>>());
        (digest, after, accounts) = (digest.then(&balances), last.account, accounts + rows.len() as i64);
        tx.append(Part { sequence: head.sequence, part: accounts, balances });
    }
    tx.put(Snapshot { sequence: head.sequence, hash: head.hash, events: head.events, accounts, digest });
    Ok(head)
}

impl Snapshot {
    pub fn head(&self) -> Head {
        Head { sequence: self.sequence, hash: self.hash, events: self.events }
    }

    /// None if it is damaged.
    pub fn load(&self, tx: &mut Tx) -> Result<Option<Replay>, Fault> {
        let (mut replay, mut digest, mut after) = (Replay::default(), Hash::default().then(&to_json(&self.head())), 0);
        let next = "WHERE sequence = ?1 AND part > ?2 ORDER BY part LIMIT 1";
        while let Some(Part { part, balances, .. }) = tx.scan(next, params![self.sequence, after])?.pop() {
            let rows: Vec<(AccountNumber, [i64; 3])> = serde_json::from_str(&balances).unwrap_or_default();
            replay
                .accounts
                .extend(rows.into_iter().map(|(account, funds)| (account, Standing { funds, ..Standing::default() })));
            (digest, after) = (digest.then(&balances), part);
        }
        Ok(Some(replay).filter(|_| digest == self.digest))
    }
}
