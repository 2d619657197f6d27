//! The table, printed a line at a time as the figures come.

use std::{env, fs, process::Command, time::Duration};

use crate::{Options, cores};

#[derive(Clone, Copy)]
pub struct Figure {
    pub per_second: f64,
    /// Of one request, however many items it holds.
    pub p50: Duration,
    pub p99: Duration,
}

pub fn header(options: &Options) {
    println!("Onceward on {}; {} cores of {}", host(), cores(), processor());
    println!(
        "{} s a figure after a warm-up. Scale {}: the app starts with {} transfers or {} subscribers, a peer empty.",
        options.seconds,
        options.scale,
        grouped(options.stored_transfers() as f64),
        grouped(options.stored_subscribers() as f64),
    );
    println!("Times are of one request. A ratio above 1 is in Onceward's favour.\n");
    print(["Work", "A second", "p50 ms", "p99 ms", "Peer", "A second", "Ratio"]);
}

/// `peer` is a name and a rate.
pub fn rate(work: &str, ours: Figure, peer: Option<(&str, f64)>) {
    line(work, ours, peer.map(|(name, per_second)| (name, per_second, ours.per_second / per_second)));
}

/// The ratio is of the medians.
pub fn latency(work: &str, ours: Figure, peer: Option<(&str, Figure)>) {
    let Some((name, theirs)) = peer else { return line(work, ours, None) };
    let name = format!("{name}, p50 {} ms", milliseconds(theirs.p50));
    line(work, ours, Some((&name, theirs.per_second, theirs.p50.div_duration_f64(ours.p50))));
}

pub fn note(text: impl AsRef<str>) {
    println!("  ({})", text.as_ref());
}

fn line(work: &str, ours: Figure, peer: Option<(&str, f64, f64)>) {
    let (name, rate, ratio) = match peer {
        Some((name, per_second, ratio)) => (name, grouped(per_second), format!("{ratio:.2}x")),
        None => ("-", "-".into(), "-".into()),
    };
    print([work, &grouped(ours.per_second), &milliseconds(ours.p50), &milliseconds(ours.p99), name, &rate, &ratio]);
}

fn print([work, rate, p50, p99, peer, peer_rate, ratio]: [&str; 7]) {
    println!("{work:<42} {rate:>8} {p50:>8} {p99:>8}   {peer:<33} {peer_rate:>8} {ratio:>7}");
}

fn milliseconds(time: Duration) -> String {
    format!("{:.2}", time.as_secs_f64() * 1000.0)
}

fn grouped(number: f64) -> String {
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
