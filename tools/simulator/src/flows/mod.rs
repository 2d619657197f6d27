//! The third kind of seed: flows of every kind and locks, in some runs with a webhook and the audit ledger.
//!
//! What a participant answers decides a flow, so the model does not foretell its status. It says what must have been
//! called, moved and told for each status, and what must have happened for each reason.

/// Ends a check with this problem unless the rule holds.
macro_rules! require {
    ($rule:expr, $($problem:tt)+) => {
        let holds: bool = $rule;
        if !holds {
            return Err(format!($($problem)+));
        }
    };
}

mod books;
mod conduct;
mod lock;
mod lock_history;
mod plan;
pub(crate) mod samples;
pub(crate) mod setting;
pub(crate) mod verdict;
mod webhooks;
mod work;

use futures::future::{join, join_all};

use self::work::Work;
use crate::{
    Report, Weather,
    random::Random,
    run::{SETTLE_MS, check_tokens},
    stage::Stage,
    world::{
        Setup, World,
        faults::{self, Rates},
    },
};

const STORM_MS: i64 = 45_000;
const REQUESTS: i64 = 72;

pub fn run(seed: u64, weather: Weather) -> Report {
    let random = Random::new(seed);
    let setup = Setup { instances_a_component: random.pick(&[1, 2, 3]), environment: "Xcode", restore_policy: "keep" };
    let service = if weather == Weather::Calm { 0 } else { random.pick(&[2, 4, 12]) };
    let rates = Rates { service, ..weather.rates(&random) };
    // Both poll, which makes a run several times slower.
    let (has_webhook, has_audit) = (random.one_in(4), random.one_in(4));
    let world = World::new(setup, random);
    world.has_audit.set(has_audit);
    world.note(format!("flows {seed}: {setup:?}, webhook: {has_webhook}, audit: {has_audit}, one in {rates:?}"));
    Stage::with_services(world).play(async move |stage| {
        let world = &stage.world;
        if has_webhook {
            webhooks::register(stage).await;
        }
        setting::open(stage).await;
        world.faults.rates.set(rates);
        let (work, count) = (Work::new(stage), world.random.between(3, 8));
        join(faults::storm(world, STORM_MS), join_all((0..count).map(|_| work.act(REQUESTS / count)))).await;
        if let Err(problem) = verdict::reach(stage).await {
            world.violate(problem);
        }
        stage.sleep(SETTLE_MS).await;
        check_tokens(world);
    })
}
