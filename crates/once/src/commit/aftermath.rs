//! What a transaction leaves to be done once it is on disk.

use crate::outbox::Touch;

#[derive(Default)]
pub struct Aftermath {
    /// The changes to tasks, in order.
    pub touches: Vec<Touch>,
    /// The topics whose waiters should look again, each with what they would find if that is known.
    pub signals: Vec<(String, Option<String>)>,
    pub counts: Vec<(String, i64)>,
}

impl Aftermath {
    pub fn mark(&self) -> [usize; 3] {
        [self.touches.len(), self.signals.len(), self.counts.len()]
    }

    pub fn undo_to(&mut self, [touches, signals, counts]: [usize; 3]) {
        self.touches.truncate(touches);
        self.signals.truncate(signals);
        self.counts.truncate(counts);
    }
}
