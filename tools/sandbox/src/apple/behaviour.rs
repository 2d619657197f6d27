//! The ways in which the App Store can be told to misbehave.

use serde::{Deserialize, Serialize};

/// The default is an App Store with nothing wrong.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Behaviour {
    /// How long `verifyReceipt` and the server API wait before they answer.
    pub delay_ms: u64,
    /// Calls to either hang until this is cleared, and then follow the new behaviour.
    pub hold: bool,
    /// Both answer HTTP 503.
    pub down: bool,
    /// `verifyReceipt` answers with this status, whatever the receipt.
    pub receipt_status: Option<i64>,
    /// How many times in all each notification is posted. 0 counts as 1.
    pub repeat: u32,
    /// Posts each batch last first. That is the worst order, and the same on every run.
    pub reorder: bool,
    /// Every nth call to the server API gets a 429, with a `Retry-After` 100 ms ahead. 0 is never.
    pub api_rate_limit_every: u32,
    /// Every nth call to the server API gets a 500 that asks for a retry, unless it gets a 429. 0 is never.
    pub api_fail_every: u32,
    /// The server API answers 401 in Production, as it does until an app's first release.
    pub unreleased: bool,
    /// This Apple Account's history pages are cut off half way.
    pub garbled_account: Option<String>,
    /// The server API gives a bad signature to the transaction with this id, and to notifications about it.
    pub forged_transaction: Option<String>,
}

impl Behaviour {
    /// Repeats come in rounds, so that an old notification also arrives after a newer one.
    pub(super) fn arrange<T>(&self, mut batch: Vec<T>) -> impl Iterator<Item = T> + use<T>
    where
        T: Clone,
    {
        if self.reorder {
            batch.reverse();
        }
        std::iter::repeat_n(batch, self.repeat.max(1) as usize).flatten()
    }
}
