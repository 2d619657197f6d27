//! Sagas, and two- and three-phase commit.

use std::collections::BTreeSet;

use ledger::TransferRequest;
use once::{Id, Problem};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Draft, TIMEOUT_MS, check_timeout, check_transfer};
use crate::{
    course::{Course, Ledger, Phase, Plan, Protocol, Remote, Step},
    flow::Kind,
    path::Path,
    references,
    text::Text,
};

/// A branch id has two digits.
const MAX_STEPS: usize = 99;
const MAX_LOCKS: usize = 32;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTransaction {
    kind: Style,
    /// From 1 to 99.
    steps: Vec<NewStep>,
    /// Up to 32, taken together before the first step and held to the end.
    locks: Option<Vec<Id>>,
    /// It rolls back if it is not decided by then. The default is 15 minutes, and the most is 30 days.
    timeout_ms: Option<i64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "TransactionKind")]
pub enum Style {
    Saga,
    TwoPhase,
    ThreePhase,
}

/// Either `transfer` alone, or a participant with the paths of its kind.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewStep {
    participant: Option<Id>,
    /// Sent with each call. `{"$reply": "/0/id"}` stands for the field `id` of the first step's reply.
    #[schemars(with = "Option<serde_json::Value>")]
    body: Option<Box<RawValue>>,
    action: Option<Path>,
    /// Leave it out if the action needs no undoing. Once such a last step has been called, only its answer decides.
    compensate: Option<Path>,
    check: Option<Path>,
    prepare: Option<Path>,
    commit: Option<Path>,
    rollback: Option<Path>,
    /// A transfer on our own ledger. It is held when its turn comes, and committed with the flow.
    #[schemars(with = "Option<TransferRequest>")]
    transfer: Option<Box<RawValue>>,
}

impl NewStep {
    pub fn is_two_phase(&self) -> bool {
        self.prepare.is_some()
    }

    /// It may use the replies of the `earlier` steps.
    pub fn check(self, style: Style, earlier: usize) -> Result<Step, Problem> {
        let Self { participant, body, action, compensate, check, prepare, commit, rollback, transfer } = self;
        let json = transfer.as_ref().or(body.as_ref()).map_or("{}", |json| json.get()).to_owned();
        // A three-phase check is made before any step has acted.
        let likely = references::check(&json, if check.is_some() { 0 } else { earlier })?;
        let (protocol, paths) = match (style, action, compensate, check, prepare, commit, rollback) {
            (_, None, None, None, None, None, None)
                if transfer.is_some() && participant.is_none() && body.is_none() =>
            {
                check_transfer(likely.as_ref().unwrap_or(&json))?;
                return Ok(Step::Ledger(Ledger::Planned(Plan::Transfer(Text::Inline(json)))));
            }
            (Style::Saga, act @ Some(_), undo, None, None, None, None) => (Protocol::Saga, [None, act, None, undo]),
            (Style::TwoPhase, None, None, check @ None, act @ Some(_), confirm @ Some(_), undo @ Some(_))
            | (Style::ThreePhase, None, None, check @ Some(_), act @ Some(_), confirm @ Some(_), undo @ Some(_)) => {
                (Protocol::Tcc, [check, act, confirm, undo])
            }
            _ => return Err(style.rule()),
        };
        let participant = participant.filter(|_| transfer.is_none()).ok_or_else(|| style.rule())?;
        let paths = [Phase::Check, Phase::Act, Phase::Confirm, Phase::Undo].into_iter().zip(paths);
        let paths = paths.filter_map(|(phase, path)| Some((phase, path?.into()))).collect();
        Ok(Step::Remote(Remote {
            has_references: likely.is_some(),
            ..Remote::new(participant.into(), protocol, json, paths)
        }))
    }
}

impl Style {
    fn rule(self) -> Problem {
        let paths = match self {
            Self::Saga => "`action` and `compensate`",
            Self::TwoPhase => "`prepare`, `commit` and `rollback`",
            Self::ThreePhase => "`check`, `prepare`, `commit` and `rollback`",
        };
        Problem::malformed(format!("A step of this kind has `participant` with the paths {paths}, or only `transfer`."))
    }
}

impl NewTransaction {
    pub fn check(self) -> Result<Draft, Problem> {
        let locks: BTreeSet<String> = self.locks.into_iter().flatten().map(String::from).collect();
        if !(1..=MAX_STEPS).contains(&self.steps.len()) || locks.len() > MAX_LOCKS {
            return Err(Problem::malformed(format!(
                "A transaction has 1 to {MAX_STEPS} `steps`, and up to {MAX_LOCKS} `locks`."
            )));
        }
        let mut course = Course { locks: Vec::from_iter(locks), ..Course::default() };
        for (position, step) in self.steps.into_iter().enumerate() {
            let located =
                |problem: Problem| Problem { detail: format!("steps[{position}]: {}", problem.detail), ..problem };
            course.steps.push(step.check(self.kind, position).map_err(located)?);
        }
        let kind = match self.kind {
            Style::Saga => Kind::Saga,
            Style::TwoPhase => Kind::TwoPhase,
            Style::ThreePhase => Kind::ThreePhase,
        };
        Ok(Draft { kind, course, timeout_ms: Some(check_timeout(self.timeout_ms.unwrap_or(TIMEOUT_MS))?) })
    }
}
