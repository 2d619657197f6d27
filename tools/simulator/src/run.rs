//! One run from start to verdict.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fmt,
    rc::Rc,
};

use crate::{
    history::History,
    judge::judge,
    message::Reply,
    model::Model,
    paths,
    random::Random,
    work::{Clients, events},
    world::{
        Setup, Start, World,
        faults::{self, Rates},
        network,
    },
};

#[derive(Clone, Copy, Debug)]
pub struct Length {
    requests: usize,
    storm_ms: i64,
    signed_one_in: usize,
}

/// Long enough for a lease to lapse and its first worker to come back.
pub const LONG: Length = Length { requests: 60, storm_ms: 60_000, signed_one_in: 5 };
/// Two turns or so for each client.
pub const SHORT: Length = Length { requests: 12, storm_ms: 10_000, signed_one_in: 20 };
/// The longest pause, and then the longest back-off or the life of a token.
pub(crate) const SETTLE_MS: i64 = 120_000;
const SWEPT_WITHIN_MS: i64 = 30_000;
/// The counters that are meant to stay, besides metrics.
const BATONS: [&str; 2] = ["drain-baton", "audit-baton"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weather {
    /// Clients race and retry and the clock steps, but nothing fails.
    Calm,
    Stormy,
}

impl Weather {
    pub(crate) fn rates(self, random: &Random) -> Rates {
        if self == Self::Calm { Rates { clock: 4, ..Rates::default() } } else { Rates::draw(random) }
    }
}

/// It prints as the run's history.
pub struct Report {
    pub failure: Option<String>,
    /// So many stories fitted that the judge stopped early. The run has neither passed nor failed.
    pub is_undecided: bool,
    /// The rare paths that were looked for, and whether the run reached each.
    pub paths: BTreeMap<String, bool>,
    /// What the last reads found, after the faults had stopped.
    pub(crate) audit: Vec<Rc<Reply>>,
    pub(crate) history: History,
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.history)?;
        if self.is_undecided {
            writeln!(out, "UNDECIDED, since too many stories fit")?;
        }
        self.failure.as_ref().map_or(Ok(()), |failure| writeln!(out, "FAILED {failure}"))
    }
}

pub fn run(seed: u64, weather: Weather, length: Length) -> Report {
    let random = Random::new(seed);
    let setup = Setup {
        instances_a_component: random.pick(&[1, 2, 2, 3]),
        environment: if random.one_in(length.signed_one_in) {
            random.pick(&["Production", "Production", "Sandbox"])
        } else {
            "Xcode"
        },
        restore_policy: random.pick(&["keep", "transfer"]),
        start: Start::draw(&random),
    };
    let rates = weather.rates(&random);
    let world = World::new(setup, random);
    world.note(format!("seed {seed}: {length:?}, {setup:?}, one in {rates:?}"));
    world.faults.rates.set(rates);
    play(&world, SETTLE_MS, async move |clients| {
        let world = &clients.world;
        clients.open().await;
        let count = world.random.between(2, 6);
        let acting = Rc::new(Cell::new(count));
        for _ in 0..count {
            let (clients, acting) = (clients.clone(), acting.clone());
            world.executor.spawn(None, async move {
                clients.act(length.requests / count as usize).await;
                acting.update(|count| count - 1);
            });
        }
        futures::future::join(faults::storm(world, length.storm_ms), events::follow(&clients, || acting.get() > 0))
            .await;
    })
}

/// Runs a script, gives the product `settle_ms` to finish its work, reads everything back and judges it all.
pub(crate) fn play(world: &Rc<World>, settle_ms: i64, script: impl AsyncFnOnce(Rc<Clients>) + 'static) -> Report {
    let (clients, audit) = (Clients::new(world), Rc::new(RefCell::new(None)));
    let found = audit.clone();
    perform(world, async move {
        let world = &clients.world;
        script(clients.clone()).await;
        world.executor.sleep(settle_ms).await;
        check_tokens(world);
        world.note("the audit begins");
        found.replace(Some(clients.audit().await));
    });
    paths::note(world, paths::LEDGER.iter().chain([&paths::PURCHASES]));
    let (history, violation) = (world.history.take(), world.violation.take());
    let verdict = violation.map_or_else(|| judge(&history, Model::new(&world.setup)), Err);
    Report {
        is_undecided: verdict == Ok(false),
        failure: verdict.err(),
        paths: world.paths.take(),
        audit: audit.take().unwrap_or_default(),
        history,
    }
}

/// Runs the world, with the ticker going until the script has ended.
pub(crate) fn perform(world: &Rc<World>, script: impl Future<Output = ()> + 'static) {
    let ended = Rc::new(Cell::new(false));
    let seen = ended.clone();
    world.executor.spawn(None, network::tick(world.clone(), move || !seen.get()));
    world.executor.spawn(None, async move {
        script.await;
        ended.set(true);
    });
    world.run();
}

pub(crate) fn check_tokens(world: &World) {
    // A new instance joins the line even when all is quiet.
    let is_fresh = |(_, end): (&str, &str)| end.parse().is_ok_and(|ms: i64| ms > world.now_ms() - SWEPT_WITHIN_MS);
    let may_stay = |name: &str| {
        BATONS.contains(&name)
            || name.starts_with("metric:")
            || (name.starts_with("line:") && name.split_once('@').is_some_and(is_fresh))
    };
    if let Some(name) = world.tokens.borrow().keys().find(|name| !may_stay(name)) {
        world.violate(format!("the token {name} was left behind"));
    }
}
