//! Walks a run's commits, and holds each change to a lock, each lock reply and each fence against the rules.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    lock::{Commit, Lock},
    plan::number,
};
use crate::{
    history::{Delivery, History, Step},
    message::{Reply, Request, items, text},
    world::World,
};

type Locks = BTreeMap<String, Lock>;

#[derive(Default)]
struct Walk<'a> {
    locks: Locks,
    highest_tokens: BTreeMap<String, i64>,
    arrived: BTreeMap<&'a str, Vec<&'a Request>>,
    ended_flows: Vec<&'a str>,
    queued: Vec<usize>,
    /// The deliveries that bear on a lock, and whether some transaction has explained each one's reply.
    in_flight: BTreeMap<usize, bool>,
}

pub fn check(world: &World, history: &History) -> Result<(), String> {
    let mut walk = Walk::default();
    for (place, moment) in history.moments.iter().enumerate() {
        let outcome = match &moment.step {
            Step::Arrive(number) => {
                walk.arrive(*number, &history.deliveries[*number].request);
                Ok(())
            }
            Step::Leave(number) => walk.leave(world, *number, &history.deliveries[*number]),
            Step::Transaction { instance, events, .. } => {
                walk.transact(world, history, place, *instance, &history.feed[events.clone()])
            }
            Step::Note(_) => Ok(()),
        };
        outcome.map_err(|problem| format!("looking back to {:.3}, {problem}", moment.elapsed_ms as f64 / 1_000.0))?;
    }
    Ok(())
}

fn lock_of(request: &Request) -> Option<&str> {
    match request.segments()[..] {
        ["locks", name, _] => Some(name),
        _ => request.body["fence"]["lock"].as_str(),
    }
}

fn live(locks: &Locks, name: &str, now_ms: i64) -> Lock {
    locks.get(name).map(|lock| lock.at(now_ms)).unwrap_or_default()
}

impl<'a> Walk<'a> {
    fn arrive(&mut self, number: usize, request: &'a Request) {
        if let Some(name) = lock_of(request) {
            self.arrived.entry(name).or_default().push(request);
            self.in_flight.insert(number, false);
        }
    }

    fn leave(
        &mut self,
        world: &World,
        number: usize,
        Delivery { request, reply, .. }: &Delivery,
    ) -> Result<(), String> {
        let reply = reply.as_ref().filter(|reply| reply.is_definite() && !reply.replayed);
        if let Some((is_explained, reply)) = self.in_flight.remove(&number).zip(reply) {
            require!(is_explained, "its lock was never in a state that gives #{number} {request} the reply {reply}");
            world.reach("lock: a stale fence is refused", reply.body["code"] == "stale_fence");
            world.reach("lock: a fence is accepted", reply.status == 201);
        }
        Ok(())
    }

    fn transact(
        &mut self,
        world: &World,
        history: &'a History,
        place: usize,
        instance: usize,
        events: &'a [Value],
    ) -> Result<(), String> {
        let now_ms = history.moments[place].now_ms;
        let read = |list: &Value| items(list).iter().map(|it| (text(&it["name"]).into(), Lock::read(it))).collect();
        let changed: Option<Locks> = history.locks.get(&place).map(read);
        let (before, after) = (&self.locks, changed.as_ref().unwrap_or(&self.locks));
        for (kind, data) in events.iter().map(|event| (text(&event["type"]), &event["data"])) {
            if matches!(kind, "transaction.committed" | "transaction.rolled_back") {
                self.ended_flows.push(text(&data["id"]));
            }
            // A step's fence counts when its money is set aside.
            let is_guarded = kind == if data["flow_id"].is_null() { "transfer.committed" } else { "transfer.pending" };
            if let Some(name) = data["metadata"]["lock"].as_str().filter(|_| is_guarded) {
                require!(
                    live(before, name, now_ms).admits_fence(&data["metadata"]["token"]),
                    "a stale fence let {data} by"
                );
            }
        }
        let mut serving = Vec::new();
        for (number, is_explained) in &mut self.in_flight {
            let Delivery { instance: server, request, reply } = &history.deliveries[*number];
            let Some(name) = lock_of(request).filter(|_| *server == instance) else { continue };
            serving.push((name, (*number, &**request)));
            let explains = |reply: &Reply, locks| explains(&live(locks, name, now_ms), request, reply);
            *is_explained |= reply.as_ref().is_some_and(|reply| explains(reply, before) || explains(reply, after));
        }
        let queued = self.queued.clone();
        for name in before.keys().chain(after.keys()).filter(|name| before.get(*name) != after.get(*name)) {
            let commit = Commit {
                before: live(before, name, now_ms),
                after: live(after, name, now_ms),
                now_ms,
                serving: serving.iter().filter(|(lock, _)| lock == name).map(|(_, request)| *request).collect(),
                arrived: self.arrived.get(&**name).map_or(&[], Vec::as_slice),
                queued: &queued,
                ended_flows: &self.ended_flows,
                highest_token: self.highest_tokens.get(name).copied().unwrap_or(0),
            };
            commit.check(world).map_err(|problem| format!("the lock {name}: {problem}"))?;
            self.queued.extend(commit.new_waits().filter(|askers| askers.len() == 1).flatten());
            let stored = before.get(name).cloned().unwrap_or_default();
            world.reach("lock: a wait runs out", commit.before.waiters != stored.waiters);
            world.reach("lock: a lease runs out", commit.before.holders != stored.holders);
        }
        for (name, lock) in changed.iter().flatten() {
            for holder in &lock.holders {
                let highest = self.highest_tokens.entry(name.clone()).or_default();
                *highest = holder.token.max(*highest);
                let mut waiters = after.values().flat_map(|other| &other.waiters);
                let is_partial = holder.is_flow && waiters.any(|waiter| waiter.owner == holder.owner);
                require!(!is_partial, "{} holds {name} while it waits for another lock", holder.owner);
                require!(!self.ended_flows.contains(&&*holder.owner), "{} has ended, and holds {name}", holder.owner);
            }
        }
        if let Some(changed) = changed {
            self.locks = changed;
        }
        Ok(())
    }
}

/// Whether a lock in this state gives the reply.
fn explains(lock: &Lock, request: &Request, reply: &Reply) -> bool {
    let (asked, told) = (&request.body, &reply.body);
    match (request.segments().last().copied().unwrap_or_default(), reply.status, text(&told["code"])) {
        ("acquire", 200, _) => lock.holders.iter().any(|holder| {
            // One commit can grant a shared lease and then upgrade it.
            let is_upgraded = told["mode"] == "shared" && holder.is_exclusive && holder.token > number(&told["token"]);
            let has_mode = holder.is_exclusive || asked["mode"] == "shared";
            asked["owner"] == *holder.owner && has_mode && (told["token"] == holder.token || is_upgraded)
        }),
        ("acquire", 409, "lock_held") => {
            let mut excluding =
                lock.holders.iter().filter(|holder| holder.is_exclusive || asked["mode"] == "exclusive");
            !lock.waiters.is_empty() || excluding.any(|other| asked["owner"] != *other.owner)
        }
        ("renew" | "release", 200, _) => lock.holder(&asked["token"]).is_some(),
        ("renew" | "release", 409, "lock_not_held") => lock.holder(&asked["token"]).is_none(),
        ("transfers", _, "stale_fence") => !lock.admits_fence(&asked["fence"]["token"]),
        ("transfers", _, code) => code == "insufficient_funds" || lock.admits_fence(&asked["fence"]["token"]),
        _ => false,
    }
}
