//! Runs seeds, the fault sweep or the load run.

use std::{io::Write, ops::Range, process::ExitCode};

use clap::{ArgGroup, Parser};
use simulator::{Kind, Report, Weather, load, soak::Soak, sweep};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A soak of this many seeds must reach every rare path.
const THOROUGH_SEEDS: u64 = 20_000;

/// Runs Onceward under faults drawn from a seed, and judges it by a plain model.
#[derive(Parser)]
#[command(group(ArgGroup::new("what").required(true)))]
struct Args {
    /// Run one seed and print its history
    #[arg(long, group = "what")]
    seed: Option<u64>,
    /// Run the seeds from A up to, but not including, B, and print each failure and the rare paths reached
    #[arg(long, group = "what", value_name = "A..B", value_parser = range)]
    soak: Option<Range<u64>>,
    /// Fail each port call of each kind of request in turn
    #[arg(long, group = "what")]
    sweep: bool,
    /// Measure an import and a reconciliation of this many subscribers
    #[arg(long, group = "what", value_name = "CUSTOMERS")]
    load: Option<usize>,
    /// Run only this kind. Otherwise a seed's number picks it
    #[arg(long, conflicts_with = "load")]
    kind: Option<Kind>,
    /// Inject no faults but steps of the clock
    #[arg(long, conflicts_with_all = ["sweep", "load"])]
    calm: bool,
    /// Stop a soak at its first failure
    #[arg(long, conflicts_with_all = ["seed", "sweep", "load"])]
    fail_fast: bool,
}

fn range(text: &str) -> Result<Range<u64>, &'static str> {
    let range = text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    range.filter(|range| !range.is_empty()).ok_or("give two numbers such as 0..1000, the first below the second")
}

fn main() -> ExitCode {
    let Args { seed, soak, load, kind, calm, fail_fast, .. } = Args::parse();
    stop_counting_sqlites_memory();
    let weather = if calm { Weather::Calm } else { Weather::Stormy };
    let passed = match (seed, soak, load) {
        (Some(seed), ..) => one_seed(&kind.unwrap_or(Kind::in_soak(seed)).run(seed, weather)),
        (_, Some(seeds), _) => many_seeds(&Soak { seeds, kind, weather, fail_fast }),
        (.., Some(customers)) => measure(customers),
        _ => samples(kind).into_iter().all(one_sweep),
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The count is behind one lock, for which threads would queue at each allocation.
#[expect(unsafe_code, reason = "rusqlite has no safe way to set it")]
fn stop_counting_sqlites_memory() {
    // SAFETY: the option takes one int, and no other thread runs yet.
    unsafe { rusqlite::ffi::sqlite3_config(rusqlite::ffi::SQLITE_CONFIG_MEMSTATUS, 0) };
}

fn one_seed(report: &Report) -> bool {
    // A history is long, and a pager may close the pipe before its end.
    let _ = std::io::stdout().write_all(report.to_string().as_bytes());
    report.failure.is_none()
}

fn many_seeds(soak: &Soak) -> bool {
    let tally = soak.run();
    println!("{tally}");
    let is_long = soak.seeds.end - soak.seeds.start >= THOROUGH_SEEDS;
    let must_reach_all = is_long && soak.kind.is_none() && soak.weather == Weather::Stormy;
    tally.has_passed() && !(must_reach_all && tally.unreached().next().is_some())
}

fn measure(customers: usize) -> bool {
    let phases = load::measure(customers).inspect_err(|failure| println!("FAILED {failure}"));
    phases.map(|phases| phases.iter().for_each(|phase| println!("{phase}"))).is_ok()
}

fn samples(kind: Option<Kind>) -> Vec<&'static str> {
    match kind {
        Some(Kind::Replies | Kind::Short) => sweep::kinds(),
        Some(Kind::Life) => sweep::life_kinds(),
        Some(Kind::Flows) => sweep::flow_kinds(),
        Some(Kind::Mixed) | None => [sweep::kinds(), sweep::life_kinds(), sweep::flow_kinds()].concat(),
    }
}

fn one_sweep(kind: &'static str) -> bool {
    let outcome = sweep::sweep(kind, usize::MAX);
    println!("{}", outcome.as_ref().map_or_else(String::clone, |faults| format!("{kind}: {faults} faults")));
    outcome.is_ok()
}
