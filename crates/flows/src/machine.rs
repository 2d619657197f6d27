//! The one state machine. After any change to a flow, [`Flow::advance`] does all that has become possible.
//!
//! A flow takes its locks, checks, and has each step act. When all have acted it commits and confirms them. After a
//! refusal, the deadline or a cancellation it rolls back, and undoes each that may have acted.

use std::collections::BTreeSet;

use ledger::for_flows as books;
use once::{Fault, Json, Problem, Stop, Timestamp, Tx, store::to_json};

use crate::{
    call::StepCall,
    course::{Attempt, Course, Decision, HISTORY_LENGTH, Ledger, Outcome, Phase, Progress, Reason, Step, branch_id},
    events,
    flow::{Flow, FlowNumber, Kind, Party, State},
    for_statements, kinds,
    participant::Participant,
    references,
    text::{self, Text},
    timers::{ExpireFlows, Resume},
    view::FlowView,
};

impl Flow {
    pub fn start(tx: &mut Tx, id: String, kind: Kind, course: Course, timeout_ms: Option<i64>) -> Result<Self, Stop> {
        let flow = Self {
            number: FlowNumber(tx.next_number()),
            id,
            kind,
            state: State::Pending,
            created_at: tx.now(),
            ended_at: None,
            deadline: timeout_ms.map(|ms| tx.now().plus_ms(ms)),
            trace: tx.trace.clone(),
            course: Json(course),
        };
        for name in flow.course.remotes().map(|remote| &remote.participant).collect::<BTreeSet<_>>() {
            Participant::check_known(tx, name)?;
            tx.append(Party { participant: name.clone(), flow: flow.number });
        }
        flow.deadline.into_iter().try_for_each(|deadline| tx.schedule_again(&ExpireFlows, deadline))?;
        if !flow.course.locks.is_empty() {
            flow.queue_for_locks(tx)?;
        }
        flow.advance(tx)
    }

    pub fn queue_for_locks(&self, tx: &mut Tx) -> Result<(), Stop> {
        let (resume, until) = (Resume(self.number), self.deadline.unwrap_or(Timestamp::LATEST));
        tx.schedule_new(&resume, until)?;
        locks::acquire_all(tx, &self.id, &self.course.locks, until, once::outbox::task_id(&resume))
    }

    /// Stores the flow, and returns it.
    pub fn advance(mut self, tx: &mut Tx) -> Result<Self, Stop> {
        if self.ended_at.is_some() {
            return Ok(self);
        }
        // Whoever moves it on, its calls and events belong to the request that began it.
        let trace = std::mem::replace(&mut tx.trace, self.trace.clone());
        let moved = self.move_on(tx);
        tx.trace = trace;
        moved?;
        text::set_long_ones_apart(tx, self.course.steps.iter_mut().flat_map(Step::texts_mut));
        tx.put(self.clone());
        Ok(self)
    }

    pub fn cancel(mut self, tx: &mut Tx) -> Result<Self, Stop> {
        if self.course.reason.is_none() && self.course.is_past_cancelling() {
            let cause = "It has been decided, or a step that cannot be undone may have been taken. Wait for it to end.";
            return Err(Problem::new(409, "already_decided", cause).into());
        }
        self.course.in_doubt = false;
        self.give_up("cancelled", None);
        self.advance(tx)
    }

    /// Returns whether the call has had its answer. A confirmation or an undoing takes no refusal for one.
    pub fn hear(
        &mut self,
        tx: &mut Tx,
        call: &StepCall,
        attempt: Attempt,
        reply: Option<String>,
    ) -> Result<bool, Fault> {
        let missing = || Fault::Unreadable(format!("a flow has no step {}", call.position));
        let remote = self.course.remote_mut(call.position).ok_or_else(missing)?;
        let turn = remote.calls.get_mut(&call.phase).ok_or_else(missing)?;
        let is_forward = call.phase <= Phase::Act;
        turn.progress = match attempt.outcome {
            Outcome::Done => Progress::Done,
            Outcome::Refused if is_forward => Progress::Refused,
            _ => Progress::Asking,
        };
        if turn.history.len() == HISTORY_LENGTH {
            turn.history.remove(1);
        }
        turn.history.push(attempt);
        let progress = turn.progress;
        if progress == Progress::Asking {
            return Ok(false);
        }
        if is_forward && let Some(earlier) = std::mem::replace(&mut remote.reply, reply.map(Text::Inline)) {
            earlier.discard(tx);
        }
        if progress == Progress::Refused {
            self.give_up("refused", Some(call.position));
        }
        tx.call_off(call).map(|()| true)
    }

    fn give_up(&mut self, code: &str, position: Option<usize>) {
        self.course.reason.get_or_insert_with(|| Reason {
            code: code.into(),
            branch_id: position.map(branch_id),
            detail: None,
        });
    }

    fn move_on(&mut self, tx: &mut Tx) -> Result<(), Stop> {
        if !self.course.is_past_cancelling() && self.deadline.is_some_and(|deadline| deadline <= tx.now()) {
            self.give_up("timed_out", None);
        }
        if self.course.decision.is_none() && !self.course.in_doubt {
            if self.course.reason.is_none()
                && self.holds_locks(tx)?
                && self.go(tx, Phase::Check)?
                && self.go(tx, Phase::Act)?
            {
                self.decide(tx, Decision::Commit)?;
            } else if self.course.reason.is_some() && self.stop_asking(tx)? {
                self.decide(tx, Decision::Rollback)?;
            }
        }
        if self.course.reason.is_some() || self.course.is_past_cancelling() {
            self.deadline = None;
        }
        let decision = self.course.decision;
        let state = match decision {
            Some(Decision::Commit) if self.follow_up(tx, Phase::Confirm)? => State::Committed,
            Some(Decision::Rollback) if self.follow_up(tx, Phase::Undo)? => State::RolledBack,
            _ if self.course.in_doubt || self.course.remotes().any(|remote| remote.is_stuck()) => State::Stuck,
            _ => State::Pending,
        };
        let before = std::mem::replace(&mut self.state, state);
        if matches!(state, State::Committed | State::RolledBack) {
            self.ended_at = Some(tx.now());
            if !self.course.locks.is_empty() {
                tx.call_off(&Resume(self.number))?;
                locks::release_all(tx, &self.id, &self.course.locks)?;
            }
            for_statements::expect_bookings(tx, self);
            // Long replies are read only if someone is waiting for them, and not under the lock.
            if self.course.remotes().any(|remote| matches!(remote.reply, Some(Text::Apart(_)))) {
                tx.signal(self.id.clone());
            } else {
                let view = to_json(&FlowView::of(tx, self)?);
                tx.announce(self.id.clone(), view);
            }
        }
        events::tell(tx, self, before);
        Ok(())
    }

    fn holds_locks(&mut self, tx: &mut Tx) -> Result<bool, Fault> {
        if self.course.tokens.len() < self.course.locks.len() {
            let Some(tokens) = locks::tokens_held(tx, &self.id, &self.course.locks)? else { return Ok(false) };
            self.course.tokens = tokens;
            tx.call_off(&Resume(self.number))?;
        }
        Ok(true)
    }

    /// Starts the steps of a forward phase that can start, and returns whether all are done.
    ///
    /// Checks go out together. Steps act one at a time, so that flows which name the same rows in the same order cannot
    /// deadlock inside their participants.
    fn go(&mut self, tx: &mut Tx, phase: Phase) -> Result<bool, Stop> {
        let mut all_done = true;
        for position in 0..self.course.steps.len() {
            match tx.attempt(|tx| self.take_step(tx, position, phase)) {
                Ok(true) => {}
                Ok(false) if phase == Phase::Act => return Ok(false),
                Ok(false) => all_done = false,
                Err(Stop::Refuse(problem)) => {
                    self.course.steps[position].end_plan(tx, Ledger::Refused);
                    // A customer's id must stay out of what erasing them cannot reach.
                    let detail = Some(problem.detail).filter(|detail| !detail.contains("customer:"));
                    self.course.reason =
                        Some(Reason { code: problem.code.into(), branch_id: Some(branch_id(position)), detail });
                    return Ok(false);
                }
                Err(fault) => return Err(fault),
            }
        }
        Ok(all_done)
    }

    /// Returns whether the step is through this phase.
    fn take_step(&mut self, tx: &mut Tx, position: usize, phase: Phase) -> Result<bool, Stop> {
        match &self.course.steps[position] {
            Step::Ledger(Ledger::Planned(plan)) if phase == Phase::Act => {
                let posting = kinds::posting(tx, plan, &self.course.steps[..position])?;
                let earlier: Vec<_> = self.course.steps.iter().filter_map(Step::hold).collect();
                let hold = books::hold(tx, &self.id, posting, &earlier).map_err(|stop| kinds::explain(plan, stop))?;
                self.course.steps[position].end_plan(tx, Ledger::Held(hold));
                Ok(true)
            }
            Step::Ledger(_) => Ok(true),
            Step::Remote(_) => {
                if phase == Phase::Act {
                    self.fill_body(tx, position)?;
                }
                Ok(self.ask(tx, position, phase)?)
            }
        }
    }

    fn fill_body(&mut self, tx: &mut Tx, position: usize) -> Result<(), Stop> {
        let (earlier, rest) = self.course.steps.split_at_mut(position);
        if let [Step::Remote(remote), ..] = rest
            && remote.has_references
        {
            let filled = references::fill(tx, &remote.body, earlier)?;
            std::mem::replace(&mut remote.body, Text::Inline(filled)).discard(tx);
            remote.has_references = false;
        }
        Ok(())
    }

    /// Makes sure that a call is being made, and returns whether it is done.
    fn ask(&mut self, tx: &mut Tx, position: usize, phase: Phase) -> Result<bool, Fault> {
        let number = self.number;
        let Some(remote) = self.course.remote_mut(position) else { return Ok(true) };
        let Some(turn) = remote.calls.get_mut(&phase) else { return Ok(true) };
        if turn.progress == Progress::Idle {
            turn.progress = Progress::Asking;
            tx.schedule_new(&StepCall::new(number, position, phase, &remote.participant), tx.now())?;
        }
        Ok(turn.progress == Progress::Done)
    }

    /// Calls off what is being asked, and returns whether that was all of it. A bank's answer must be waited for.
    fn stop_asking(&mut self, tx: &mut Tx) -> Result<bool, Fault> {
        let (number, mut stopped) = (self.number, true);
        for position in 0..self.course.steps.len() {
            let Some(remote) = self.course.remote_mut(position) else { continue };
            for (phase, turn) in remote.calls.iter_mut().filter(|(_, turn)| turn.progress == Progress::Asking) {
                if remote.protocol.is_bank() && turn.attempts > 0 {
                    stopped = false;
                } else {
                    turn.progress = Progress::Idle;
                    tx.call_off(&StepCall::new(number, position, *phase, &remote.participant))?;
                }
            }
        }
        Ok(stopped)
    }

    fn decide(&mut self, tx: &mut Tx, decision: Decision) -> Result<(), Stop> {
        self.course.decision = Some(decision);
        self.course.steps.iter_mut().for_each(|step| step.end_plan(tx, Ledger::Skipped));
        let holds: Vec<_> = self.course.steps.iter().filter_map(Step::hold).collect();
        books::end(tx, &holds, decision == Decision::Commit)
    }

    /// Confirms or undoes the steps, and returns whether all are done.
    fn follow_up(&mut self, tx: &mut Tx, phase: Phase) -> Result<bool, Fault> {
        // A saga's steps may rest on each other. Reservations do not, so one that is stuck keeps no other in place.
        let mut all_done = true;
        for position in (0..self.course.steps.len()).rev() {
            if self.course.steps[position].remote().is_some_and(|remote| remote.may_have_acted()) {
                // After a restore, a step is undone that was never reached here. It must be, even if a reply is lost.
                if let Err(Stop::Fault(fault)) = self.fill_body(tx, position) {
                    return Err(fault);
                }
                all_done &= self.ask(tx, position, phase)?;
                if !all_done && self.kind == Kind::Saga {
                    break;
                }
            }
        }
        Ok(all_done)
    }
}
