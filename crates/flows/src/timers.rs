//! Moves a flow on when no call's answer does: at its deadline, or when its locks are granted.

use std::rc::Rc;

use once::{
    Node, Stop, Timestamp, Tx,
    outbox::{Expiry, Next, Setback, Task},
    params,
};
use serde::{Deserialize, Serialize};

use crate::flow::{Flow, FlowNumber, LOADED_BYTES, STORED_BYTES};

const FLOWS_A_STEP: i64 = 200;

#[derive(Serialize, Deserialize)]
pub struct Resume(pub FlowNumber);

impl Task for Resume {
    const KIND: &'static str = "resume_flow";
    const MAX_IN_FLIGHT: i64 = FLOWS_A_STEP;
    const MAX_ATTEMPTS: i64 = i64::MAX;
    type Outcome = ();

    fn name(&self) -> String {
        self.0.0.to_string()
    }

    fn prefetch(&self, tx: &mut Tx) {
        tx.want::<Flow>(&self.0);
    }

    async fn call(&self, _: &Rc<Node>, _: i64) -> Result<(), Setback> {
        Ok(())
    }

    fn settle(&self, (): &(), tx: &mut Tx) -> Result<Next, Stop> {
        let flow = tx.require::<Flow>(&self.0)?.advance(tx)?;
        // After a step back of the clock it can run too soon, and a grant must still find it.
        Ok(if flow.course.tokens.len() == flow.course.locks.len() || flow.ended_at.is_some() {
            Next::Done
        } else {
            Next::Again(flow.deadline.unwrap_or(Timestamp::LATEST))
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct ExpireFlows;

impl Expiry for ExpireFlows {
    const KIND: &'static str = "expire_flows";
    const NEXT_DEADLINE: &'static str = "SELECT min(deadline) FROM flows WHERE deadline > ?1";

    fn end_due(tx: &mut Tx) -> Result<bool, Stop> {
        let due = format!("SELECT number, {STORED_BYTES} FROM flows WHERE deadline <= ?1 ORDER BY deadline LIMIT ?2");
        let due = tx.query(&due, params![tx.now(), FLOWS_A_STEP])?;
        let due = due.into_iter().map(|mut row| Ok((row.take("number")?, row.take("size")?)));
        let due: Vec<(FlowNumber, i64)> = due.collect::<Result<_, Stop>>()?;
        let small = due.iter().filter(|(_, bytes)| *bytes <= LOADED_BYTES / FLOWS_A_STEP);
        small.for_each(|(number, _)| tx.want::<Flow>(number));
        let mut ended_bytes = 0;
        for (number, bytes) in due {
            if ended_bytes >= LOADED_BYTES {
                break;
            }
            // A flow that cannot be read gets a task of its own to be parked in, and holds up no other.
            match tx.attempt(|tx| tx.require::<Flow>(&number)?.advance(tx)) {
                Ok(_) => ended_bytes += bytes,
                Err(_) if tx.is_scheduled(&Resume(number))? => {}
                Err(_) => tx.schedule(&Resume(number), tx.now())?,
            }
        }
        Ok(ended_bytes > 0)
    }
}
