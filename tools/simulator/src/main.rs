//! Runs seeds, or the fault sweep.

use std::{io::Write, ops::Range, process::ExitCode};

use clap::{ArgGroup, Parser};
use simulator::{Weather, run, sweep};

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
    /// Inject no faults but steps of the clock
    #[arg(long, conflicts_with = "sweep")]
    calm: bool,
}

fn range(text: &str) -> Result<Range<u64>, &'static str> {
    let range = text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    range.filter(|range| !range.is_empty()).ok_or("give two numbers such as 0..1000, the first below the second")
}

fn main() -> ExitCode {
    let args = Args::parse();
    let weather = if args.calm { Weather::Calm } else { Weather::Stormy };
    let passed = match (args.seed, args.seeds) {
        (Some(seed), _) => one_seed(seed, weather),
        (_, Some(seeds)) => many_seeds(seeds, weather),
        _ => sweep::kinds().into_iter().all(one_sweep),
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn one_seed(seed: u64, weather: Weather) -> bool {
    let report = run(seed, weather);
    // A history is long, and a pager may close the pipe before its end.
    let _ = std::io::stdout().write_all(report.to_string().as_bytes());
    report.failure.is_none()
}

fn many_seeds(seeds: Range<u64>, weather: Weather) -> bool {
    let mut failed = Vec::new();
    for seed in seeds.clone() {
        if let Some(failure) = run(seed, weather).failure {
            println!("seed {seed} FAILED {failure}");
            failed.push(seed);
        }
    }
    println!("{} of {} seeds failed", failed.len(), seeds.end - seeds.start);
    if let Some(seed) = failed.first() {
        println!(
            "For a history, run: simulator --seed {seed}{}",
            if weather == Weather::Calm { " --calm" } else { "" }
        );
    }
    failed.is_empty()
}

fn one_sweep(kind: &'static str) -> bool {
    let outcome = sweep::sweep(kind);
    println!("{}", outcome.as_ref().map_or_else(String::clone, |faults| format!("{kind}: {faults} faults")));
    outcome.is_ok()
}
