//! Replays the audit ledger and holds the main one against it, in short steps beside live traffic.
//!
//! No step keeps a snapshot open for the next. Each first brings the replay up to the moment that it is reading, so
//! every page is judged against that same moment. Memory grows with the accounts, and not with the journal.

use ledger::for_audit::TransferNumber;
use once::{Fault, Node, Stop, Tx, params, store::Mode};

use crate::{
    chain::{BATCH, Head, Record},
    checks::{AccountCheck, EntryCheck, Excess, Expected, Finding, Kind, VaultCheck, check_holds},
    follow::follow,
    replay::Replay,
    snapshot,
    vault::{self, Block, Vault},
};

enum Stage {
    Accounts(AccountCheck),
    Entries(EntryCheck),
    Vault(VaultCheck),
    Done,
}

pub struct Inspection {
    /// A rebuild looks at the accounts alone.
    is_rebuild: bool,
    /// A head that was kept elsewhere, until the replay has reached it.
    kept: Option<Head>,
    replay: Replay,
    head: Head,
    /// The sequence that the replay started from.
    start: i64,
    replayed: i64,
    stage: Stage,
}

#[derive(Default)]
pub struct Progress {
    pub found: Vec<Finding>,
    pub excesses: Vec<Excess>,
    pub start: i64,
    pub replayed: i64,
    pub head: Head,
    pub is_done: bool,
}

impl Inspection {
    pub fn from_the_start(node: &Node, is_rebuild: bool, kept: Option<Head>) -> Self {
        let (replay, stage) =
            (Replay { salt: node.host.random(), ..Replay::default() }, Stage::Accounts(AccountCheck::default()));
        Self { is_rebuild, kept, replay, head: Head::default(), start: 0, replayed: 0, stage }
    }

    /// A snapshot that is damaged, or is not of this chain, is passed over.
    pub async fn from_a_snapshot(node: &Node) -> Result<Self, Stop> {
        let newest_good = |tx: &mut Tx| {
            for snapshot in snapshot::newest_first(tx)? {
                let is_linked = tx.get::<Block>(&snapshot.sequence)?.is_some_and(|block| block.hash == snapshot.hash);
                if let Some(replay) = snapshot.load(tx)?.filter(|_| is_linked) {
                    return Ok(Some((snapshot.head(), replay)));
                }
            }
            Ok(None)
        };
        let (head, replay) = Vault::of(node)?.transact(Mode::Read, newest_good).await?.unwrap_or_default();
        Ok(Self { head, replay, start: head.sequence, ..Self::from_the_start(node, true, None) })
    }

    /// After an error it is of no more use.
    pub async fn step(&mut self, node: &Node) -> Result<Progress, Stop> {
        let is_following = follow(node).await?;
        let read = |tx: &mut Tx| {
            // A quiet journal has many small blocks, and a restore leaves a gap before the next.
            let near = "WHERE last > ?1 AND last <= ?2 ORDER BY last";
            let mut blocks =
                tx.scan::<Block>(near, params![self.head.sequence, self.head.sequence.saturating_add(2 * BATCH)])?;
            if blocks.is_empty() {
                blocks = tx.scan("WHERE last > ?1 ORDER BY last LIMIT 1", params![self.head.sequence])?;
            }
            let is_at_head = blocks.last().map_or(self.head.sequence, |last| last.last) == vault::head(tx)?.sequence;
            let balances = if let Stage::Vault(check) = &self.stage { Some(check.read(tx)?) } else { None };
            Ok((blocks, is_at_head, balances))
        };
        let (blocks, is_at_head, balances) = Vault::of(node)?.transact(Mode::Read, read).await?;
        let (mut progress, position) = (Progress::default(), self.head.sequence);
        if blocks.is_empty() && !is_at_head {
            return Err(Fault::Storage("the audit ledger was reset meanwhile".into()).into());
        }
        let copies: Vec<_> = blocks.iter().flat_map(|block| self.replay_block(block, &mut progress.found)).collect();
        let is_level = is_at_head && !is_following;
        node.read(|tx| Ok(self.judge_main(tx, position, &copies, is_level, &mut progress)?)).await?;
        // Whoever can write a snapshot could write a false one, so it changes nothing without a second witness.
        if self.start > 0 && progress.excesses.iter().any(|it| !it.entries_agree || it.funds[1..] != [0, 0]) {
            *self = Self::from_the_start(node, true, None);
            return Ok(Progress::default());
        }
        if let (Stage::Vault(check), Some(balances)) = (&mut self.stage, balances)
            && is_at_head
            && check.page(balances, &Expected(&self.replay, Replay::default()), &mut progress.found)
        {
            self.stage = Stage::Done;
        }
        let is_done = matches!(self.stage, Stage::Done);
        if let Some(kept) = self.kept.filter(|kept| is_done && *kept != Head::default()) {
            progress.found.push(broken(kept.sequence, "The chain has no event with the kept head's sequence."));
        }
        Ok(Progress { start: self.start, replayed: self.replayed, head: self.head, is_done, ..progress })
    }

    fn replay_block(&mut self, block: &Block, found: &mut Vec<Finding>) -> Vec<Record> {
        let (first, mut records) = (self.head.sequence + 1, Vec::new());
        for line in block.records.lines() {
            let record = serde_json::from_str::<Record>(line).ok();
            self.head.link(record.as_ref().map_or(self.head.sequence, |record| record.0), line);
            if self
                .kept
                .take_if(|kept| kept.sequence == self.head.sequence)
                .is_some_and(|kept| kept.hash != self.head.hash)
            {
                found.push(broken(
                    self.head.sequence,
                    "The chain does not give the kept head, so history up to here was rewritten.",
                ));
            }
            record.iter().for_each(|record| self.replay.apply(record));
            records.extend(record);
        }
        let stored = Head { sequence: block.last, hash: block.hash, events: block.events };
        if self.head != stored {
            found.push(broken(
                first,
                &format!("The audit ledger's records from here to event {} do not give their hash.", block.last),
            ));
        }
        // From the stored hash, so that one break is reported once.
        (self.head, self.replayed) = (stored, self.replayed + records.len() as i64);
        records
    }

    fn judge_main(
        &mut self,
        tx: &mut Tx,
        position: i64,
        copies: &[Record],
        is_level: bool,
        progress: &mut Progress,
    ) -> Result<(), Fault> {
        let limit = copies.len() as i64 + if is_level { BATCH } else { 1 };
        let mut originals = Record::after(tx, position, limit)?;
        let is_whole = (originals.len() as i64) < limit;
        let tail = originals.split_off(originals.partition_point(|record| record.0 <= self.head.sequence));
        progress.found.extend(disagreements(copies, &originals));
        if !is_level || !is_whole {
            return Ok(());
        }
        let expected = Expected(&self.replay, self.replay.after(&tail));
        match &mut self.stage {
            Stage::Accounts(check) => {
                let is_last = check.page(tx, &expected, &mut progress.found)?;
                progress.excesses = std::mem::take(&mut check.excesses);
                if is_last {
                    check_holds(tx, &expected, &mut progress.found);
                    self.stage = if self.is_rebuild { Stage::Done } else { Stage::Entries(EntryCheck::default()) };
                }
            }
            Stage::Entries(check) => {
                if check.page(tx, &expected, &mut progress.found)? {
                    self.stage = Stage::Vault(VaultCheck::default());
                }
            }
            Stage::Vault(_) | Stage::Done => {}
        }
        Ok(())
    }
}

fn broken(sequence: i64, detail: &str) -> Finding {
    Finding { sequence: Some(sequence), ..Finding::new(Kind::ChainBroken, None, detail) }
}

fn disagreements(copies: &[Record], originals: &[Record]) -> Vec<Finding> {
    let twin = |record: &Record, among: &[Record]| {
        among.binary_search_by_key(&record.0, |it| it.0).ok().map(|at| among[at] == *record)
    };
    let changed = copies.iter().filter_map(|copy| match twin(copy, originals) {
        None => Some((copy, "The journal has lost this event.")),
        Some(false) => Some((copy, "This event or its transfer has changed since the audit ledger copied it.")),
        Some(true) => {
            copy.4.is_none().then_some((copy, "This event's transfer is missing, or did not end as the event says."))
        }
    });
    let added = originals
        .iter()
        .filter(|it| twin(it, copies).is_none())
        .map(|it| (it, "The audit ledger does not have this event."));
    let finding = |(record, detail): (&Record, &str)| Finding {
        transfer: record.3.parse().ok().map(TransferNumber).filter(|_| record.4 != Some(Vec::new())),
        sequence: Some(record.0),
        ..Finding::new(Kind::LedgersDiffer, record.effects().first().map(|effect| effect.0), detail)
    };
    changed.chain(added).map(finding).collect()
}
