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
pub use self::{
    books::{Gains, sum},
    work::order_from_wallet,
};
use crate::{
    Report, Weather,
    random::Random,
    stage::Stage,
    world::{
        Setup, Start, World,
        faults::{self, Rates},
    },
};

const STORM_MS: i64 = 45_000;
const REQUESTS: i64 = 72;

pub fn run(seed: u64, weather: Weather) -> Report {
    let random = Random::new(seed);
    let instances_a_component = random.pick(&[1, 2, 3]);
    let setup =
        Setup { instances_a_component, environment: "Xcode", restore_policy: "keep", start: Start::draw(&random) };
    // Both make a run slower.
    let (rates, has_webhook, has_audit) = (draw_rates(&random, weather), random.one_in(4), random.one_in(4));
    let world = World::new(setup, random);
    world.has_audit.set(has_audit);
    world.has_webhook.set(has_webhook);
    world.note(format!("flows {seed}: {setup:?}, webhook: {has_webhook}, audit: {has_audit}, one in {rates:?}"));
    Stage::with_services(world).play(async move |stage| {
        setting::open(stage, setting::POCKET_MONEY).await;
        stage.world.faults.rates.set(rates);
        join(faults::storm(&stage.world, STORM_MS), act(stage)).await;
        stage.conclude(verdict::reach(stage, Gains::new()).await, []).await;
    })
}

pub fn draw_rates(random: &Random, weather: Weather) -> Rates {
    let service = if weather == Weather::Calm { 0 } else { random.pick(&[2, 4, 12]) };
    Rates { service, ..weather.rates(random) }
}

/// The lives of all the clients.
pub async fn act(stage: &Stage) {
    let (work, count) = (Work::new(stage), stage.world.random.between(3, 8));
    join_all((0..count).map(|_| work.act(REQUESTS / count))).await;
}
