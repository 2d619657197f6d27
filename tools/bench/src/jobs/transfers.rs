//! Single transfers, each under a fresh key. The peers' own wrk script drives both sides.

use crate::{
    Options,
    books::{Books, HOT_ACCOUNT, Singles, Transfer},
    load::{CONNECTIONS, wrk::Wrk},
    peers::{self, restate},
    report::{self, Figure},
};

pub fn run(options: &Options) -> anyhow::Result<()> {
    let wrk = Wrk::find("transfers.lua");
    if let Err(absent) = &wrk {
        report::note(format!("{absent}, so the built-in load sends the transfers"));
    }
    let mut books = Books::open(options)?;
    let mut measure = |connections, payer| ours(options, wrk.as_ref().ok(), &mut books, connections, payer);
    let (busy, alone, hot) = (measure(CONNECTIONS, None)?, measure(1, None)?, measure(CONNECTIONS, Some(HOT_ACCOUNT))?);
    drop(books);

    let peer = peers::measure(options, restate::NAME, || restate::transfers(options, &wrk?))?;
    let busy_peer = peer.map(|figures| (restate::NAME, figures.busy.per_second));
    report::rate(&format!("Transfers, {CONNECTIONS} connections"), busy, busy_peer);
    report::latency(
        "Transfers, 1 connection (ratio of p50s)",
        alone,
        peer.map(|figures| (restate::NAME, figures.alone)),
    );
    report::rate("Transfers, all from one account", hot, None);
    Ok(())
}

fn ours(
    options: &Options,
    wrk: Option<&Wrk>,
    books: &mut Books,
    connections: usize,
    payer: Option<usize>,
) -> anyhow::Result<Figure> {
    let load = books.load(connections);
    let Some(wrk) = wrk else {
        let figure = load.measure(options, &mut Singles::new(books, payer))?;
        books.check(0)?;
        return Ok(figure);
    };
    let payer = payer.map(|number| format!("a{number}"));
    let variable = payer.as_deref().map(|id| ("PAYER", id));
    let mut run_for = |seconds| {
        let run = wrk.run(load, seconds, 201, variable.as_slice())?;
        for body in run.sent.lines() {
            books.expect(Transfer::parse(body)?);
        }
        books.check(run.sent.lines().count() - run.answered)?;
        anyhow::Ok(run.figure)
    };
    run_for(options.warm_up_seconds())?;
    run_for(options.seconds)
}
