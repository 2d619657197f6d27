//! Several locks taken at one moment, and held with no lease until their flow ends.

use once::{Fault, Stop, Timestamp, Tx};

use crate::lock::{Lock, Mode, Owner, Waiter};

/// Queues for all of them. The task `task` is made due when they are granted, unless that is after `until`.
pub fn acquire_all(tx: &mut Tx, flow: &str, names: &[String], until: Timestamp, task: String) -> Result<(), Stop> {
    let (owner, together, task) = (Owner::Flow(flow.into()), names.to_vec(), Some(task));
    let claim =
        Waiter { owner, mode: Mode::Exclusive, since: tx.now(), until, ttl_ms: None, together, task, requests: vec![] };
    names.iter().for_each(|name| tx.want::<Lock>(name));
    for name in names {
        let mut lock = Lock::current(tx, name)?;
        lock.claim(tx, claim.clone())?;
        lock.serve(tx)?;
    }
    Ok(())
}

/// In the order of `names`, once they have been granted.
pub fn tokens_held(tx: &mut Tx, flow: &str, names: &[String]) -> Result<Option<Vec<i64>>, Fault> {
    let owner = Owner::Flow(flow.into());
    names.iter().for_each(|name| tx.want::<Lock>(name));
    names.iter().map(|name| Ok(Lock::load(tx, name)?.held_by(&owner, Mode::Exclusive).map(|it| it.token))).collect()
}

/// Leaves the queues too.
pub fn release_all(tx: &mut Tx, flow: &str, names: &[String]) -> Result<(), Fault> {
    let owner = Owner::Flow(flow.into());
    names.iter().for_each(|name| tx.want::<Lock>(name));
    for name in names {
        let mut lock = Lock::load(tx, name)?;
        lock.holders.retain(|holder| holder.owner != owner);
        lock.waiters.retain(|waiter| waiter.owner != owner);
        lock.serve(tx)?;
    }
    Ok(())
}
