//! The figures of every round, and their medians as a table.

use std::{env, fs, process::Command, time::Duration};

use crate::{Options, cores};

#[derive(Clone, Copy)]
pub struct Figure {
    pub per_second: f64,
    /// Of one request, however many items it holds.
    pub p50: Duration,
    pub p99: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    PerSecond,
    Milliseconds,
    Megabytes,
}

#[derive(Clone)]
pub struct Row {
    pub work: String,
    unit: Unit,
    ours: f64,
    peer: Option<(&'static str, f64)>,
    /// Above 1 is in Onceward's favour.
    pub ratio: Option<f64>,
    pub target: Option<f64>,
}

impl Row {
    pub fn new(work: impl Into<String>, unit: Unit, ours: f64) -> Self {
        Self { work: work.into(), unit, ours, peer: None, ratio: None, target: None }
    }

    pub fn rate(work: impl Into<String>, per_second: f64) -> Self {
        Self::new(work, Unit::PerSecond, per_second)
    }

    pub fn time(work: impl Into<String>, time: Duration) -> Self {
        Self::new(work, Unit::Milliseconds, ms(time))
    }

    /// The peer has no figure if it was skipped.
    pub fn against(self, name: &'static str, theirs: Option<f64>) -> Self {
        let ratio =
            theirs.map(|theirs| if self.unit == Unit::PerSecond { self.ours / theirs } else { theirs / self.ours });
        Self { peer: theirs.map(|theirs| (name, theirs)), ratio, ..self }
    }

    pub fn aiming_at(self, ratio: f64) -> Self {
        Self { target: Some(ratio), ..self }
    }

    /// Each column's own, so a ratio is the median of the rounds' ratios.
    pub fn median(rounds: &[&Self]) -> Self {
        let of = |pick: fn(&Self) -> Option<f64>| {
            let mut values: Vec<_> = rounds.iter().copied().filter_map(pick).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied()
        };
        let peer = rounds[0].peer.map(|(name, _)| name).zip(of(|row| Some(row.peer?.1)));
        Self {
            ours: of(|row| Some(row.ours)).unwrap_or_default(),
            peer,
            ratio: of(|row| row.ratio),
            ..rounds[0].clone()
        }
    }

    /// As a row of a Markdown table.
    pub fn line(&self) -> String {
        let amount = |number: f64| match self.unit {
            Unit::PerSecond => format!("{}/s", grouped(number)),
            Unit::Milliseconds if number < 10.0 => format!("{number:.2} ms"),
            Unit::Milliseconds => format!("{} ms", grouped(number)),
            Unit::Megabytes => format!("{} MB", grouped(number)),
        };
        let (name, theirs) = self.peer.map(|(name, theirs)| (name, amount(theirs))).unwrap_or_default();
        let ratio = self.ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
        let target = self.target.map(|target| {
            format!("{target}{}", if self.ratio.is_some_and(|it| it < target) { ", missed" } else { "" })
        });
        format!(
            "| {} | {} | {name} | {theirs} | {ratio} | {} |",
            self.work,
            amount(self.ours),
            target.unwrap_or_default()
        )
    }
}

pub fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

pub fn megabytes(bytes: u64) -> f64 {
    bytes as f64 / 1e6
}

pub fn table(options: &Options, rows: &[Row]) {
    let Options { seconds, rounds, scale, .. } = options;
    println!("\nOnceward on {}; {} cores of {}", host(), cores(), processor());
    println!(
        "Medians of {rounds} rounds, {seconds} s a figure, at scale {scale}. A ratio above 1 is in Onceward's favour.\n"
    );
    println!("| Work | Onceward | Against | | Ratio | Target |\n|---|--:|---|--:|--:|---|");
    rows.iter().for_each(|row| println!("{}", row.line()));
}

pub fn note(text: impl AsRef<str>) {
    println!("  ({})", text.as_ref());
}

pub fn grouped(number: f64) -> String {
    match number.round() as u64 {
        small @ ..1000 => small.to_string(),
        large => format!("{},{:03}", grouped((large / 1000) as f64), large % 1000),
    }
}

/// Chosen as `onceward up` chooses.
fn host() -> String {
    match Command::new("spin").arg("--version").output() {
        Ok(spin) if env::var("ONCEWARD_HOST").as_deref() != Ok("runner") => {
            String::from_utf8_lossy(&spin.stdout).trim().into()
        }
        _ => "the bundled runner".into(),
    }
}

fn processor() -> String {
    let facts = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = facts.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    model.map_or(env::consts::ARCH, |(_, name)| name.trim()).into()
}
