//! The loop that runs due tasks and sleeps until the next one.
//!
//! A wake-up may reach any instance of the drainer, and one instance cannot rouse another. So whichever was woken
//! last takes a baton, and the others stop when they see that it has moved. Leases keep the work right even if
//! several loops run.

use std::{cell::RefCell, rc::Rc};

use futures::{
    StreamExt,
    channel::mpsc::{Sender, channel},
    future::{Either, select},
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Kinds, Worker,
    lane::{self, Outlook},
    worker::report,
};
use crate::{Node, Stop, Timestamp, Tx, commit::poll_pause_ms, limits::LEASE_MS, web::ApiKeys};

/// Work that is further off than this is left to a later tick.
pub(super) const HORIZON_MS: i64 = 10_000;
/// Other instances poll for the write lock, and need a gap to find it in.
const FEED_GAP_MS: i64 = 5;
const BATON: &str = "drain-baton";
/// Tells a wake-up from a scheduler's tick.
pub const WAKE_HEADER: &str = "onceward-wake";

#[derive(Default)]
struct Drainer {
    /// Connected while this instance's loop runs.
    nudge: RefCell<Option<Sender<()>>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Drained {
    /// Tasks that were started.
    started: usize,
    /// Whether all that was due had its turn before this reply. If not, the work goes on.
    finished: bool,
}

/// Tells the drainer that a task will soon be due. If the message is lost, the next tick finds the task.
pub(super) fn wake(node: &Node) {
    let Ok(keys) = node.configured::<ApiKeys>() else { return };
    let request = http::Request::post("http://drainer.spin.internal/v1/drain")
        .header("authorization", format!("Bearer {}", keys.admin()))
        .header("prefer", "respond-async")
        .header(WAKE_HEADER, "1")
        .body(Vec::new());
    if let Ok(request) = request {
        let call = node.host.send(request);
        node.host.spawn(Box::pin(async move { drop(call.await) }));
    }
}

/// Starts this instance's loop, or makes it look again.
pub fn start_draining(node: &Rc<Node>, kinds: Kinds) {
    let drainer = node.state::<Drainer>();
    let mut nudge = drainer.nudge.borrow_mut();
    if let Some(running) = nudge.as_mut().filter(|sender| !sender.is_closed()) {
        // A full channel means that it has been told already.
        let _ = running.try_send(());
        return;
    }
    let (sender, mut nudges) = channel(0);
    *nudge = Some(sender);
    let looping = node.traced(None);
    node.host.spawn(Box::pin(async move {
        let node = looping;
        loop {
            let baton = node.host.tokens().increment(BATON, 1);
            let next_due = round(&node, kinds).await.inspect_err(|stop| report(&node, stop)).ok().flatten();
            let pause_ms = next_due.map(|due| due.ms_since(node.now())).filter(|pause_ms| *pause_ms <= HORIZON_MS);
            let pause = node.host.sleep(pause_ms.unwrap_or(0).max(0));
            let nudged = matches!(select(nudges.next(), pause).await, Either::Left(_));
            if !nudged && (pause_ms.is_none() || node.host.tokens().increment(BATON, 0) != baton) {
                return;
            }
        }
    }));
}

/// Runs what is due and waits, for at most a lease, until it has had its turn.
pub async fn drain(node: &Rc<Node>, kinds: Kinds) -> Result<Drained, Stop> {
    let (began, worker) = (node.host.now(), node.state::<Worker>());
    let started_before = worker.started.get();
    round(node, kinds).await?;
    let started = worker.started.get() - started_before;
    start_draining(node, kinds);
    while worker.in_flight.get() > 0 && node.host.now().ms_since(began) < LEASE_MS {
        node.host.sleep(poll_pause_ms(node.host.now().ms_since(began))).await;
    }
    Ok(Drained { started, finished: worker.in_flight.get() == 0 })
}

/// Starts what is due, and returns when to look again.
async fn round(node: &Rc<Node>, kinds: Kinds) -> Result<Option<Timestamp>, Stop> {
    let worker = node.state::<Worker>();
    worker.kinds.set(kinds);
    worker.is_drainer.set(true);
    // Most rounds find nothing, and a snapshot shows that without the lock.
    let look = |tx: &mut Tx| {
        let watched = kinds.iter().copied().flatten().map(|kind| (kind, (kind.watch)(node, tx))).collect::<Vec<_>>();
        Ok((lane::outlook(tx, kinds)?, watched, tx.now()))
    };
    let (Outlook { ready, mut next_due }, watched, now) = node.read(look).await?;
    if !ready.is_empty() {
        let start = move |tx: &mut Tx| {
            ready.iter().for_each(|lane| tx.touch_lane(lane.clone()));
            Ok(())
        };
        node.commit(start).await?;
    }
    for (kind, due) in watched {
        let due = match due {
            Ok(Some(due)) if due <= now => node.commit(kind.feed).await.map(|()| Some(node.now().plus_ms(FEED_GAP_MS))),
            other => other,
        };
        next_due = next_due.into_iter().chain(due.inspect_err(|stop| report(node, stop)).ok().flatten()).min();
    }
    Ok(next_due)
}
