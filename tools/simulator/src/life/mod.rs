//! The second kind of seed: whole lives, reconciliation and support, judged by how they end.
//!
//! What a reconciliation finds depends on the moment of each call to Apple, so replies are not judged one by one.

mod payment;
mod plan;
pub(crate) mod samples;
mod steps;
mod stories;
mod telling;
mod verdict;

use futures::future::{join, join_all};

use self::verdict::Ending;
use crate::{
    Report, Weather,
    random::Random,
    run::{SETTLE_MS, check_tokens},
    stage::Stage,
    world::{Setup, World, faults},
};

/// Each crash of a worker costs a run a lease, so in a shorter storm it would hardly get to call Apple.
const STORM_MS: i64 = 240_000;

pub fn run(seed: u64, weather: Weather) -> Report {
    let random = Random::new(seed);
    let setup = Setup {
        instances_a_component: random.pick(&[1, 2]),
        environment: "Production",
        restore_policy: random.pick(&["keep", "transfer"]),
    };
    let rates = weather.rates(&random);
    let world = World::new(setup, random);
    world.note(format!("life {seed}: {setup:?}, one in {rates:?}"));
    world.faults.rates.set(rates);
    Stage::new(world).play(async |stage| {
        let world = &stage.world;
        let cast = stories::SOMETIMES.iter().filter(|_| world.random.one_in(2)).chain(stories::ALWAYS);
        let ((), endings) = join(faults::storm(world, STORM_MS), join_all(cast.map(|story| story(stage)))).await;
        stage.sleep(SETTLE_MS).await;
        world.note("the audit begins");
        if let Err(problem) = verdict::reach(stage, &endings.into_iter().fold(Ending::default(), Ending::and)).await {
            world.violate(problem);
        }
        stage.sleep(SETTLE_MS).await;
        check_tokens(world);
    })
}
