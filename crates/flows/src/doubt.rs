//! After a restore, a flow that the backup shows as undecided may since have gone either way. So it does nothing until
//! an operator or a bank's statement says how it is to go on.

use once::{Stop, Tx};

use crate::{
    call::StepCall,
    course::{Phase, Progress},
    flow::Flow,
    timers::Resume,
};

/// Returns how many.
pub fn doubt_undecided(tx: &mut Tx) -> Result<usize, Stop> {
    let mut flows = tx.select::<Flow>("WHERE state <> 'committed' AND state IN ('pending', 'stuck')", vec![])?;
    flows.retain(|flow| flow.course.decision.is_none() && flow.course.reason.is_none());
    let count = flows.len();
    for mut flow in flows {
        let number = flow.number;
        for position in 0..flow.course.steps.len() {
            let Some(remote) = flow.course.remote_mut(position) else { continue };
            for (phase, turn) in remote.calls.iter_mut().filter(|(phase, _)| **phase <= Phase::Act) {
                tx.call_off(&StepCall::new(number, position, *phase, &remote.participant))?;
                turn.progress = if turn.progress == Progress::Asking { Progress::Idle } else { turn.progress };
                // Any step may have been taken, and so must be undone if the flow rolls back.
                turn.attempts = turn.attempts.max(1);
            }
        }
        if flow.course.tokens.len() < flow.course.locks.len() {
            tx.call_off(&Resume(number))?;
            locks::release_all(tx, &flow.id, &flow.course.locks)?;
        }
        (flow.course.in_doubt, flow.deadline) = (true, None);
        flow.advance(tx)?;
    }
    Ok(count)
}

impl Flow {
    /// It goes on with no deadline, since the time that it spent in doubt was not its own.
    pub fn end_doubt(&mut self, tx: &mut Tx) -> Result<(), Stop> {
        if std::mem::take(&mut self.course.in_doubt) && self.course.tokens.len() < self.course.locks.len() {
            self.queue_for_locks(tx)?;
        }
        Ok(())
    }
}
