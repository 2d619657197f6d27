//! A flow as callers see it.

use once::{Fault, Timestamp, Tx};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::{
    course::{Attempt, Decision, Ledger, Phase, Progress, Reason, Remote, Step, branch_id},
    flow::{Flow, Kind, Line, Purpose, Side, State},
    kinds::bank_transfer::{self, Stage},
};

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "FlowStatus")]
pub enum Status {
    Pending,
    Committed,
    RolledBack,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Flow")]
pub struct FlowView {
    /// Participants get it as `gid`, and banks as the voucher.
    pub id: String,
    kind: Kind,
    /// `pending` until the last confirmation or compensation is done.
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    stage: Option<Stage>,
    /// Null until it is decided. It never changes after that.
    decision: Option<Decision>,
    reason: Option<Reason>,
    /// A call keeps failing. It is still being tried.
    stuck: bool,
    /// It was undecided in a backup that has been restored, and waits for an operator.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    in_doubt: bool,
    #[serde(flatten)]
    purpose: PurposeView,
    created_at: Timestamp,
    /// When it rolls back, unless it is decided first.
    deadline: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    locks: Vec<LockView>,
    steps: Vec<StepView>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct PurposeView {
    #[serde(flatten)]
    payment: Option<PaymentView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    lines: Vec<Line>,
}

#[derive(Serialize, JsonSchema)]
struct PaymentView {
    from: SideView,
    to: SideView,
    amount: i64,
    asset: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "BankTransferSide")]
struct SideView {
    #[serde(skip_serializing_if = "Option::is_none")]
    bank: Option<String>,
    account: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "FlowLock")]
struct LockView {
    name: String,
    /// Null while it waits for its turn.
    token: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "FlowStep")]
struct StepView {
    branch_id: String,
    /// Null for a step on our own ledger.
    participant: Option<String>,
    state: StepState,
    /// The `op` that is being asked now.
    #[serde(skip_serializing_if = "Option::is_none")]
    asking: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    transfer_id: Option<Uuid>,
    /// Calls begun, of every `op`.
    attempts: i64,
    /// The participant's answer when it acted or refused. Text that is not JSON is a string.
    #[schemars(with = "serde_json::Value")]
    reply: Option<Box<RawValue>>,
    /// For each `op`, its first attempt and up to 49 of its latest. A list of flows shows the latest alone.
    history: Vec<AttemptView>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "FlowAttempt")]
struct AttemptView {
    op: &'static str,
    #[serde(flatten)]
    attempt: Attempt,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum StepState {
    Waiting,
    Running,
    /// It has acted, and the flow may still undo it.
    Done,
    Refused,
    Confirming,
    Confirmed,
    Undoing,
    Undone,
    Skipped,
    /// It never answered, and has no compensation.
    Unknown,
}

impl PurposeView {
    pub fn of(tx: &mut Tx, flow: &Flow) -> Result<Self, Fault> {
        let mut side = |side| match side {
            Side::Bank { bank, account } => Ok(SideView { bank: Some(bank), account }),
            Side::Ledger(number) => {
                ledger::account_id(tx, number).map(|id| SideView { bank: None, account: id.to_string() })
            }
        };
        Ok(match flow.course.purpose.clone() {
            Some(Purpose::BankTransfer { from, to, amount, asset }) => Self {
                payment: Some(PaymentView { from: side(from)?, to: side(to)?, amount, asset }),
                lines: Vec::new(),
            },
            Some(Purpose::Order { lines }) => Self { payment: None, lines },
            None => Self::default(),
        })
    }
}

impl FlowView {
    pub fn of(tx: &mut Tx, flow: &Flow) -> Result<Self, Fault> {
        let mut view = Self::without_replies(tx, flow)?;
        for (shown, step) in view.steps.iter_mut().zip(&flow.course.steps).filter(|(_, step)| step.remote().is_some()) {
            shown.reply = step.reply(tx)?.and_then(|json| RawValue::from_string(json).ok());
        }
        Ok(view)
    }

    /// For lists.
    pub fn brief(tx: &mut Tx, flow: &Flow) -> Result<Self, Fault> {
        let mut view = Self::without_replies(tx, flow)?;
        for step in &mut view.steps {
            step.history.drain(..step.history.len().saturating_sub(1));
        }
        Ok(view)
    }

    fn without_replies(tx: &mut Tx, flow: &Flow) -> Result<Self, Fault> {
        let course = &flow.course;
        let lock =
            |(index, name): (usize, &String)| LockView { name: name.clone(), token: course.tokens.get(index).copied() };
        Ok(Self {
            id: flow.id.clone(),
            kind: flow.kind,
            status: match flow.state {
                State::Pending | State::Stuck => Status::Pending,
                State::Committed => Status::Committed,
                State::RolledBack => Status::RolledBack,
            },
            stage: bank_transfer::stage(flow),
            decision: course.decision,
            reason: course.reason.clone(),
            stuck: flow.state == State::Stuck,
            in_doubt: course.in_doubt,
            purpose: PurposeView::of(tx, flow)?,
            created_at: flow.created_at,
            deadline: flow.deadline,
            ended_at: flow.ended_at,
            locks: course.locks.iter().enumerate().map(lock).collect(),
            steps: course.steps.iter().enumerate().map(|(at, step)| StepView::of(at, step, course.decision)).collect(),
        })
    }
}

impl StepView {
    fn of(position: usize, step: &Step, decision: Option<Decision>) -> Self {
        let remote = step.remote();
        let turns =
            || remote.into_iter().flat_map(|it| it.calls.iter().map(|(phase, turn)| (it.protocol.op(*phase), turn)));
        let history =
            turns().flat_map(|(op, turn)| turn.history.iter().cloned().map(move |attempt| AttemptView { op, attempt }));
        Self {
            branch_id: branch_id(position),
            participant: remote.map(|remote| remote.participant.clone()),
            state: match (step, decision) {
                (Step::Remote(remote), _) => remote_state(remote, decision),
                (Step::Ledger(Ledger::Planned(_)), _) => StepState::Waiting,
                (Step::Ledger(Ledger::Refused), _) => StepState::Refused,
                (Step::Ledger(Ledger::Skipped), _) => StepState::Skipped,
                (Step::Ledger(Ledger::Held(_)), None) => StepState::Done,
                (Step::Ledger(Ledger::Held(_)), Some(Decision::Commit)) => StepState::Confirmed,
                (Step::Ledger(Ledger::Held(_)), Some(Decision::Rollback)) => StepState::Undone,
            },
            asking: turns().find(|(_, turn)| turn.progress == Progress::Asking).map(|(op, _)| op),
            transfer_id: step.hold(),
            attempts: turns().map(|(_, turn)| turn.attempts).sum(),
            reply: None,
            history: history.collect(),
        }
    }
}

fn remote_state(remote: &Remote, decision: Option<Decision>) -> StepState {
    let any = |progress| remote.calls.values().any(|turn| turn.progress == progress);
    match decision {
        Some(Decision::Commit) if any(Progress::Asking) => StepState::Confirming,
        Some(Decision::Commit) => StepState::Confirmed,
        Some(Decision::Rollback) if remote.may_have_acted() && remote.progress(Phase::Undo) != Progress::Done => {
            StepState::Undoing
        }
        _ if any(Progress::Refused) => StepState::Refused,
        Some(Decision::Rollback) if !remote.may_have_acted() => StepState::Skipped,
        Some(Decision::Rollback) if remote.calls.contains_key(&Phase::Undo) => StepState::Undone,
        _ if remote.progress(Phase::Act) == Progress::Done => StepState::Done,
        _ if any(Progress::Asking) => StepState::Running,
        Some(Decision::Rollback) => StepState::Unknown,
        None => StepState::Waiting,
    }
}
