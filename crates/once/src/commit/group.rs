//! Gathers an instance's commands and runs them in one transaction.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

use futures::channel::oneshot;

use super::{Command, line::Line, tokens::Claims, traffic::Traffic};
use crate::{
    Fault, Node, Stop, Timestamp, Trace, Tx,
    limits::{LOCK_WAIT_MS, REQUESTS_AT_ONCE},
    outbox::Worker,
    store::Mode,
};

const TOKENS_A_GROUP: usize = 2;
const GROUP_WEIGHT: usize = 5_000;
const WORTH_A_SYNC: usize = 12;
/// A request takes a few yields to get its body and join.
const QUIET_YIELDS: u32 = 8;
/// Under a flood, a group goes ahead once two have been turned away for each that it took.
const BACKLOG_A_GROUP: u64 = 3 * REQUESTS_AT_ONCE as u64;

#[derive(Default)]
struct Queues {
    reads: Rc<Queue>,
    writes: Rc<Queue>,
}

#[derive(Default)]
struct Queue {
    waiting: RefCell<Vec<Member>>,
    has_leader: Cell<bool>,
    traffic: Traffic,
}

fn queue(node: &Node, mode: Mode) -> Rc<Queue> {
    let queues = node.state::<Queues>();
    if mode == Mode::Write { queues.writes.clone() } else { queues.reads.clone() }
}

impl Node {
    /// Whether this instance has run a group, and so would gain from larger ones.
    pub fn has_grouped(&self) -> bool {
        [Mode::Read, Mode::Write].into_iter().any(|mode| queue(self, mode).traffic.has_begun())
    }

    /// Whether the node's commits would be quicker without this instance.
    pub fn is_surplus(&self) -> bool {
        queue(self, Mode::Write).traffic.is_surplus()
    }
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
    mode: Mode,
    command: Rc<C>,
    token: Option<String>,
) -> Option<Result<C::Output, Stop>> {
    let (caller, outcome) = oneshot::channel();
    let queue = queue(node, mode);
    let weight = command.weight();
    let work = Box::new(Typed { command, outcome: Cell::new(None), caller });
    let (deadline, trace) = (node.host.now().plus_ms(LOCK_WAIT_MS), node.trace.clone());
    queue.waiting.borrow_mut().push(Member { work, token, weight, deadline, trace });
    if !queue.has_leader.replace(true) {
        node.host.spawn(Box::pin(lead(node.clone(), mode, Leadership(queue))));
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
async fn lead(node: Rc<Node>, mode: Mode, leadership: Leadership) {
    if leadership.0.traffic.promises_company() {
        gather(&node, &leadership.0).await;
    }
    let (mut line, mut claims) = (Line::new(&node), Claims::default());
    if !node.has_grouped()
        && let Err(fault) = line.admit_newcomer(&node).await
    {
        return leadership.0.waiting.take().into_iter().for_each(|member| member.work.answer(Err(fault.clone())));
    }
    loop {
        let mut group = leadership.0.waiting.take();
        claim_tokens(&node, &mut group, &mut claims);
        let later = group.split_off(fitting(&group));
        let mut waiting = run(&node, mode, group);
        let was_locked = !waiting.is_empty();
        waiting.extend(later);
        let now = node.host.now();
        waiting.extract_if(.., |member| member.deadline <= now).for_each(|late| late.work.answer(Err(Fault::Busy)));
        if waiting.is_empty() {
            break;
        }
        leadership.0.waiting.replace(waiting);
        if was_locked { line.wait_to_try_again(&node).await } else { node.host.sleep(1).await }
    }
    drop(leadership);
    // The replies go out first.
    node.host.sleep(0).await;
    claims.release(&node);
}

/// Waits while the group is small and growing.
async fn gather(node: &Node, queue: &Queue) {
    loop {
        let before = queue.waiting.borrow().len();
        node.host.sleep(1).await;
        match queue.waiting.borrow().len() {
            size if size >= WORTH_A_SYNC => break,
            size if size == before => return,
            _ => {}
        }
    }
    take_in_backlog(node, queue).await;
}

/// Requests that the host has queued are out of sight, and it hands one over at each yield. This ends as soon as there is
/// none, which under a load that can be served is at once. Under a flood, those that are too many get turned away.
async fn take_in_backlog(node: &Node, queue: &Queue) {
    let seen = || queue.waiting.borrow().len() as u64 + node.turned_away();
    let (first, mut quiet_yields) = (seen(), 0);
    while quiet_yields < QUIET_YIELDS && seen() - first < BACKLOG_A_GROUP {
        let before = seen();
        node.host.sleep(0).await;
        quiet_yields = if seen() == before { quiet_yields + 1 } else { 0 };
    }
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
fn run(node: &Rc<Node>, mode: Mode, group: Vec<Member>) -> Vec<Member> {
    if group.is_empty() {
        return group;
    }
    let prefetch = |tx: &mut Tx| group.iter().for_each(|member| member.work.prefetch(tx));
    let worker = node.state::<Worker>();
    let committed = node.database.transact(mode, &prefetch, |tx| {
        queue(node, mode).traffic.note(if mode == Mode::Write { tx.head.commits } else { 0 }, group.len());
        if mode == Mode::Read {
            // No reader may see what another would have changed.
            group.iter().for_each(|member| tx.rehearse(|tx| member.work.decide(tx)));
            return None;
        }
        for member in &group {
            tx.trace = member.trace.clone();
            member.work.decide(tx);
        }
        tx.trace = None;
        // If leasing fails, the commands still stand, and the next tick finds their tasks.
        Some((tx.attempt(|tx| worker.lease(tx)).unwrap_or_default(), std::mem::take(&mut tx.aftermath)))
    });
    let committed = match committed {
        Err(Fault::Busy) => return group,
        // One command's rows may be what the database refused, so each gets a turn alone.
        Err(Fault::Rejected(_)) if group.len() > 1 => {
            return group.into_iter().flat_map(|member| run(node, mode, vec![member])).collect();
        }
        Err(fault) => Err(fault),
        Ok(None) => Ok(()),
        Ok(Some((leased, aftermath))) => {
            worker.run(node, leased);
            aftermath.signals.into_iter().for_each(|(topic, news)| node.tell_waiters(&topic, news));
            aftermath.counts.into_iter().for_each(|(series, by)| node.count(series, by));
            Ok(())
        }
    };
    group.into_iter().for_each(|member| member.work.answer(committed.clone()));
    Vec::new()
}
