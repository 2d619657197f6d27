//! Leases what is due, as far as each lane has room.
//!
//! It runs at the end of every commit, for the lanes that the commit touched. So a task is leased by the commit that
//! makes it, or by the one that ends the call ahead of it, and leasing costs no sync of its own.

use std::collections::{BTreeMap, BTreeSet};

use super::{Kinds, TaskKind, lease::Job, task::TaskRow};
use crate::{Fault, Timestamp, Tx, params};

/// How much a destination may be asked to do at once.
#[derive(Clone, Copy)]
pub struct Terms {
    pub max_in_flight: i64,
    pub lease_ms: i64,
}

/// A change to one task, or with no `id` a reason to look at its lane.
#[derive(Clone)]
pub struct Touch {
    pub(super) lane: String,
    pub(super) id: Option<String>,
    /// Leases begun, less leases ended.
    pub(super) leases: i64,
    /// Set if it left work waiting.
    pub(super) due_at: Option<Timestamp>,
}

#[derive(Default)]
pub struct Leased {
    pub jobs: Vec<Job>,
    /// When the drainer must next look, because of this commit.
    pub wake_at: Option<Timestamp>,
}

/// One lane's share of a commit.
#[derive(Default)]
struct Lane {
    /// Calls in flight. Those of earlier commits are added once `surveyed`.
    in_flight: i64,
    surveyed: bool,
    /// The ids of tasks that may be due, oldest first.
    waiting: Vec<String>,
    /// Tasks that this commit has taken out of the queue, and that the database still has there.
    withdrawn: i64,
    /// More may be due than were read.
    has_more: bool,
}

/// `runs` gives the kind of a lane that this instance can run.
pub fn lease_touched(tx: &mut Tx, runs: impl Fn(&str) -> Option<&'static TaskKind>) -> Result<Leased, Fault> {
    let (mut lanes, mut leased) = (BTreeMap::<String, Lane>::new(), Leased::default());
    let mut wake = |due| leased.wake_at = leased.wake_at.into_iter().chain(due).min();
    // Preparing a task may end it and make others.
    while !tx.aftermath.touches.is_empty() {
        let mut touched = BTreeMap::new();
        for Touch { lane, id, leases, due_at } in std::mem::take(&mut tx.aftermath.touches) {
            match runs(&lane) {
                None => wake(due_at),
                Some(kind) => {
                    let state = lanes.entry(lane.clone()).or_default();
                    state.in_flight += leases;
                    state.withdrawn += i64::from(leases == 0 && due_at.is_none());
                    state.waiting.extend(id.filter(|_| due_at.is_some_and(|due_at| due_at <= tx.now())));
                    wake(due_at.filter(|due_at| *due_at > tx.now()));
                    touched.insert(lane, kind);
                }
            }
        }
        for (name, kind) in touched {
            let (lane, terms) = (lanes.entry(name.clone()).or_default(), kind.terms(tx, &name));
            let rows = lane.take(tx, &name, terms)?;
            wake(Some(tx.now()).filter(|_| lane.has_more && lane.in_flight < terms.max_in_flight));
            leased.jobs.extend((kind.start)(tx, rows));
        }
    }
    Ok(leased)
}

impl Lane {
    fn take(&mut self, tx: &mut Tx, name: &String, terms: Terms) -> Result<Vec<TaskRow>, Fault> {
        let now = tx.now();
        if !std::mem::replace(&mut self.surveyed, true) {
            let Survey { in_flight, has_due } = survey(tx, name)?;
            self.in_flight += in_flight;
            let room = terms.max_in_flight - self.in_flight;
            self.has_more = has_due;
            if has_due && room > 0 {
                let due = "WHERE kind = ?1 AND due_at <= ?2 ORDER BY due_at LIMIT ?3";
                let backlog = tx.select::<TaskRow>(due, params![*name, now, room + self.withdrawn])?;
                self.has_more = backlog.len() as i64 >= room;
                self.waiting.splice(..0, backlog.into_iter().map(|row| row.id));
            }
        }
        let (mut rows, mut waiting) = (Vec::new(), std::mem::take(&mut self.waiting).into_iter());
        while self.in_flight < terms.max_in_flight {
            let Some(id) = waiting.next() else { break };
            // This commit may have settled or leased it.
            if let Some(row) = tx.get::<TaskRow>(&id)?.filter(|row| row.due_at.is_some_and(|due_at| due_at <= now)) {
                let (due_at, fence) = (Some(now.plus_ms(terms.lease_ms)), Some(tx.next_number()));
                let row = TaskRow { due_at, fence, attempts: row.attempts + 1, ..row };
                tx.put(row.clone());
                rows.push(row);
                self.in_flight += 1;
            }
        }
        self.waiting = waiting.collect();
        Ok(rows)
    }
}

struct Survey {
    in_flight: i64,
    has_due: bool,
}

fn survey(tx: &mut Tx, lane: &String) -> Result<Survey, Fault> {
    let query = "SELECT (SELECT count(*) FROM tasks WHERE fence IS NOT NULL AND kind = ?1 AND due_at > ?2), \
        (SELECT min(due_at) FROM tasks WHERE kind = ?1 AND due_at <= ?2)";
    let mut row = tx.query(query, params![*lane, tx.now()])?.remove(0);
    Ok(Survey { in_flight: row.take("count")?, has_due: row.take::<Option<Timestamp>>("due_at")?.is_some() })
}

#[derive(Default)]
pub struct Outlook {
    /// Lanes with work that is due and room for it.
    pub ready: BTreeSet<String>,
    /// When a task that is not due yet will be, or a lease will lapse.
    pub next_due: Option<Timestamp>,
}

pub fn outlook(tx: &mut Tx, kinds: Kinds) -> Result<Outlook, Fault> {
    let (mut outlook, mut lane, now) = (Outlook::default(), String::new(), tx.now());
    // Stepping through the index costs the same whatever the backlog.
    let next = "SELECT kind, due_at FROM tasks WHERE due_at IS NOT NULL AND kind > ?1 ORDER BY kind, due_at LIMIT 1";
    while let Some(mut first) = tx.query(next, params![lane])?.pop() {
        lane = first.take("kind")?;
        let mut later = first.take::<Option<Timestamp>>("due_at")?;
        if later <= Some(now) {
            let kind = TaskKind::find(kinds, &lane).unwrap_or(&TaskKind::UNKNOWN);
            if survey(tx, &lane)?.in_flight < kind.terms(tx, &lane).max_in_flight {
                outlook.ready.insert(lane.clone());
            }
            later = tx.scalar("SELECT min(due_at) FROM tasks WHERE kind = ?1 AND due_at > ?2", params![lane, now])?;
        }
        outlook.next_due = outlook.next_due.into_iter().chain(later).min();
    }
    Ok(outlook)
}
