//! Runs a range of seeds on every core, and counts what they reached.

use std::{
    collections::BTreeMap,
    fmt,
    ops::Range,
    panic::catch_unwind,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use clap::ValueEnum;

use crate::{Kind, Weather};

/// More than this means that the work should read more of what it writes.
const UNDECIDED_ONE_IN: usize = 500;
const PROGRESS_EVERY: Duration = Duration::from_secs(30);

pub struct Soak {
    pub seeds: Range<u64>,
    /// With none, each seed's number picks its kind.
    pub kind: Option<Kind>,
    pub weather: Weather,
    pub fail_fast: bool,
}

type ByKind<T> = [T; 5];

/// It prints as a table.
#[derive(Default)]
pub struct Tally {
    failed: usize,
    undecided: usize,
    seeds: ByKind<usize>,
    spent: ByKind<Duration>,
    /// How many seeds reached each rare path, for the kinds that look for it.
    reached: BTreeMap<String, ByKind<Option<usize>>>,
    elapsed: Duration,
}

impl Soak {
    /// Prints failures as they come, and its progress.
    pub fn run(&self) -> Tally {
        let (seeds, tally, began) = (Mutex::new(self.seeds.clone()), Mutex::new(Tally::default()), Instant::now());
        let next = || seeds.lock().expect("nothing panics under this lock").next();
        thread::scope(|scope| {
            for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(|| while next().is_some_and(|seed| self.run_one(seed, &tally, began)) {});
            }
        });
        Tally { elapsed: began.elapsed(), ..tally.into_inner().expect("nothing panics under this lock") }
    }

    /// Returns whether to go on.
    fn run_one(&self, seed: u64, tally: &Mutex<Tally>, soak_began: Instant) -> bool {
        let (kind, began) = (self.kind.unwrap_or_else(|| Kind::in_soak(seed)), Instant::now());
        let verdict = catch_unwind(|| kind.run(seed, self.weather)).map(|it| (it.failure, it.is_undecided, it.paths));
        let (failure, is_undecided, paths) = verdict.unwrap_or((Some("with a panic".into()), false, BTreeMap::new()));
        let mut tally = tally.lock().expect("nothing panics under this lock");
        tally.seeds[kind as usize] += 1;
        tally.undecided += usize::from(is_undecided);
        tally.spent[kind as usize] += began.elapsed();
        for (path, is_reached) in paths {
            *tally.reached.entry(path).or_default()[kind as usize].get_or_insert(0) += usize::from(is_reached);
        }
        if let Some(failure) = failure {
            tally.failed += 1;
            let calm = if self.weather == Weather::Calm { " --calm" } else { "" };
            println!("seed {seed} FAILED {failure}\n  replay: simulator --seed {seed} --kind {}{calm}", kind.name());
        }
        if soak_began.elapsed() > tally.elapsed + PROGRESS_EVERY {
            tally.elapsed = soak_began.elapsed();
            println!("{}", tally.summary());
        }
        tally.failed == 0 || !self.fail_fast
    }
}

impl Tally {
    pub fn has_passed(&self) -> bool {
        self.failed == 0 && self.undecided <= self.seeds.iter().sum::<usize>().div_ceil(UNDECIDED_ONE_IN)
    }

    pub fn unreached(&self) -> impl Iterator<Item = &String> {
        self.reached.iter().filter(|(_, counts)| counts.iter().flatten().sum::<usize>() == 0).map(|(path, _)| path)
    }

    fn summary(&self) -> String {
        let (seeds, seconds) = (self.seeds.iter().sum::<usize>(), self.elapsed.as_secs_f64());
        let (Self { failed, undecided, .. }, rate) = (self, seeds as f64 / seconds);
        format!(
            "{failed} of {seeds} seeds failed and {undecided} were undecided, in {seconds:.0} s at {rate:.0} a second"
        )
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut row = |label: &str, cell: &dyn Fn(usize) -> Option<String>| {
            let mut run = (0..self.seeds.len()).filter(|kind| self.seeds[*kind] > 0);
            run.try_for_each(|kind| write!(out, "{:>8}", cell(kind).unwrap_or_default()))?;
            writeln!(out, "  {label}")
        };
        row("", &|kind| Some(Kind::value_variants()[kind].name()))?;
        for (path, counts) in &self.reached {
            row(path, &|kind| counts[kind].map(|count| count.to_string()))?;
        }
        row("seeds", &|kind| Some(self.seeds[kind].to_string()))?;
        row("ms a seed", &|kind| Some((self.spent[kind].as_millis() / self.seeds[kind] as u128).to_string()))?;
        self.unreached().try_for_each(|path| writeln!(out, "No seed reached {path}"))?;
        write!(out, "{}", self.summary())
    }
}
