//! Runs seeds, the fault sweep or the load run.

use std::{collections::BTreeMap, io::Write, ops::Range, process::ExitCode};

use clap::{ArgGroup, Parser};
use simulator::{Report, Weather, flows, life, load, run, sweep};

/// Runs Onceward under faults drawn from a seed, and judges it by a plain model.
#[derive(Parser)]
#[command(group(ArgGroup::new("what").required(true)))]
struct Args {
    /// Run one seed and print its history
    #[arg(long, group = "what")]
    seed: Option<u64>,
    /// Run the seeds from A up to, but not including, B, and print each failure
    #[arg(long, group = "what", value_name = "A..B", value_parser = range)]
    seeds: Option<Range<u64>>,
    /// Fail each port call of each kind of request in turn
    #[arg(long, group = "what")]
    sweep: bool,
    /// Measure an import and a reconciliation of this many subscribers
    #[arg(long, group = "what", value_name = "CUSTOMERS")]
    load: Option<usize>,
    /// Inject no faults but steps of the clock
    #[arg(long, conflicts_with = "sweep")]
    calm: bool,
    /// Run whole lives with reconciliation and support, and judge how they end
    #[arg(long, conflicts_with = "sweep")]
    life: bool,
    /// Run flows, locks, webhooks and the audit ledger
    #[arg(long, conflicts_with = "life")]
    flows: bool,
}

fn range(text: &str) -> Result<Range<u64>, &'static str> {
    let range = text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    range.filter(|range| !range.is_empty()).ok_or("give two numbers such as 0..1000, the first below the second")
}

fn main() -> ExitCode {
    let args = Args::parse();
    let weather = if args.calm { Weather::Calm } else { Weather::Stormy };
    let kind = match (args.life, args.flows) {
        (true, _) => life::run,
        (_, true) => flows::run,
        _ => run,
    };
    let flags = [(args.life, " --life"), (args.flows, " --flows"), (args.calm, " --calm")];
    let flags = flags.map(|(set, flag)| if set { flag } else { "" });
    let passed = match (args.seed, args.seeds) {
        _ if let Some(customers) = args.load => measure(customers),
        (Some(seed), _) => one_seed(&kind(seed, weather)),
        (_, Some(seeds)) => many_seeds(seeds, |seed| kind(seed, weather), &flags.concat()),
        _ if args.flows => sweep::flow_kinds().into_iter().all(one_sweep),
        _ => [sweep::kinds(), sweep::life_kinds(), sweep::flow_kinds()].concat().into_iter().all(one_sweep),
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn one_seed(report: &Report) -> bool {
    // A history is long, and a pager may close the pipe before its end.
    let _ = std::io::stdout().write_all(report.to_string().as_bytes());
    report.failure.is_none()
}

fn many_seeds(seeds: Range<u64>, run: impl Fn(u64) -> Report, flags: &str) -> bool {
    let (mut failed, mut reached) = (Vec::new(), BTreeMap::<_, usize>::new());
    for seed in seeds.clone() {
        let Report { failure, paths, .. } = run(seed);
        paths.into_iter().for_each(|(path, is_reached)| *reached.entry(path).or_default() += usize::from(is_reached));
        if let Some(failure) = failure {
            println!("seed {seed} FAILED {failure}");
            failed.push(seed);
        }
    }
    reached.iter().for_each(|(path, seeds)| println!("{seeds:>6} reached {path}"));
    println!("{} of {} seeds failed", failed.len(), seeds.end - seeds.start);
    if let Some(seed) = failed.first() {
        println!("For a history, run: simulator --seed {seed}{flags}");
    }
    failed.is_empty()
}

fn measure(customers: usize) -> bool {
    let phases = load::measure(customers).inspect_err(|failure| println!("FAILED {failure}"));
    phases.map(|phases| phases.iter().for_each(|phase| println!("{phase}"))).is_ok()
}

fn one_sweep(kind: &'static str) -> bool {
    let outcome = sweep::sweep(kind, usize::MAX);
    println!("{}", outcome.as_ref().map_or_else(String::clone, |faults| format!("{kind}: {faults} faults")));
    outcome.is_ok()
}
