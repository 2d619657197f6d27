//! The fourth kind of seed: lives and flows in one history, with a webhook and the audit ledger following it all.
//!
//! They share customers. Purchases fill the wallets that orders, holds and transfers spend from, and refunds take back.

use futures::future::{join_all, join4};

use crate::{
    Report, Weather,
    flows::{self, Gains, setting::PEOPLE},
    life::{self, Ending},
    random::Random,
    stage::Stage,
    world::{World, faults},
};

const STORM_MS: i64 = 120_000;
/// So little that what is spent was mostly bought.
const POCKET_MONEY: i64 = 10;
/// Beyond those of the other stories.
const FIRST_TOP_UP_ID: usize = 20_000;

pub fn run(seed: u64, weather: Weather) -> Report {
    let random = Random::new(seed);
    let (setup, rates) = (life::draw_setup(&random), flows::draw_rates(&random, weather));
    let world = World::new(setup, random);
    world.has_audit.set(true);
    world.has_webhook.set(true);
    world.open_services();
    world.note(format!("mixed {seed}: {setup:?}, one in {rates:?}"));
    Stage::new(world).play(async move |stage| {
        flows::setting::open(stage, POCKET_MONEY).await;
        stage.world.faults.rates.set(rates);
        let storm = faults::storm(&stage.world, STORM_MS);
        let ((), (), lives, (top_ups, bought)) =
            join4(storm, flows::act(stage), life::live(stage, 3), top_up_wallets(stage)).await;
        let verdict = async {
            // Further reconciliations must leave the feed as it is, so nothing else may be adding to it.
            flows::verdict::come_to_rest(stage).await?;
            life::judge(stage, &lives.and(top_ups)).await?;
            flows::verdict::reach(stage, bought).await
        };
        stage.conclude(verdict.await, life::signs()).await;
    })
}

async fn top_up_wallets(stage: &Stage) -> (Ending, Gains) {
    let buyers = PEOPLE.repeat(2);
    let stories = buyers.iter().zip(FIRST_TOP_UP_ID..).map(|(buyer, id)| {
        let order = flows::order_from_wallet(buyer, stage.world.random.between(100, 160));
        life::top_up(stage, buyer, id, stage.ask(order))
    });
    let (endings, worths): (Vec<_>, Vec<_>) = join_all(stories).await.into_iter().unzip();
    let credit = |(buyer, worth): (&&str, i64)| {
        [(format!("customer:{buyer}:EUR"), worth), ("system:purchases:EUR".to_owned(), -worth)]
    };
    let bought = flows::sum(buyers.iter().zip(worths).flat_map(credit));
    (endings.into_iter().fold(Ending::default(), Ending::and), bought)
}
