//! Gathers an instance's commands and commits them together.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use futures::channel::oneshot;

use super::{Command, tokens::Claims};
use crate::{Fault, Node, Stop, Timestamp, Tx, limits::LOCK_WAIT_MS, outbox, store::Mode};

#[derive(Default)]
struct Queue {
    waiting: RefCell<Vec<Member>>,
    has_leader: Cell<bool>,
}

struct Member {
    work: Box<dyn Work>,
    /// Taken when it is claimed.
    token: Option<String>,
    deadline: Timestamp,
}

/// A command with its type erased.
trait Work {
    fn prefetch(&self, tx: &mut Tx);
    fn decide(&mut self, tx: &mut Tx);
    fn answer(self: Box<Self>, commit: Result<(), Fault>);
    /// Tells the caller that a duplicate holds the token.
    fn turn_away(self: Box<Self>);
}

struct Typed<C: Command> {
    command: Rc<C>,
    outcome: Option<Result<C::Output, Stop>>,
    caller: oneshot::Sender<Option<Result<C::Output, Stop>>>,
}

impl<C: Command> Work for Typed<C> {
    fn prefetch(&self, tx: &mut Tx) {
        self.command.prefetch(tx);
    }

    fn decide(&mut self, tx: &mut Tx) {
        self.outcome = Some(tx.attempt(|tx| self.command.decide(tx)));
    }

    fn answer(self: Box<Self>, commit: Result<(), Fault>) {
        let Self { outcome, caller, .. } = *self;
        // A caller that has gone away learns the outcome from its retry.
        let _ = caller.send(commit.map_or_else(|fault| Some(Err(fault.into())), |()| outcome));
    }

    fn turn_away(self: Box<Self>) {
        let _ = self.caller.send(None);
    }
}

/// Returns `None` without running the command if another request holds its token.
pub async fn join<C: Command>(
    node: &Rc<Node>,
    command: Rc<C>,
    token: Option<String>,
) -> Option<Result<C::Output, Stop>> {
    let (caller, outcome) = oneshot::channel();
    let queue = node.state::<Queue>();
    let work = Box::new(Typed { command, outcome: None, caller });
    queue.waiting.borrow_mut().push(Member { work, token, deadline: node.now().plus_ms(LOCK_WAIT_MS) });
    if !queue.has_leader.replace(true) {
        node.host.spawn(Box::pin(lead(node.clone(), Leadership(queue))));
    }
    outcome.await.unwrap_or_else(|_| Some(Err(Fault::Storage("the commit was interrupted".into()).into())))
}

/// Leaves no one waiting, even if the host cancels the leader.
struct Leadership(Rc<Queue>);

impl Drop for Leadership {
    fn drop(&mut self) {
        self.0.has_leader.set(false);
        self.0.waiting.take();
    }
}

/// A lone command commits at once. Under load the lock is taken, and the group grows while it waits its turn.
async fn lead(node: Rc<Node>, leadership: Leadership) {
    let (mut group, mut claims) = (Vec::new(), Claims::default());
    let mut tries = 0;
    loop {
        for mut member in leadership.0.waiting.take() {
            match member.token.take() {
                Some(token) if !claims.claim(&node, &token) => member.work.turn_away(),
                _ => group.push(member),
            }
        }
        group = commit(&node, group);
        let now = node.now();
        group.extract_if(.., |member| member.deadline <= now).for_each(|late| late.work.answer(Err(Fault::Busy)));
        if group.is_empty() {
            return claims.release(&node);
        }
        tries += 1;
        node.host.sleep(1 + (node.host.random() % tries.min(4)) as i64).await;
    }
}

/// Answers the group, and returns those who must wait because the lock was taken.
fn commit(node: &Rc<Node>, mut group: Vec<Member>) -> Vec<Member> {
    if group.is_empty() {
        return group;
    }
    let committed = node.database.transact(Mode::Write, |tx| {
        group.iter().for_each(|member| member.work.prefetch(tx));
        group.iter_mut().for_each(|member| member.work.decide(tx));
        tx.wake_at
    });
    match committed {
        Err(Fault::Busy) => return group,
        // One command's rows may be what the database refused, so each gets a turn alone.
        Err(Fault::Rejected(_)) if group.len() > 1 => {
            return group.into_iter().flat_map(|member| commit(node, vec![member])).collect();
        }
        Ok(Some(due)) => outbox::wake(node, due),
        _ => {}
    }
    group.into_iter().for_each(|member| member.work.answer(committed.clone().map(drop)));
    Vec::new()
}
