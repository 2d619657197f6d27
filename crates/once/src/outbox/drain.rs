//! The loop that runs due tasks and sleeps until the next one.
//!
//! A wake-up may reach any instance of the drainer, and one instance cannot rouse another. So whichever was woken
//! last takes a baton, and the others stop when they see that it has moved. Leases keep the work right even if
//! several loops run.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use futures::{
    StreamExt,
    channel::mpsc::{Sender, channel},
    future::{Either, select},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::{Kinds, lease};
use crate::{
    Node, Problem, Stop, Timestamp, Tx,
    commit::tokens,
    limits::LEASE_MS,
    web::{ApiKeys, poll_pause_ms},
};

/// Work that is further off than this is left to a later tick.
const HORIZON_MS: i64 = 10_000;
const BATON: &str = "drain-baton";

#[derive(Default)]
struct Drainer {
    /// Connected while this instance's loop runs.
    nudge: RefCell<Option<Sender<()>>>,
    in_flight: Cell<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Drained {
    /// Tasks that were started.
    started: usize,
    /// Whether all that was due had its turn before this reply. If not, the work goes on.
    finished: bool,
}

/// Tells the drainer that a task will soon be due. If the message is lost, the next tick finds the task.
pub fn wake(node: &Rc<Node>, due: Timestamp) {
    if due.ms_since(node.now()) > HORIZON_MS {
        return;
    }
    let Ok(keys) = node.configured::<ApiKeys>() else { return };
    let request = http::Request::post("http://drainer.spin.internal/v1/drain")
        .header("authorization", format!("Bearer {}", keys.admin()))
        .header("prefer", "respond-async")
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
    let looping = node.clone();
    node.host.spawn(Box::pin(async move {
        let node = looping;
        tokens::sweep(&node);
        loop {
            let baton = node.host.tokens().increment(BATON, 1);
            let next_due = round(&node, kinds).await.inspect_err(|stop| report(&node, stop)).ok().and_then(|it| it.1);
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
    let began = node.now();
    let (started, _) = round(node, kinds).await?;
    start_draining(node, kinds);
    let drainer = node.state::<Drainer>();
    while drainer.in_flight.get() > 0 && node.now().ms_since(began) < LEASE_MS {
        node.host.sleep(poll_pause_ms(node.now().ms_since(began))).await;
    }
    Ok(Drained { started, finished: drainer.in_flight.get() == 0 })
}

/// Returns how many tasks it started, and when the next is due.
async fn round(node: &Rc<Node>, kinds: Kinds) -> Result<(usize, Option<Timestamp>), Stop> {
    let take = move |tx: &mut Tx| Ok(lease::take(tx, kinds)?);
    // Most rounds find nothing, and a rehearsal on a snapshot shows that without the lock.
    let mut round = node.read(take).await?;
    if !round.leased.is_empty() {
        round = node.commit(take).await?;
    }
    let (started, drainer) = (round.leased.len(), node.state::<Drainer>());
    drainer.in_flight.update(|count| count + started);
    for row in round.leased {
        let (worker, drainer) = (node.clone(), drainer.clone());
        node.host.spawn(Box::pin(async move {
            let finished = match kinds.iter().copied().flatten().find(|kind| kind.name == row.kind) {
                Some(kind) => (kind.run)(worker.clone(), row).await,
                None => lease::park(worker.clone(), row, "this build knows no task of its kind".into()).await,
            };
            finished.unwrap_or_else(|stop| report(&worker, &stop));
            drainer.in_flight.update(|count| count - 1);
            start_draining(&worker, kinds);
        }));
    }
    Ok((started, round.next_due))
}

fn report(node: &Node, stop: &Stop) {
    node.log("error", "drain_failed", json!({"cause": Problem::from(stop.clone()).detail}));
}
