//! A flow's steps, and how far each has come.

use std::collections::BTreeMap;

use ledger::AccountNumber;
use once::{Fault, Timestamp, Tx};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use crate::{flow::Purpose, text::Text};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Course {
    pub steps: Vec<Step>,
    pub locks: Vec<String>,
    /// One for each lock, once they are held.
    pub tokens: Vec<i64>,
    pub purpose: Option<Purpose>,
    /// Why it is to roll back. A call to a bank may have to be answered before that is decided.
    pub reason: Option<Reason>,
    /// Written once, before anyone is told of it.
    pub decision: Option<Decision>,
    /// It was undecided in a backup that has been restored.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_doubt: bool,
    /// How many of a bank transfer's stages have had their event.
    pub stages_told: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Commit,
    Rollback,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RollbackReason")]
pub struct Reason {
    /// `refused`, `timed_out`, `cancelled`, `out_of_stock`, `reply_missing`, or the code of the ledger's refusal.
    pub code: String,
    /// The step that was refused, if one was.
    pub branch_id: Option<String>,
    /// Where it was Onceward that refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Remote(Remote),
    Ledger(Ledger),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    pub participant: String,
    pub protocol: Protocol,
    /// Its references are filled in before the first call.
    pub body: Text,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_references: bool,
    pub calls: BTreeMap<Phase, Turn>,
    /// What it answered to the check, or to being asked to act.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ledger {
    Planned(Plan),
    Held(Uuid),
    Refused,
    /// The flow was decided before its turn.
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Plan {
    /// As the caller wrote it.
    Transfer(Text),
    /// Units of our own stock, by SKU.
    Stock(BTreeMap<String, i64>),
    Move {
        from: AccountNumber,
        to: AccountNumber,
        amount: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Check,
    Act,
    Confirm,
    Undo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    Saga,
    Tcc,
    PayersBank,
    PayeesBank,
}

/// One call, with all its attempts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub path: String,
    pub progress: Progress,
    /// Those that were begun, whether or not they were heard of again.
    #[serde(default)]
    pub attempts: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Attempt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// It has no task.
    Idle,
    /// Its task runs until there is an answer.
    Asking,
    Done,
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub at: Timestamp,
    pub outcome: Outcome,
    /// The HTTP status, if an answer came.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// What went wrong, or who settled it and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "AttemptOutcome")]
pub enum Outcome {
    Done,
    Refused,
    Working,
    Unknown,
}

/// A call that has failed this often makes its flow stuck. At the default back-off that takes two minutes.
const STUCK_ATTEMPTS: usize = 8;
/// A call keeps its first attempt and its latest ones. One that is still working after so many is stuck too.
pub const HISTORY_LENGTH: usize = 50;

pub fn branch_id(position: usize) -> String {
    format!("{:02}", position + 1)
}

impl Protocol {
    pub fn trans_type(self) -> &'static str {
        match self {
            Self::Saga => "saga",
            Self::Tcc => "tcc",
            Self::PayersBank | Self::PayeesBank => "bank",
        }
    }

    pub fn op(self, phase: Phase) -> &'static str {
        match (self, phase) {
            (_, Phase::Check) => "check",
            (Self::Saga, Phase::Act) => "action",
            (Self::Saga, _) => "compensate",
            (Self::Tcc, Phase::Act) => "try",
            (Self::Tcc, Phase::Confirm) => "confirm",
            (Self::Tcc, Phase::Undo) => "cancel",
            (Self::PayersBank, Phase::Act) => "freeze",
            (Self::PayersBank, Phase::Confirm) => "settle",
            (Self::PayersBank, Phase::Undo) => "unfreeze",
            (Self::PayeesBank, _) => "remit",
        }
    }

    /// A bank is asked until it answers, and its refusal is final. Others may be undone without an answer.
    pub fn is_bank(self) -> bool {
        matches!(self, Self::PayersBank | Self::PayeesBank)
    }
}

impl Step {
    pub fn remote(&self) -> Option<&Remote> {
        if let Self::Remote(remote) = self { Some(remote) } else { None }
    }

    /// A plan may name a person, so nothing of it is kept. Any other step stays as it is.
    pub fn end_plan(&mut self, tx: &mut Tx, outcome: Ledger) {
        if let Self::Ledger(step @ Ledger::Planned(_)) = self
            && let Ledger::Planned(Plan::Transfer(text)) = std::mem::replace(step, outcome)
        {
            text.discard(tx);
        }
    }

    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut Text> {
        let (asked, reply) = match self {
            Self::Remote(remote) => (Some(&mut remote.body), remote.reply.as_mut()),
            Self::Ledger(Ledger::Planned(Plan::Transfer(text))) => (Some(text), None),
            Self::Ledger(_) => (None, None),
        };
        asked.into_iter().chain(reply)
    }

    pub fn hold(&self) -> Option<Uuid> {
        if let Self::Ledger(Ledger::Held(id)) = self { Some(*id) } else { None }
    }

    /// As JSON, for later steps to refer to.
    pub fn reply(&self, tx: &mut Tx) -> Result<Option<String>, Fault> {
        match self {
            Self::Remote(remote) => remote.reply.as_ref().map(|reply| reply.read(tx)).transpose(),
            Self::Ledger(_) => Ok(self.hold().map(|id| json!({"id": id}).to_string())),
        }
    }

    pub fn has_acted(&self) -> bool {
        self.hold().is_some() || self.remote().is_some_and(|remote| remote.progress(Phase::Act) == Progress::Done)
    }
}

impl Remote {
    pub fn new(participant: String, protocol: Protocol, body: String, paths: Vec<(Phase, String)>) -> Self {
        let turn = |(phase, path)| (phase, Turn { path, progress: Progress::Idle, attempts: 0, history: Vec::new() });
        let calls = paths.into_iter().map(turn).collect();
        Self { participant, protocol, body: Text::Inline(body), has_references: false, calls, reply: None }
    }

    /// A phase that the step does not have counts as done.
    pub fn progress(&self, phase: Phase) -> Progress {
        self.calls.get(&phase).map_or(Progress::Done, |turn| turn.progress)
    }

    /// Whether a request to act may have left.
    pub fn was_asked(&self) -> bool {
        self.calls.get(&Phase::Act).is_some_and(|turn| turn.attempts > 0 || turn.progress == Progress::Done)
    }

    /// A refusal does not rule out that another copy of the call is on its way, unless the refusal is a bank's.
    pub fn may_have_acted(&self) -> bool {
        self.was_asked() && !(self.protocol.is_bank() && self.progress(Phase::Act) == Progress::Refused)
    }

    pub fn is_stuck(&self) -> bool {
        let failures = |turn: &Turn| turn.history.iter().filter(|attempt| attempt.outcome != Outcome::Working).count();
        let mut open = self.calls.values().filter(|turn| turn.progress == Progress::Asking);
        open.any(|turn| failures(turn) >= STUCK_ATTEMPTS || turn.history.len() == HISTORY_LENGTH)
    }
}

impl Course {
    pub fn remotes(&self) -> impl Iterator<Item = &Remote> {
        self.steps.iter().filter_map(Step::remote)
    }

    pub fn remote_mut(&mut self, position: usize) -> Option<&mut Remote> {
        if let Step::Remote(remote) = self.steps.get_mut(position)? { Some(remote) } else { None }
    }

    /// Once a last step that nothing undoes may have been taken, as a remittance is, only its answer decides.
    pub fn is_past_cancelling(&self) -> bool {
        let last = self.steps.last().and_then(Step::remote);
        self.decision.is_some() || last.is_some_and(|last| !last.calls.contains_key(&Phase::Undo) && last.was_asked())
    }
}
