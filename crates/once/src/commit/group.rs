//! Gathers an instance's commands and commits them together.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

use futures::channel::oneshot;

use super::{Command, tokens::Claims, traffic::Traffic};
use crate::{Fault, Node, Stop, Timestamp, Trace, Tx, limits::LOCK_WAIT_MS, outbox::Worker, store::Mode};

const TOKENS_A_GROUP: usize = 2;
const GROUP_WEIGHT: usize = 5_000;

#[derive(Default)]
struct Queue {
    waiting: RefCell<Vec<Member>>,
    has_leader: Cell<bool>,
}

struct Member {
    work: Box<dyn Work>,
    /// Taken when it is claimed.
    token: Option<String>,
    weight: usize,
    deadline: Timestamp,
    trace: Option<Trace>,
}

/// A command with its type erased.
trait Work {
    fn prefetch(&self, tx: &mut Tx);
    fn decide(&self, tx: &mut Tx);
    fn answer(self: Box<Self>, commit: Result<(), Fault>);
    /// Tells the caller that a duplicate holds the token.
    fn turn_away(self: Box<Self>);
}

struct Typed<C: Command> {
    command: Rc<C>,
    outcome: Cell<Option<Result<C::Output, Stop>>>,
    caller: oneshot::Sender<Option<Result<C::Output, Stop>>>,
}

impl<C: Command> Work for Typed<C> {
    fn prefetch(&self, tx: &mut Tx) {
        self.command.prefetch(tx);
    }

    fn decide(&self, tx: &mut Tx) {
        self.outcome.set(Some(tx.attempt(|tx| self.command.decide(tx))));
    }

    fn answer(self: Box<Self>, commit: Result<(), Fault>) {
        let Self { outcome, caller, .. } = *self;
        // A caller that has gone away learns the outcome from its retry.
        let _ = caller.send(commit.map_or_else(|fault| Some(Err(fault.into())), |()| outcome.take()));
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
    let weight = command.weight();
    let work = Box::new(Typed { command, outcome: Cell::new(None), caller });
    let (deadline, trace) = (node.host.now().plus_ms(LOCK_WAIT_MS), node.trace.clone());
    queue.waiting.borrow_mut().push(Member { work, token, weight, deadline, trace });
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

/// Commits what is waiting, and what arrives while the lock is another's, until no one is left.
async fn lead(node: Rc<Node>, leadership: Leadership) {
    if let Some(ms) = node.state::<Traffic>().gather_ms(node.host.now()) {
        node.host.sleep(ms).await;
    }
    let mut claims = Claims::default();
    loop {
        let mut group = leadership.0.waiting.take();
        claim_tokens(&node, &mut group, &mut claims);
        let later = group.split_off(fitting(&group));
        let mut waiting = commit(&node, group);
        waiting.extend(later);
        let now = node.host.now();
        waiting.extract_if(.., |member| member.deadline <= now).for_each(|late| late.work.answer(Err(Fault::Busy)));
        if waiting.is_empty() {
            break;
        }
        leadership.0.waiting.replace(waiting);
        node.host.sleep(1).await;
    }
    drop(leadership);
    // The replies go out first.
    node.host.sleep(0).await;
    claims.release(&node);
}

/// A storm of duplicates has few tokens among many members. Where the members differ, claiming for each would cost
/// more than letting the transaction find the odd duplicate.
fn claim_tokens(node: &Node, group: &mut Vec<Member>, claims: &mut Claims) {
    let mut tokens: BTreeSet<_> = group.iter().filter_map(|member| member.token.clone()).collect();
    if tokens.len() <= TOKENS_A_GROUP {
        tokens.retain(|token| !claims.claim(node, token));
        let duplicate = |member: &mut Member| member.token.as_ref().is_some_and(|token| tokens.contains(token));
        group.extract_if(.., duplicate).for_each(|member| member.work.turn_away());
    }
    group.iter_mut().for_each(|member| member.token = None);
}

/// How many members go in one transaction. Other instances are waiting for the lock.
fn fitting(members: &[Member]) -> usize {
    let mut weight = 0;
    let full = members.iter().position(|member| {
        weight += member.weight;
        weight >= GROUP_WEIGHT
    });
    full.map_or(members.len(), |last| last + 1)
}

/// Answers the group, and returns those who must wait because the lock was taken.
fn commit(node: &Rc<Node>, group: Vec<Member>) -> Vec<Member> {
    if group.is_empty() {
        return group;
    }
    let prefetch = |tx: &mut Tx| group.iter().for_each(|member| member.work.prefetch(tx));
    let worker = node.state::<Worker>();
    let committed = node.database.transact(Mode::Write, &prefetch, |tx| {
        for member in &group {
            tx.trace = member.trace.clone();
            member.work.decide(tx);
        }
        node.state::<Traffic>().note(node.host.now(), tx.head.commits, group.len());
        tx.trace = None;
        // If leasing fails, the commands still stand, and the next tick finds their tasks.
        (tx.attempt(|tx| worker.lease(tx)).unwrap_or_default(), std::mem::take(&mut tx.aftermath))
    });
    let committed = match committed {
        Err(Fault::Busy) => return group,
        // One command's rows may be what the database refused, so each gets a turn alone.
        Err(Fault::Rejected(_)) if group.len() > 1 => {
            return group.into_iter().flat_map(|member| commit(node, vec![member])).collect();
        }
        Err(fault) => Err(fault),
        Ok((leased, aftermath)) => {
            worker.run(node, leased);
            aftermath.signals.into_iter().for_each(|(topic, news)| node.tell_waiters(&topic, news));
            aftermath.counts.into_iter().for_each(|(series, by)| node.count(series, by));
            Ok(())
        }
    };
    group.into_iter().for_each(|member| member.work.answer(committed.clone()));
    Vec::new()
}
