//! A kind of task that only logs when it is called.

use std::rc::Rc;

use once::{
    Fault, Node, Stop, Tx,
    outbox::{Kinds, Next, Setback, Task, TaskKind, Terms},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::rig::{Rig, START_MS};

pub const ERRANDS: Kinds = &[&[TaskKind::of::<Errand>()]];
/// A destination that takes one call at a time.
pub const NARROW: &str = "narrow";
pub const NARROW_LEASE_MS: i64 = 20_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Errand {
    pub name: String,
    pub to: Option<String>,
    pub takes_ms: i64,
    pub fails: bool,
}

/// It takes a second, and succeeds.
pub fn errand(name: &str) -> Errand {
    Errand { name: name.into(), to: None, takes_ms: 1_000, fails: false }
}

pub fn errand_to(destination: &str, name: &str) -> Errand {
    Errand { to: Some(destination.into()), ..errand(name) }
}

pub async fn schedule(rig: &Rig, in_ms: i64, errands: impl Into<Vec<Errand>>) {
    let errands = errands.into();
    rig.commit(move |tx| errands.iter().try_for_each(|it| tx.schedule(it, tx.now().plus_ms(in_ms)))).await;
}

/// Each call so far, as its name and the second in which it began: `a@0 b@1`.
pub fn calls(rig: &Rig) -> String {
    rig.logged("errand").iter().map(|line| line["call"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

impl Task for Errand {
    const KIND: &'static str = "errand";
    const MAX_IN_FLIGHT: i64 = 2;
    const MAX_ATTEMPTS: i64 = 3;
    type Outcome = ();

    fn name(&self) -> String {
        self.name.clone()
    }

    fn destination(&self) -> Option<&str> {
        self.to.as_deref()
    }

    fn terms(_: &mut Tx, destination: &str) -> Result<Option<Terms>, Fault> {
        Ok((destination == NARROW).then_some(Terms { max_in_flight: 1, lease_ms: NARROW_LEASE_MS }))
    }

    async fn call(&self, node: &Rc<Node>, attempt: i64) -> Result<(), Setback> {
        let call = format!("{}@{}", self.name, (node.now().ms() - START_MS) / 1_000);
        node.log("info", "errand", json!({"call": call, "attempt": attempt}));
        node.host.sleep(self.takes_ms).await;
        if self.fails { Err(Setback::Retry("it failed".into())) } else { Ok(()) }
    }

    fn settle(&self, (): &(), tx: &mut Tx) -> Result<Next, Stop> {
        tx.emit("errand.done", &self.name);
        Ok(Next::Done)
    }
}
