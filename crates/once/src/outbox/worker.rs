//! The tasks that one instance runs itself.

use std::{cell::Cell, rc::Rc};

use serde_json::json;

use super::{
    Kinds, TaskKind, drain,
    lane::{self, Leased},
};
use crate::{Fault, Node, Problem, Stop, Tx};

#[derive(Default)]
pub struct Worker {
    pub(super) kinds: Cell<Kinds>,
    /// The drainer runs every kind, and keeps time for the others.
    pub(super) is_drainer: Cell<bool>,
    pub(super) in_flight: Cell<usize>,
    pub(super) started: Cell<usize>,
}

impl Node {
    /// From now on this instance runs the tasks of these kinds that its own commits make due. That saves a hop to the
    /// drainer and a sync, but the component must be allowed to call outside.
    pub fn run_tasks(&self, kinds: Kinds) {
        let worker = self.state::<Worker>();
        if !worker.is_drainer.get() {
            worker.kinds.set(kinds);
        }
    }
}

impl Worker {
    pub(crate) fn lease(&self, tx: &mut Tx) -> Result<Leased, Fault> {
        let unknown = self.is_drainer.get().then_some(&TaskKind::UNKNOWN);
        lane::lease_touched(tx, |lane| TaskKind::find(self.kinds.get(), lane).or(unknown))
    }

    /// To be called once the leases are on disk.
    pub(crate) fn run(self: &Rc<Self>, node: &Rc<Node>, Leased { jobs, wake_at }: Leased) {
        self.in_flight.update(|count| count + jobs.len());
        self.started.update(|count| count + jobs.len());
        for job in jobs {
            let (turn, reporter, worker) = (job(node), node.traced(None), self.clone());
            node.host.spawn(Box::pin(async move {
                turn.await.unwrap_or_else(|stop| report(&reporter, &stop));
                worker.in_flight.update(|count| count - 1);
            }));
        }
        match wake_at.filter(|due| due.ms_since(node.now()) <= drain::HORIZON_MS) {
            Some(_) if self.is_drainer.get() => drain::start_draining(node, self.kinds.get()),
            Some(_) => drain::wake(node),
            None => {}
        }
    }
}

pub(super) fn report(node: &Node, stop: &Stop) {
    node.log("error", "drain_failed", json!({"cause": Problem::from(stop.clone()).detail}));
}
