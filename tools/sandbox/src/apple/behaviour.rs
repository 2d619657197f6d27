//! The ways in which the App Store can be told to misbehave.

use serde::{Deserialize, Serialize};

/// The default is an App Store with nothing wrong.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Behaviour {
    /// How long `verifyReceipt` waits before it answers.
    pub delay_ms: u64,
    /// Calls to `verifyReceipt` hang until this is cleared, and then follow the new behaviour.
    pub hold: bool,
    /// `verifyReceipt` answers HTTP 503.
    pub down: bool,
    /// `verifyReceipt` answers with this status, whatever the receipt.
    pub receipt_status: Option<i64>,
    /// How many times in all each notification is posted. 0 counts as 1.
    pub repeat: u32,
    /// Posts each batch last first. That is the worst order, and the same on every run.
    pub reorder: bool,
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
