//! `kill -9` under a mixed load, again and again on one state folder.

use std::{sync::atomic::Ordering::Relaxed, time::Instant};

use anyhow::ensure;

use super::Outcome;
use crate::{
    Options,
    load::{Load, pause_ms},
    proof,
    stage::{Stage, tick},
};

/// The most answers between a start and its kill. With few, the kill meets recovery and the first commits.
const ANSWERS_A_LIFE: usize = 120;

pub fn run(options: &Options) -> anyhow::Result<Outcome> {
    let (kills, mut random) = (options.kills.unwrap_or(options.size(5, 200)), fastrand::Rng::with_seed(options.seed));
    let mut stage = Stage::start()?;
    stage.add_webhook()?;
    let (app, server) = (stage.server.app(), &mut stage.server);
    let (record, ()) = Load::mixed(options.seed).run(&app, &stage.neighbours, |progress| {
        let mut restarts = Vec::new();
        for _ in 0..kills {
            if random.bool() {
                tick(server)?;
            }
            progress.wait_for_answers(random.usize(..ANSWERS_A_LIFE))?;
            pause_ms(random.u64(..20));
            let began = Instant::now();
            server.restart()?;
            restarts.push(began.elapsed());
        }
        progress.wait_for_answers(ANSWERS_A_LIFE)?;
        restarts.sort();
        let (retried, unheard) = (progress.retried.load(Relaxed), progress.landed_unheard.load(Relaxed));
        ensure!(retried >= kills.into(), "the kills met no load");
        println!(
"  {kills} kills, with a median of {:.1?} to serve again; {retried} requests were sent again, and {unheard} \
             of those had taken effect unheard",
            restarts[restarts.len() / 2]
);
Ok(())
    })?;
    proof::everything_happened_once(&stage, &record).map(|()| Outcome::Passed)
}
