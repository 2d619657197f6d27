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

pub use self::{stories::top_up, verdict::Ending};
use crate::{
    Report, Weather,
    paths::{self, Signs},
    random::Random,
    run::SETTLE_MS,
    stage::Stage,
    world::{Setup, Start, World, faults},
};

/// Each crash of a worker costs a run a lease, so in a shorter storm it would hardly get to call Apple.
const STORM_MS: i64 = 240_000;

pub fn run(seed: u64, weather: Weather) -> Report {
    let random = Random::new(seed);
    let (setup, rates) = (draw_setup(&random), weather.rates(&random));
    let world = World::new(setup, random);
    world.note(format!("life {seed}: {setup:?}, one in {rates:?}"));
    world.faults.rates.set(rates);
    Stage::new(world).play(async |stage| {
        let ((), ending) = join(faults::storm(&stage.world, STORM_MS), live(stage, 2)).await;
        stage.conclude(judge(stage, &ending).await, signs()).await;
    })
}

pub fn draw_setup(random: &Random) -> Setup {
    Setup {
        instances_a_component: random.pick(&[1, 2]),
        environment: "Production",
        restore_policy: random.pick(&["keep", "transfer"]),
        start: Start::draw(random),
    }
}

/// Plays the stories that every run has, and one in `rarity` of the others.
pub async fn live(stage: &Stage, rarity: usize) -> Ending {
    let cast = stories::SOMETIMES.iter().filter(|_| stage.world.random.one_in(rarity)).chain(stories::ALWAYS);
    join_all(cast.map(|story| story(stage))).await.into_iter().fold(Ending::default(), Ending::and)
}

/// To be called when the faults have stopped.
pub async fn judge(stage: &Stage, ending: &Ending) -> Result<(), String> {
    stage.sleep(SETTLE_MS).await;
    stage.world.note("the audit of lives begins");
    verdict::reach(stage, ending).await
}

pub fn signs() -> impl Iterator<Item = &'static Signs> {
    paths::LIVES.iter().chain([&paths::PURCHASES])
}
