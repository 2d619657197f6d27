//! Copies the journal into the audit ledger. Its place is its own last block, so copying twice adds nothing and the
//! main database is only read.

use std::{
    cell::{Cell, RefCell},
    rc::{Rc, Weak},
};

use once::{Fault, Node, Problem, Stop, Timestamp, Tx, store::Mode};
use serde_json::json;

use crate::{
    chain::{BATCH, Record},
    replay::{Replay, Standing, touched},
    snapshot,
    vault::{self, Balance, Block, Vault},
};

const POLL_MS: i64 = 200;
/// Several ticks' worth, so that a late one leaves no gap.
const FOLLOW_MS: i64 = 20_000;
const BATON: &str = "audit-baton";

/// When the loop stops, and the baton that it took.
type Term = Cell<(Timestamp, Option<i64>)>;

/// The loop owns its term, so that the next tick starts another even if the host has cancelled it.
#[derive(Default)]
struct Follower(RefCell<Weak<Term>>);

/// The instance that was ticked last does the following.
pub fn keep_following(node: &Rc<Node>) {
    let (follower, node) = (node.state::<Follower>(), node.traced(None));
    let term = (node.host.now().plus_ms(FOLLOW_MS), node.host.tokens().increment(BATON, 1));
    if let Some(running) = follower.0.borrow().upgrade() {
        return running.set(term);
    }
    let term = Rc::new(Term::new(term));
    follower.0.replace(Rc::downgrade(&term));
    node.host.clone().spawn(Box::pin(async move {
        let lasts = |(until, baton)| node.host.now() < until && node.host.tokens().increment(BATON, 0) == baton;
        while lasts(term.get()) {
            match follow(&node).await {
                Ok(has_more) => node.host.sleep(if has_more { 1 } else { POLL_MS }).await,
                Err(stop) => {
                    node.log("error", "audit_failed", json!({"cause": Problem::from(stop).detail}));
                    break;
                }
            }
        }
    }));
}

/// Copies one batch, and returns whether it was full.
pub async fn follow(node: &Node) -> Result<bool, Stop> {
    let vault = Vault::of(node)?;
    let position = vault.transact(Mode::Read, vault::head).await?.sequence;
    let records = node
        .read(|tx| Ok(if tx.last_sequence() > position { Record::after(tx, position, BATCH)? } else { Vec::new() }))
        .await?;
    if !records.is_empty() && vault.transact(Mode::Write, |tx| append(tx, position, &records)).await? {
        vault.transact(Mode::Write, snapshot::take).await?;
    }
    Ok(records.len() as i64 == BATCH)
}

/// Returns whether a snapshot is due.
fn append(tx: &mut Tx, position: i64, records: &[Record]) -> Result<bool, Fault> {
    let mut head = vault::head(tx)?;
    if head.sequence != position {
        return Ok(false);
    }
    touched(records).for_each(|account| tx.want::<Balance>(&account));
    let (mut replay, mut lines) = (Replay::default(), String::new());
    for account in touched(records) {
        let funds = tx.get::<Balance>(&account)?.map(|stored| stored.funds()).unwrap_or_default();
        replay.accounts.insert(account, Standing { funds, ..Standing::default() });
    }
    for record in records {
        let line = record.line();
        head.link(record.0, &line);
        lines.extend([&line, "\n"]);
        replay.apply(record);
    }
    for (account, Standing { funds: [balance, held, incoming], .. }) in replay.accounts {
        tx.put(Balance { account, balance, held, incoming });
    }
    tx.put(Block { last: head.sequence, hash: head.hash, events: head.events, records: lines });
    snapshot::is_due(tx, &head)
}
