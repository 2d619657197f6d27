//! Shows from the host's system calls that no 2xx leaves before its sync.

use anyhow::{Context, ensure};
use harness::Server;

use super::Outcome;
use crate::{
    Options,
    load::{Exchange, Load, Progress},
    stage::Stage,
    trace::{self, Tracer, replies},
};

pub fn run(options: &Options) -> anyhow::Result<Outcome> {
    let mut stage = Stage::stopped()?;
    let Some(tracer) = Tracer::attach(&mut stage.server, replies::CALLS, replies::TEXT_BYTES)? else {
        return Ok(Outcome::Skipped(trace::NEED));
    };
    stage.open()?;
    let app = stage.server.app();
    let wait = |progress: &Progress| progress.wait_for_answers(options.size(200, 1_500));
    let (record, ()) = Load::mixed(options.seed).run(&app, &stage.neighbours, wait)?;
    stage.server.kill()?;
    stage.server.check_log()?;

    let text = tracer.text()?;
    let seen = replies::check(&trace::parse(&text), &[])?;
    let unseen = record.exchanges.iter().find(|it| it.status < 300 && !seen.markers.contains(&*it.marker));
    ensure!(unseen.is_none(), "the trace lacks the reply to {}", unseen.map_or("", |it| &it.marker));
    ensure!(seen.replays > 0, "no replay was seen");
    let replies::Seen { replies, replays, syncs, .. } = seen;
    println!(
        "  {replies} replies with 2xx, {replays} of them replays that raced their first, each left after one of {syncs} \
         syncs of the log had begun and ended with its rows written"
    );
    replay_after_kill(&mut stage.server, &record.exchanges).map(|()| Outcome::Passed)
}

/// SQLite finds a commit that was written and never synced, so a new process must sync before it answers from the log.
fn replay_after_kill(server: &mut Server, exchanges: &[Exchange]) -> anyhow::Result<()> {
    let tracer = Tracer::attach(server, replies::CALLS, replies::TEXT_BYTES)?.context("strace has stopped working")?;
    server.restart()?;
    let (app, some) = (server.app(), &exchanges[..exchanges.len().min(50)]);
    some.iter().try_for_each(|exchange| exchange.replay(&app))?;
    server.kill()?;
    let (text, markers) = (tracer.text()?, Vec::from_iter(some.iter().map(|exchange| &*exchange.marker)));
    let replays = replies::check(&trace::parse(&text), &markers).context("after a kill")?.replays;
    ensure!(replays > 0, "no replay was seen after the kill");
    println!("  after a kill, {replays} replays each left after the new process had synced the log");
    Ok(())
}
