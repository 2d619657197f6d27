//! One lock: who holds it, who waits, and whose turn it is.

use once::{Fault, Json, Problem, Stop, Timestamp, Tx};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{HOLD_HISTOGRAM, WAIT_HISTOGRAM, expiry::ExpireLocks};

/// Holders and waiters of one lock together.
const MAX_CLAIMS: usize = 2_000;

once::row! {
    /// A lock that no one holds or wants has no row.
    pub struct Lock in "locks" {
        name: String,
        holders: Json<Vec<Holder>>,
        waiters: Json<Vec<Waiter>>,
        /// When a lease or a wait next ends.
        due_at: Option<Timestamp>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "LockMode")]
pub enum Mode {
    Shared,
    #[default]
    Exclusive,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Owner {
    /// The name that the caller gave.
    #[serde(rename = "owner")]
    Caller(String),
    /// A transaction that holds the lock until it ends.
    #[serde(rename = "flow_id")]
    Flow(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "LockHolder")]
pub struct Holder {
    #[serde(flatten)]
    pub owner: Owner,
    pub mode: Mode,
    pub token: i64,
    pub since: Timestamp,
    /// The length of the lease. Null for a transaction.
    pub ttl_ms: Option<i64>,
    /// Null for a transaction.
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiter {
    pub owner: Owner,
    pub mode: Mode,
    pub since: Timestamp,
    /// The end of the wait. From then on it is passed over.
    pub until: Timestamp,
    pub ttl_ms: Option<i64>,
    /// Every lock that it needs at the same moment. Only exclusive claims need several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub together: Vec<String>,
    /// A task to run when its turn comes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// An owner's requests share one place, which has the longest wait and lease among them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<Request>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// A digest of its idempotency key.
    pub key: Option<u64>,
    pub until: Timestamp,
    pub ttl_ms: i64,
}

impl Waiter {
    /// Drops the other requests, and those whose wait is over. With none left, its own is over too.
    pub fn keep_requests(&mut self, now: Timestamp, is_kept: impl Fn(&Request) -> bool) {
        if !self.requests.is_empty() {
            self.requests.retain(|request| now < request.until && is_kept(request));
            self.until = self.requests.iter().map(|request| request.until).max().unwrap_or(now);
            self.ttl_ms = self.requests.iter().map(|request| request.ttl_ms).max();
        }
    }
}

pub fn topic(name: &str) -> String {
    format!("lock:{name}")
}

/// After a restore. A lease that the backup shows may since have ended, and its token must not come back to life.
pub fn end_leases(tx: &mut Tx) -> Result<(), Fault> {
    for stored in tx.all::<Lock>()? {
        let mut lock = Lock::load(tx, &stored.name)?;
        lock.holders.retain(|holder| matches!(holder.owner, Owner::Flow(_)));
        lock.waiters.retain(|waiter| matches!(waiter.owner, Owner::Flow(_)));
        lock.serve(tx)?;
    }
    Ok(())
}

impl Lock {
    /// As it is stored, less what has run out. Whoever is next has not been served yet.
    pub fn load(tx: &mut Tx, name: &String) -> Result<Self, Fault> {
        let empty = || Self { name: name.clone(), holders: Json::default(), waiters: Json::default(), due_at: None };
        let (mut lock, now) = (tx.get::<Self>(name)?.unwrap_or_else(empty), tx.now());
        lock.holders.retain(|holder| holder.expires_at.is_none_or(|end| now < end));
        lock.waiters.iter_mut().for_each(|waiter| waiter.keep_requests(now, |_| true));
        lock.waiters.retain(|waiter| now < waiter.until);
        Ok(lock)
    }

    /// As it stands now, with every waiter served whose turn has come.
    pub fn current(tx: &mut Tx, name: &String) -> Result<Self, Fault> {
        let mut lock = Self::load(tx, name)?;
        lock.serve(tx)?;
        Ok(lock)
    }

    pub fn held_by(&self, owner: &Owner, mode: Mode) -> Option<&Holder> {
        self.holders.iter().find(|holder| holder.owner == *owner && holder.mode >= mode)
    }

    pub fn place_of(&mut self, owner: &Owner, mode: Mode) -> Option<&mut Waiter> {
        self.waiters.iter_mut().find(|waiter| waiter.owner == *owner && waiter.mode == mode)
    }

    /// An owner that holds the lock already does not queue behind those who wait for it to leave.
    pub fn claim(&mut self, tx: &mut Tx, claim: Waiter) -> Result<(), Stop> {
        let is_holder = self.holders.iter().any(|holder| holder.owner == claim.owner);
        if (is_holder || self.waiters.is_empty()) && claim.together.is_empty() && self.admits(&claim) {
            self.refuse_crowd(is_holder)?;
            self.grant(tx, &claim);
        } else if let Some(same) = self.place_of(&claim.owner, claim.mode) {
            // A retry keeps its place.
            same.requests.extend(claim.requests);
            same.keep_requests(tx.now(), |_| true);
        } else if tx.now() < claim.until {
            self.refuse_crowd(false)?;
            self.waiters.push(claim);
        }
        Ok(())
    }

    /// Grants the lock down the queue as far as it can go, and stores it.
    pub fn serve(&mut self, tx: &mut Tx) -> Result<(), Fault> {
        while let Some(next) = self.next_in_turn().cloned() {
            let names = next.together.iter().filter(|name| **name != self.name);
            names.clone().for_each(|name| tx.want::<Self>(name));
            let others = names.map(|name| Self::load(tx, name)).collect::<Result<Vec<_>, _>>()?;
            if !others.iter().all(|other| other.waiters.first() == Some(&next) && other.admits(&next)) {
                break;
            }
            for mut other in others {
                other.grant(tx, &next);
                other.store(tx)?;
            }
            self.grant(tx, &next);
            next.task.iter().try_for_each(|task| tx.hasten(task, tx.now()).map(drop))?;
        }
        self.store(tx)
    }

    /// A sole holder's upgrade goes first, since those ahead of it are waiting for it.
    fn next_in_turn(&self) -> Option<&Waiter> {
        let upgrade =
            self.waiters.iter().find(|waiter| matches!(&self.holders[..], [sole] if sole.owner == waiter.owner));
        upgrade.or(self.waiters.first()).filter(|next| self.admits(next))
    }

    fn admits(&self, claim: &Waiter) -> bool {
        let shares = |holder: &Holder| holder.mode == Mode::Shared && claim.mode == Mode::Shared;
        self.holders.iter().all(|holder| holder.owner == claim.owner || shares(holder))
    }

    fn refuse_crowd(&self, is_holder: bool) -> Result<(), Problem> {
        if !is_holder && self.holders.len() + self.waiters.len() >= MAX_CLAIMS {
            let cause = format!("The lock {:?} has {MAX_CLAIMS} holders and waiters. Try again later.", self.name);
            return Err(Problem::new(503, "lock_crowded", cause));
        }
        Ok(())
    }

    fn grant(&mut self, tx: &mut Tx, claim: &Waiter) {
        self.waiters.retain(|waiter| waiter.owner != claim.owner || waiter.mode > claim.mode);
        let expires_at = claim.ttl_ms.map(|ms| tx.now().plus_ms(ms));
        match self.holders.iter_mut().find(|holder| holder.owner == claim.owner && holder.mode >= claim.mode) {
            Some(holder) => (holder.ttl_ms, holder.expires_at) = (claim.ttl_ms, holder.expires_at.max(expires_at)),
            None => {
                // An upgrade gets a new token too, which is above those of the readers it has outlasted.
                self.holders.retain(|holder| holder.owner != claim.owner);
                let (owner, token, ttl_ms) = (claim.owner.clone(), tx.next_number(), claim.ttl_ms);
                self.holders.push(Holder { owner, mode: claim.mode, token, since: tx.now(), ttl_ms, expires_at });
                tx.observe(WAIT_HISTOGRAM, tx.now().ms_since(claim.since));
            }
        }
        tx.signal(topic(&self.name));
    }

    fn store(&mut self, tx: &mut Tx) -> Result<(), Fault> {
        let ends = self.holders.iter().filter_map(|holder| holder.expires_at);
        self.due_at = ends.chain(self.waiters.iter().map(|waiter| waiter.until)).min();
        let stored = tx.get::<Self>(&self.name)?;
        for old in stored.iter().flat_map(|stored| stored.holders.iter()) {
            if !self.holders.iter().any(|holder| holder.token == old.token) {
                tx.observe(
                    HOLD_HISTOGRAM,
                    old.expires_at.unwrap_or(Timestamp::LATEST).min(tx.now()).ms_since(old.since),
                );
            }
        }
        if self.holders.is_empty() && self.waiters.is_empty() {
            stored.into_iter().for_each(|stored| tx.delete::<Self>(stored.name));
        } else if stored.as_ref() != Some(self) {
            tx.put(self.clone());
            self.due_at.into_iter().try_for_each(|due| tx.schedule_again(&ExpireLocks, due))?;
        }
        Ok(())
    }
}
