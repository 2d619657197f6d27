//! The second kind of seed: whole lives, reconciliation and support, judged by how they end.
//!
//! What a reconciliation finds depends on the moment of each call to Apple, so replies are not judged one by one.

mod cast;
mod plan;
mod verdict;

use futures::future::join;

use self::cast::Cast;
use crate::{
    Report, Weather,
    random::Random,
    run::{SETTLE_MS, check_tokens, perform},
    world::{Setup, World, faults},
};

/// Each crash of a worker costs a run a lease, so in a shorter storm it would hardly get to call Apple.
const STORM_MS: i64 = 240_000;

pub fn run(seed: u64, weather: Weather) -> Report {
    let random = Random::new(seed);
    let setup =
        Setup { instances_a_component: random.pick(&[1, 2]), environment: "Production", restore_policy: "keep" };
    let rates = weather.rates(&random);
    let world = World::new(setup, random);
    world.open_api();
    world.note(format!("life {seed}: {setup:?}, one in {rates:?}"));
    world.faults.rates.set(rates);
    let cast = Cast::draw(&world);
    perform(&world, async move {
        let world = &cast.world;
        let ((), (erased, import)) = join(faults::storm(world, STORM_MS), cast.act()).await;
        world.executor.sleep(SETTLE_MS).await;
        world.note("the audit begins");
        if let Err(problem) = verdict::reach(&cast, &erased, &import).await {
            world.violate(problem);
        }
        world.executor.sleep(SETTLE_MS).await;
        check_tokens(world);
    });
    Report { failure: world.violation.take(), audit: Vec::new(), history: world.history.take() }
}
