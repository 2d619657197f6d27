//! The ways in which a served participant can be told to misbehave, and on which calls.

use serde::Deserialize;

/// Every wait also ends at [`Served::behave`](super::Served::behave), so `u64::MAX` holds a call until then.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// See [`Participant::refuse`](super::Participant::refuse).
    Refuse,
    /// Answers with this status and does not act.
    Status(u16),
    /// Neither acts nor answers. In the end it drops the connection.
    Hang,
    /// Waits and then acts, even if the caller has hung up.
    ActLate { delay_ms: u64 },
    /// Acts and then drops the connection.
    DropReply,
    /// Acts at once and waits before it answers.
    AnswerLate { delay_ms: u64 },
    /// Acts, and follows the reply's body with spaces for ever.
    EndlessReply,
    /// Acts, and follows the reply's body with this many spaces.
    HugeReply { bytes: usize },
    /// Does not act, and points to its own [`REDIRECT_PATH`](super::REDIRECT_PATH).
    Redirect,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Misbehaviour {
    fault: Fault,
    op: Option<String>,
    times: Option<u32>,
    fraction: Option<f64>,
    #[serde(default)]
    seed: u64,
}

impl Misbehaviour {
    pub fn always(fault: Fault) -> Self {
        Self { fault, op: None, times: None, fraction: None, seed: 0 }
    }

    pub fn next(times: u32, fault: Fault) -> Self {
        Self { times: Some(times), ..Self::always(fault) }
    }

    /// The same seed picks the same places in the order of arrival.
    pub fn sometimes(fraction: f64, seed: u64, fault: Fault) -> Self {
        Self { fraction: Some(fraction), seed, ..Self::always(fault) }
    }

    /// Only for calls with this op.
    pub fn on(self, op: &str) -> Self {
        Self { op: Some(op.into()), ..self }
    }

    /// The fault for a call that has just arrived, if it gets one.
    pub(super) fn strike(&mut self, op: &str) -> Option<Fault> {
        if self.times == Some(0) || self.op.as_ref().is_some_and(|only| only != op) {
            return None;
        }
        let mut random = fastrand::Rng::with_seed(self.seed);
        let is_spared = self.fraction.is_some_and(|fraction| random.f64() >= fraction);
        self.seed = random.get_seed();
        if is_spared {
            return None;
        }
        self.times = self.times.map(|times| times - 1);
        Some(self.fault)
    }
}
