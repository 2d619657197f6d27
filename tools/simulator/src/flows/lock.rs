//! The rules that each commit must keep for one lock.

use serde_json::Value;

use super::plan::{ms, number};
use crate::{
    message::{Request, items, text},
    world::World,
};

/// A holder or a waiter.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    /// A caller's name or a flow's id.
    pub owner: String,
    pub is_flow: bool,
    pub is_exclusive: bool,
    /// 0 for a waiter.
    pub token: i64,
    since_ms: Option<i64>,
    /// Of the lease or the wait.
    end_ms: i64,
}

impl Claim {
    fn read(view: &Value) -> Self {
        Self {
            owner: text(view.get("owner").unwrap_or(&view["flow_id"])).into(),
            is_flow: view["flow_id"].is_string(),
            is_exclusive: view["mode"] == "exclusive",
            token: number(&view["token"]),
            since_ms: ms(&view["since"]),
            end_ms: ms(view.get("until").unwrap_or(&view["expires_at"])).unwrap_or(i64::MAX),
        }
    }

    fn is(&self, other: &Self) -> bool {
        Self { end_ms: other.end_ms, ..self.clone() } == *other
    }

    fn lasts_as_long_among(&self, others: &[Self]) -> bool {
        others.iter().any(|other| other.is(self) && other.end_ms >= self.end_ms)
    }

    fn excludes(&self, other: &Self) -> bool {
        self.owner != other.owner && (self.is_exclusive || other.is_exclusive)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lock {
    pub holders: Vec<Claim>,
    pub waiters: Vec<Claim>,
}

impl Lock {
    pub fn read(view: &Value) -> Self {
        let claims = |list: &str| items(&view[list]).iter().map(Claim::read).collect();
        Self { holders: claims("holders"), waiters: claims("waiters") }
    }

    /// Less what has run out.
    pub fn at(&self, now_ms: i64) -> Self {
        let live = |claims: &[Claim]| claims.iter().filter(|claim| now_ms < claim.end_ms).cloned().collect();
        Self { holders: live(&self.holders), waiters: live(&self.waiters) }
    }

    pub fn holder(&self, token: &Value) -> Option<&Claim> {
        self.holders.iter().find(|holder| *token == holder.token)
    }

    pub fn admits_fence(&self, token: &Value) -> bool {
        self.holder(token).is_some_and(|holder| holder.is_exclusive)
    }
}

/// One commit, as it bears on one lock. Neither side has what had run out by then.
pub struct Commit<'a> {
    pub before: Lock,
    pub after: Lock,
    pub now_ms: i64,
    /// This lock's requests that the committing instance was serving, by the numbers of their deliveries.
    pub serving: Vec<(usize, &'a Request)>,
    /// The deliveries that are known to have joined a queue in an earlier commit.
    pub queued: &'a [usize],
    /// This lock's requests that had arrived anywhere.
    pub arrived: &'a [&'a Request],
    pub ended_flows: &'a [&'a str],
    pub highest_token: i64,
}

impl Commit<'_> {
    pub fn check(&self, world: &World) -> Result<(), String> {
        let Self { before, after, .. } = self;
        for holder in &after.holders {
            require!(!after.holders.iter().any(|other| other.excludes(holder)), "its holders overlap");
            let earlier = before.holders.iter().find(|earlier| earlier.is(holder));
            if earlier.is_none() {
                self.check_grant(holder, world)?;
            }
            require!(earlier == Some(holder) || holder.is_flow || self.has_asked_for_lease(holder), "a lease is wrong");
        }
        for holder in before.holders.iter().filter(|it| !after.holders.iter().any(|kept| kept.is(it))) {
            let is_released = self.asks("release").any(|body| body["token"] == holder.token);
            let is_upgraded = !holder.is_exclusive && self.holds_now(holder, true);
            require!(is_released || is_upgraded || self.has_ended(holder), "{} lost it early", holder.owner);
        }
        self.check_queue()
    }

    fn asks(&self, action: &'static str) -> impl Iterator<Item = &Value> {
        self.serving.iter().filter(move |(_, it)| it.target.ends_with(action)).map(|(_, request)| &request.body)
    }

    /// The owner's requests that may be making their claim only now.
    fn newcomers(&self, claim: &Claim) -> impl Iterator<Item = &(usize, &Request)> {
        self.serving.iter().filter(|(number, it)| it.body["owner"] == *claim.owner && !self.queued.contains(number))
    }

    /// For each caller's wait that this commit began or prolonged, the deliveries that may have asked for it.
    pub fn new_waits(&self) -> impl Iterator<Item = Vec<usize>> {
        self.after.waiters.iter().filter(|it| !it.is_flow && !it.lasts_as_long_among(&self.before.waiters)).map(
            |waiter| {
                let asking = self.newcomers(waiter).filter(|(_, it)| it.body["wait_ms"] == waiter.end_ms - self.now_ms);
                asking.map(|(number, _)| *number).collect()
            },
        )
    }

    fn acquires(&self, claim: &Claim) -> impl Iterator<Item = &Value> {
        self.asks("acquire").filter(|body| body["owner"] == *claim.owner)
    }

    fn has_ended(&self, claim: &Claim) -> bool {
        self.ended_flows.contains(&&*claim.owner)
    }

    fn holds_now(&self, claim: &Claim, exclusively: bool) -> bool {
        self.after.holders.iter().any(|holder| holder.owner == claim.owner && holder.is_exclusive >= exclusively)
    }

    fn has_asked_for_lease(&self, holder: &Claim) -> bool {
        let bodies = self.arrived.iter().map(|request| &request.body);
        let mut own = bodies.filter(|body| body["owner"] == *holder.owner || body["token"] == holder.token);
        own.any(|body| body["ttl_ms"] == holder.end_ms - self.now_ms)
    }

    fn check_grant(&self, holder: &Claim, world: &World) -> Result<(), String> {
        let (Self { before, after, .. }, owner) = (self, &holder.owner);
        require!(holder.token > self.highest_token, "the token {} does not rise", holder.token);
        let place = before.waiters.iter().position(|waiter| waiter.owner == *owner);
        let is_wanted = place.is_some() || holder.is_flow || self.newcomers(holder).next().is_some();
        require!(is_wanted, "{owner} was granted it after its wait, or without asking");
        // A holder does not queue behind those who wait for it to leave.
        let is_upgrade = before.holders.iter().any(|earlier| earlier.owner == *owner);
        let ahead = &before.waiters[..place.unwrap_or(before.waiters.len())];
        let has_jumped = ahead.iter().any(|waiter| after.waiters.iter().any(|still| still.is(waiter)));
        require!(is_upgrade || !has_jumped, "{owner} jumped the queue");
        world.reach("lock: a shared holder upgrades", is_upgrade && holder.is_exclusive);
        world.reach("lock: a caller is granted from the queue", place.is_some() && !holder.is_flow);
        world.reach("lock: a flow is granted from the queue", place.is_some() && holder.is_flow);
        world.reach("lock: shared by several", after.holders.len() > 1);
        Ok(())
    }

    fn check_queue(&self) -> Result<(), String> {
        let Self { before, after, .. } = self;
        let places = after.waiters.iter().map(|waiter| before.waiters.iter().position(|earlier| earlier.is(waiter)));
        require!(places.map(|place| place.unwrap_or(usize::MAX)).is_sorted(), "its queue is out of order");
        require!(self.new_waits().all(|askers| !askers.is_empty()), "it has a wait that no one asked for");
        for waiter in before.waiters.iter().filter(|it| !it.lasts_as_long_among(&after.waiters)) {
            let has_left = self.has_ended(waiter) || self.acquires(waiter).next().is_some();
            require!(has_left || self.holds_now(waiter, waiter.is_exclusive), "{} lost its place", waiter.owner);
        }
        // A flow may be waiting for its other locks.
        let next = after.waiters.first().filter(|next| !next.is_flow && before != after);
        let is_blocked = |next: &Claim| after.holders.iter().any(|holder| holder.excludes(next));
        require!(next.is_none_or(is_blocked), "it is free, and its first waiter still waits");
        Ok(())
    }
}
