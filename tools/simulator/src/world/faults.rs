//! What goes wrong, and when.

use std::{
    cell::{Cell, RefCell},
    fmt,
    rc::Rc,
};

use super::World;
use crate::random::Random;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blow {
    Crash,
    Fail,
    /// The call takes effect, and the caller is told that it failed.
    FailAfter,
}

impl fmt::Display for Blow {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Crash => "crashes at",
            Self::Fail => "fails before",
            Self::FailAfter => "fails after",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    /// It changes nothing, so a crash here is the same as one at the next call.
    Pure,
    /// It cannot fail.
    Sure,
    /// Reading the settings, or opening a connection.
    Open,
    Statement,
    /// The COMMIT of a transaction that has changed something.
    Commit,
    Tokens,
    Send,
}

impl Port {
    /// Those that differ in their outcome.
    pub fn blows(self) -> &'static [Blow] {
        match self {
            Self::Pure => &[],
            Self::Sure => &[Blow::Crash],
            Self::Open | Self::Statement => &[Blow::Crash, Blow::Fail],
            Self::Commit | Self::Tokens | Self::Send => &[Blow::Crash, Blow::Fail, Blow::FailAfter],
        }
    }
}

/// Each fault strikes one in so many of its chances, and never if that is 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rates {
    pub crash: usize,
    pub crash_after_commit: usize,
    pub statement: usize,
    pub commit: usize,
    pub token: usize,
    pub network: usize,
    pub apple: usize,
    /// Of participants and the webhook receiver. Only runs that have them draw it.
    pub service: usize,
    pub pause_worker: usize,
    // These have a chance about once a second.
    pub pause: usize,
    pub lock: usize,
    pub token_store: usize,
    pub clock: usize,
}

impl Rates {
    /// Each run leaves some faults out, since one kind can hide what another would show.
    pub fn draw(random: &Random) -> Self {
        let rate = |often, seldom| random.pick(&[0, often, seldom]);
        Self {
            crash: rate(200, 1_500),
            crash_after_commit: rate(6, 30),
            statement: rate(40, 300),
            commit: rate(5, 25),
            token: rate(4, 40),
            network: rate(6, 30),
            apple: rate(2, 4),
            service: 0,
            pause_worker: rate(2, 4),
            pause: rate(10, 40),
            lock: rate(5, 20),
            token_store: rate(4, 20),
            clock: rate(5, 20),
        }
    }
}

#[derive(Default)]
pub struct Faults {
    pub rates: Cell<Rates>,
    /// The port calls since the sweep began to count them.
    pub counted: RefCell<Option<Vec<Port>>>,
    /// The sweep's one blow, and the place among the counted calls where it falls.
    pub aim: Cell<Option<(usize, Blow)>>,
    just_committed: Cell<bool>,
    locked_until_ms: Cell<i64>,
    tokens_away_until_ms: Cell<i64>,
    pub audit_away_until_ms: Cell<i64>,
    pub(super) highest_offset_ms: Cell<i64>,
}

impl Faults {
    pub fn strike(&self, port: Port, random: &Random) -> Option<Blow> {
        if let Some(counted) = self.counted.borrow_mut().as_mut() {
            counted.push(port);
            return self.aim.get().filter(|(place, _)| place + 1 == counted.len()).map(|(_, blow)| blow);
        }
        let rates = self.rates.get();
        // The moment between a commit and its reply is short, and the one that matters most.
        let exposed = self.just_committed.replace(port == Port::Commit);
        if random.one_in(rates.crash) || (exposed && random.one_in(rates.crash_after_commit)) {
            return Some(Blow::Crash);
        }
        let rate = match port {
            Port::Pure | Port::Sure => 0,
            Port::Open | Port::Statement => rates.statement,
            Port::Commit => rates.commit,
            Port::Tokens => rates.token,
            Port::Send => rates.network,
        };
        random.one_in(rate).then(|| random.pick(&[Blow::Fail, Blow::FailAfter]))
    }

    pub fn lock_is_taken(&self, world: &World) -> bool {
        world.executor.elapsed_ms() < self.locked_until_ms.get()
    }

    pub fn audit_is_away(&self, world: &World) -> bool {
        world.executor.elapsed_ms() < self.audit_away_until_ms.get()
    }

    pub fn tokens_are_away(&self, world: &World) -> bool {
        world.executor.elapsed_ms() < self.tokens_away_until_ms.get()
    }
}

/// Brings the faults that belong to no call, for about `ms`. Then it stops all faults.
pub async fn storm(world: &Rc<World>, ms: i64) {
    let (faults, random, end_ms) = (&world.faults, &world.random, world.executor.elapsed_ms() + ms);
    while world.executor.elapsed_ms() < end_ms {
        world.executor.lull(random.between(1, 2_000)).await;
        let (rates, elapsed_ms) = (faults.rates.get(), world.executor.elapsed_ms());
        if random.one_in(rates.clock) {
            let most_ms = random.pick(&[50, 5_000, 5_000, 60_000, 60_000, 100_000_000]);
            jump_clock(world, random.between(-most_ms, most_ms));
        }
        if random.one_in(rates.lock) {
            // A few outlast the wait for the lock.
            let ms = random.between(1, if random.one_in(20) { 7_000 } else { 400 });
            world.note(format!("fault: the database is locked for {ms} ms"));
            faults.locked_until_ms.set(elapsed_ms + ms);
        }
        if world.has_audit.get() && random.one_in(rates.lock * 3) {
            let ms = random.between(1, 12_000);
            world.note(format!("fault: the audit database is away for {ms} ms"));
            faults.audit_away_until_ms.set(elapsed_ms + ms);
        }
        if random.one_in(rates.token_store) {
            let ms = random.pick(&[0, 3_000]);
            world.note(format!("fault: the token store is wiped, and away for {ms} ms"));
            world.tokens.borrow_mut().clear();
            faults.tokens_away_until_ms.set(elapsed_ms + ms);
        }
        let running: Vec<_> = world.running.borrow().values().map(|it| it.instance.number).collect();
        if !running.is_empty() && random.one_in(rates.pause) {
            pause(world, random.pick(&running), random.between(100, 40_000));
        }
    }
    faults.rates.take();
    // Work that was scheduled while the clock was ahead is due only once it gets there again.
    jump_clock(world, faults.highest_offset_ms.get() - world.clock_offset_ms.get());
    world.note("the faults stop");
}

pub fn jump_clock(world: &World, ms: i64) {
    if ms != 0 {
        world.note(format!("fault: the clock jumps by {ms} ms"));
        world.clock_offset_ms.update(|offset_ms| offset_ms + ms);
        world.faults.highest_offset_ms.update(|highest_ms| highest_ms.max(world.clock_offset_ms.get()));
    }
}

pub fn pause(world: &Rc<World>, instance: usize, ms: i64) {
    let world = world.clone();
    world.clone().executor.spawn(None, async move {
        world.executor.lull(0).await;
        let name = world.history.borrow().instances[instance].clone();
        world.note(format!("fault: {name} is paused for {ms} ms"));
        world.executor.pause(instance);
        world.executor.sleep(ms).await;
        world.executor.resume(instance);
    });
}
