//! Acquiring, renewing, releasing and looking at locks.

use once::{
    DAY_MS, Fault, Id, Problem, Stop, Timestamp, Tx, Wait,
    keys::Key,
    limits::WAIT_MS,
    params,
    web::{Access, Call, Page, Paging, Reply, Route},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::lock::{Holder, Lock, Mode, Owner, Request, Waiter, topic};

const MAX_TTL_MS: i64 = 30 * DAY_MS;
const HELD: &str = "Another owner holds the lock or is ahead. Send `wait_ms` to queue.";
const MISSED: &str = "This owner was granted the lock, but that lease has ended or been released. Ask again.";

pub const ROUTES: &[Route] = &[
    Route::post(
        "/v1/locks/{name}/acquire",
        Access::App,
        |call| Box::pin(acquire(call)),
        |doc| {
            doc.summary("acquire_lock", "Take a lock, or wait for it").body::<Acquire>();
            doc.reply::<Holder>(200, "It is held").refusals(409, &["lock_held"]).refusals(503, &["lock_crowded"]);
        },
    ),
    Route::post(
        "/v1/locks/{name}/renew",
        Access::App,
        |call| Box::pin(renew(call)),
        |doc| {
            doc.summary("renew_lock", "Extend a lease").body::<Renew>().reply::<Holder>(200, "It is still held");
            doc.refusals(409, &["lock_not_held", "owned_by_flow"]);
        },
    ),
    Route::post(
        "/v1/locks/{name}/release",
        Access::App,
        |call| Box::pin(release(call)),
        |doc| {
            doc.summary("release_lock", "Give a lock up").body::<Release>().reply::<Holder>(200, "The lease has ended");
            doc.refusals(409, &["lock_not_held", "owned_by_flow"]);
        },
    ),
    Route::get(
        "/v1/locks/{name}",
        Access::App,
        |call| Box::pin(get(call)),
        |doc| {
            doc.summary("get_lock", "See who holds a lock and who waits").reply::<LockView>(200, "The lock");
        },
    ),
];

pub const ADMIN_ROUTES: &[Route] = &[Route::get(
    "/v1/admin/locks",
    Access::Admin,
    |call| Box::pin(list(call)),
    |doc| {
        doc.summary("list_locks", "List the locks that are held or wanted").query::<Paging>();
        doc.reply::<Page<LockView>>(200, "Locks, by name");
    },
)];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Acquire {
    /// An owner that asks again gets the same token, so name one worker's one job.
    owner: Id,
    /// The length of the lease, up to 30 days.
    ttl_ms: i64,
    mode: Option<Mode>,
    /// How long to queue, up to 60,000. The default is 0.
    wait_ms: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Renew {
    token: i64,
    /// From now. The default is the length that the lease last had.
    ttl_ms: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Release {
    token: i64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Lock")]
struct LockView {
    name: String,
    holders: Vec<Holder>,
    /// The first is next.
    waiters: Vec<WaiterView>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "LockWaiter")]
struct WaiterView {
    #[serde(flatten)]
    owner: Owner,
    mode: Mode,
    since: Timestamp,
    until: Timestamp,
}

fn view(tx: &mut Tx, name: &String) -> Result<LockView, Stop> {
    let Lock { name, holders, waiters, .. } = Lock::load(tx, name)?;
    let waiter = |Waiter { owner, mode, since, until, .. }| WaiterView { owner, mode, since, until };
    Ok(LockView { name, holders: holders.0, waiters: waiters.0.into_iter().map(waiter).collect() })
}

fn check_ttl(ttl_ms: i64) -> Result<i64, Problem> {
    let rule = || Problem::malformed(format!("`ttl_ms` must be from 1 to {MAX_TTL_MS}."));
    Some(ttl_ms).filter(|ms| (1..=MAX_TTL_MS).contains(ms)).ok_or_else(rule)
}

#[derive(Clone)]
struct Asking {
    name: Id,
    owner: Owner,
    mode: Mode,
    key: Option<Key>,
}

impl Asking {
    fn is_answered(&self, tx: &mut Tx) -> Result<bool, Fault> {
        self.key.as_ref().map_or(Ok(false), |key| key.is_used(tx))
    }

    fn key_digest(&self, tx: &Tx) -> Option<u64> {
        self.key.as_ref().map(|key| key.digest(tx) as u64)
    }

    /// Joins the queue. Gives the reply, or else the end of the wait.
    fn begin(&self, tx: &mut Tx, ttl_ms: i64, wait_ms: i64) -> Result<Result<Reply, Timestamp>, Stop> {
        if self.is_answered(tx)? {
            return self.answer(tx, None, HELD).map(Ok);
        }
        let (owner, since, until) = (self.owner.clone(), tx.now(), tx.now().plus_ms(wait_ms));
        let (mode, ttl_ms, requests) =
            (self.mode, Some(ttl_ms), vec![Request { key: self.key_digest(tx), until, ttl_ms }]);
        let claim = Waiter { owner, mode, since, until, ttl_ms, together: vec![], task: None, requests };
        let mut lock = Lock::current(tx, &self.name)?;
        lock.claim(tx, claim)?;
        lock.serve(tx)?;
        match lock.held_by(&self.owner, self.mode) {
            None if wait_ms > 0 => Ok(Err(until)),
            holder => self.answer(tx, holder, HELD).map(Ok),
        }
    }

    /// Leaves the queue, unless the same owner is waiting in another request. A retry under this key is no other:
    /// it will be given this reply, so a lock that was granted to it later would be held unawares.
    fn end(&self, tx: &mut Tx, until: Timestamp) -> Result<Reply, Stop> {
        let mut lock = Lock::current(tx, &self.name)?;
        let key = self.key_digest(tx);
        let place = lock.place_of(&self.owner, self.mode);
        let cause = if place.is_none() && tx.now() < until { MISSED } else { HELD };
        if let Some(place) = place {
            place.keep_requests(tx.now(), |other| other.key != key || (key.is_none() && other.until != until));
        }
        lock.waiters.retain(|waiter| tx.now() < waiter.until);
        lock.serve(tx)?;
        self.answer(tx, lock.held_by(&self.owner, self.mode), cause)
    }

    fn answer(&self, tx: &mut Tx, holder: Option<&Holder>, cause: &str) -> Result<Reply, Stop> {
        let reply =
            holder.map_or_else(|| Problem::new(409, "lock_held", cause).into(), |holder| Reply::json(200, holder));
        match &self.key {
            Some(key) => key.once(tx, |_| Ok(reply)),
            None => Ok(reply),
        }
    }
}

async fn acquire(call: Call) -> Result<Reply, Stop> {
    let Acquire { owner, ttl_ms, mode, wait_ms } = call.json()?;
    let (ttl_ms, wait_ms) = (check_ttl(ttl_ms)?, wait_ms.unwrap_or(0));
    if !(0..=WAIT_MS).contains(&wait_ms) {
        return Err(Problem::malformed(format!("`wait_ms` must be from 0 to {WAIT_MS}.")).into());
    }
    let (owner, mode) = (Owner::Caller(owner.into()), mode.unwrap_or_default());
    let asking = Asking { name: call.parsed("name")?, owner, mode, key: call.key()? };
    let same = asking.clone();
    let until = match call.node.commit(move |tx: &mut Tx| same.begin(tx, ttl_ms, wait_ms)).await? {
        Ok(reply) => return Ok(reply),
        Err(until) => until,
    };
    // The clock may have stepped back.
    let limit_ms = until.ms_since(call.node.now()).min(wait_ms);
    let is_over = |tx: &mut Tx| {
        tx.want::<Lock>(&asking.name);
        Ok(asking.is_answered(tx)? || Lock::load(tx, &asking.name)?.place_of(&asking.owner, mode).is_none())
    };
    call.node.wait(Wait { limit_ms, topic: &topic(&asking.name), pause_ms: 0 }, is_over, |is_over| *is_over).await?;
    call.node.commit(move |tx: &mut Tx| asking.end(tx, until)).await
}

async fn renew(call: Call) -> Result<Reply, Stop> {
    let Renew { token, ttl_ms } = call.json()?;
    let ttl_ms = ttl_ms.map(check_ttl).transpose()?;
    change_lease(call, token, move |holder| ttl_ms.or(holder.ttl_ms).unwrap_or(0)).await
}

async fn release(call: Call) -> Result<Reply, Stop> {
    let Release { token } = call.json()?;
    change_lease(call, token, |_| 0).await
}

/// `ttl_ms` gives how long the lease is to last from now.
async fn change_lease(call: Call, token: i64, ttl_ms: impl Fn(&Holder) -> i64 + 'static) -> Result<Reply, Stop> {
    let name: Id = call.parsed("name")?;
    call.commit(move |tx: &mut Tx| {
        let mut lock = Lock::load(tx, &name)?;
        let Some(holder) = lock.holders.iter_mut().find(|holder| holder.token == token) else {
            let cause = "This token does not hold the lock: its lease has ended, or it was released.";
            return Err(Problem::new(409, "lock_not_held", cause).into());
        };
        if let Owner::Flow(flow) = &holder.owner {
            return Err(Problem::new(409, "owned_by_flow", format!("The flow {flow} holds it until it ends.")).into());
        }
        let ttl_ms = ttl_ms(holder);
        (holder.ttl_ms, holder.expires_at) = (Some(ttl_ms), Some(tx.now().plus_ms(ttl_ms)));
        let reply = Reply::json(200, holder);
        lock.holders.retain(|holder| holder.ttl_ms != Some(0));
        lock.serve(tx)?;
        Ok(reply)
    })
    .await
}

async fn get(call: Call) -> Result<Reply, Stop> {
    let name: Id = call.parsed("name")?;
    Ok(Reply::json(200, &call.node.read(|tx| view(tx, &name)).await?))
}

async fn list(call: Call) -> Result<Reply, Stop> {
    let paging: Paging = call.query()?;
    let (after, count) = (paging.after_text()?, paging.rows_to_read()?);
    let page = call.node.read(|tx| {
        let locks = tx.select::<Lock>("WHERE name > ?1 ORDER BY name LIMIT ?2", params![after, count])?;
        paging.page(locks, |lock| Paging::text_cursor(&lock.name), |lock| view(tx, &lock.name))
    });
    Ok(Reply::json(200, &page.await?))
}
