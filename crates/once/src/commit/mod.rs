//! The one way to change anything. Commands that arrive together share a transaction and its sync.

mod aftermath;
mod group;
mod line;
pub(crate) mod tokens;
mod traffic;
mod wait;

use std::rc::Rc;

pub(crate) use aftermath::Aftermath;
pub use tokens::{counter_name, sweep as sweep_tokens};
pub use wait::{Wait, poll_pause_ms};

use crate::{
    Fault, Node, Stop, Tx,
    limits::{LOCK_WAIT_MS, TOKEN_WAIT_MS},
    store::Mode,
};

pub trait Command: 'static {
    type Output: 'static;

    /// What duplicates of this command have in common, so that one does the work while the others wait for it.
    fn token(&self) -> Option<String> {
        None
    }

    /// How many ordinary commands this one is worth, which bounds the size of a group.
    fn weight(&self) -> usize {
        1
    }

    /// Names rows with [`Tx::want`], so that a group loads them in one query.
    fn prefetch(&self, _tx: &mut Tx) {}

    /// May run more than once, so it has no effects outside `tx`. An error drops only this command's changes.
    fn decide(&self, tx: &mut Tx) -> Result<Self::Output, Stop>;
}

impl<T: 'static, F: Fn(&mut Tx) -> Result<T, Stop> + 'static> Command for F {
    type Output = T;

    fn decide(&self, tx: &mut Tx) -> Result<T, Stop> {
        self(tx)
    }
}

struct Prefetched<P, W>(P, W);

impl<P: Fn(&mut Tx) + 'static, W: Command> Command for Prefetched<P, W> {
    type Output = W::Output;

    /// Readers share no work but their lookups, and none is answered before the last.
    fn weight(&self) -> usize {
        25
    }

    fn prefetch(&self, tx: &mut Tx) {
        self.0(tx);
    }

    fn decide(&self, tx: &mut Tx) -> Result<W::Output, Stop> {
        self.1.decide(tx)
    }
}

impl Node {
    /// Returns once the command's changes are on disk.
    pub async fn commit<C: Command>(self: &Rc<Self>, command: C) -> Result<C::Output, Stop> {
        let command = Rc::new(command);
        if let Some(outcome) = group::join(self, Mode::Write, command.clone(), command.token()).await {
            return outcome;
        }
        // A duplicate is in flight. Once it has committed, this one changes nothing and so needs no lock.
        let mut waited_ms = 0;
        while waited_ms < TOKEN_WAIT_MS {
            let pause_ms = waited_ms + 2;
            self.host.sleep(pause_ms).await;
            waited_ms += pause_ms;
            let prefetch = |tx: &mut Tx| command.prefetch(tx);
            let unchanged = self.read_prefetched(&prefetch, |tx| {
                let outcome = tx.attempt(|tx| command.decide(tx));
                Ok((!tx.has_changes()).then_some(outcome))
            });
            if let Some(outcome) = unchanged.await? {
                return outcome;
            }
        }
        // The token's holder may be dead. The database is the judge either way.
        self.join(Mode::Write, command).await
    }

    /// Like [`Self::read`], for what is asked so often that requests should share a snapshot and its lookups.
    pub async fn look_up<T: 'static>(
        self: &Rc<Self>,
        prefetch: impl Fn(&mut Tx) + 'static,
        work: impl Fn(&mut Tx) -> Result<T, Stop> + 'static,
    ) -> Result<T, Stop> {
        self.join(Mode::Read, Rc::new(Prefetched(prefetch, work))).await
    }

    async fn join<C: Command>(self: &Rc<Self>, mode: Mode, command: Rc<C>) -> Result<C::Output, Stop> {
        group::join(self, mode, command, None).await.unwrap_or(Err(Fault::Busy.into()))
    }

    /// For a chore that mostly finds nothing to do, which a rehearsal on a snapshot shows without the lock.
    pub async fn commit_if_needed(self: &Rc<Self>, chore: fn(&mut Tx) -> Result<(), Stop>) -> Result<(), Stop> {
        if self.read(|tx| chore(tx).map(|()| tx.has_changes())).await? { self.commit(chore).await } else { Ok(()) }
    }

    /// Runs `work` on a snapshot of what is on disk. Its changes are dropped.
    pub async fn read<T>(&self, work: impl FnMut(&mut Tx) -> Result<T, Stop>) -> Result<T, Stop> {
        self.read_prefetched(&|_| {}, work).await
    }

    /// Like [`Self::read`], with hints as [`Command::prefetch`] gives them.
    async fn read_prefetched<T>(
        &self,
        prefetch: &dyn Fn(&mut Tx),
        mut work: impl FnMut(&mut Tx) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let deadline = self.host.now().plus_ms(LOCK_WAIT_MS);
        loop {
            // Even readers meet a lock while the log is being opened, recovered or removed.
            match self.database.transact(Mode::Read, prefetch, &mut work) {
                Err(Fault::Busy) if self.host.now() < deadline => self.host.sleep(1).await,
                outcome => return outcome?,
            }
        }
    }

    /// Like [`Self::read`], but gives up at the first lock.
    pub fn try_read<T>(&self, work: impl FnOnce(&mut Tx) -> Result<T, Stop>) -> Result<T, Stop> {
        self.database.transact(Mode::Read, &|_| {}, work)?
    }
}
