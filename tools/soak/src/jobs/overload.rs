//! Ten times the load that the app can serve.
//!
//! The requests are batches: ten times the rate of single transfers is more than one machine can even refuse. A crowd of
//! single transfers follows, as fast as its connections get their answers, and then bursts of them on a quiet node.

use std::{
    sync::{
        Barrier, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use harness::{Server, Wire, at_once};

use super::{Outcome, check_memory};
use crate::{Options, proof, stage::Stage};

const BATCH_SIZE: usize = 200;
const CALM_CONNECTIONS: usize = 4;
const STEADY_CONNECTIONS: usize = 64;
/// However suddenly they come, this many are all served.
const FEW_CONNECTIONS: usize = 256;
const CALM_SPAN: Duration = Duration::from_secs(1);
/// Of each surge's accepted requests and of its refused ones, this many are sent again.
const RETRIES: usize = 50;

pub fn run(options: &Options) -> anyhow::Result<Outcome> {
    let (connections, span) = options.size((900, Duration::from_secs(2)), (2_000, Duration::from_secs(10)));
    let stage = Stage::start()?;
    let traffic = Traffic { server: &stage.server, numbers: AtomicUsize::new(0), transfers_made: AtomicUsize::new(0) };
    let calm = || {
        let (sent, took) = traffic.offer(BATCH_SIZE, CALM_CONNECTIONS, None, CALM_SPAN)?;
        ensure!(sent.iter().all(|sent| sent.refusal.is_none()), "a calm load was refused");
        Ok(sent.len() as f64 / took.as_secs_f64())
    };
    // The best of three, since a cold start or a pause would make the surge too gentle.
    let capacity = calm()?.max(calm()?).max(calm()?);
    println!("  calm, it serves {capacity:.0} batches of {BATCH_SIZE} a second");
    // Callers who do not wait for each other never pause, which must not be taken for a backlog.
    let (sent, took) = traffic.offer(1, STEADY_CONNECTIONS, None, 2 * CALM_SPAN)?;
    let steady = sent.len() as f64 / took.as_secs_f64() / 2.0;
    let (sent, _) = traffic.offer(1, connections, Some(steady), span / 2)?;
    println!(
        "  a steady {steady:.0} single transfers a second, half of what it can serve: {}",
        waits(&Vec::from_iter(&sent))
    );
    ensure!(sent.iter().all(|sent| sent.refusal.is_none()), "a steady load was refused");
    for (name, size, rate) in [("batches", BATCH_SIZE, Some(10.0 * capacity)), ("single transfers", 1, None)] {
        // However slow the machine, there is time for a request on every connection.
        let span = rate.map_or(span, |rate| span.max(Duration::from_secs_f64(connections as f64 / rate)));
        let (sent, took) = traffic.offer(size, connections, rate, span).context(name)?;
        let (accepted, refused): (Vec<_>, Vec<_>) = sent.iter().partition(|sent| sent.refusal.is_none());
        let shed = refused.iter().filter(|sent| sent.is_shed()).count();
        println!(
            "  {name} on {connections} connections, {:.0} a second offered and all answered in {took:.1?}: {} served \
             ({}); {} refused, {shed} of them as overloaded ({})",
            sent.len() as f64 / span.as_secs_f64(),
            accepted.len(),
            waits(&accepted),
            refused.len(),
            waits(&refused),
        );
        ensure!(!accepted.is_empty(), "it served nothing");
        ensure!((rate.is_none() && options.quick) || 2 * shed > refused.len(), "it did not shed the excess");
        traffic.check_balance()?;
        let mut wire = Wire::open(stage.server.address)?;
        for first in [accepted, refused].iter().flat_map(|all| all.iter().step_by(all.len() / RETRIES + 1)) {
            let again = traffic.send(&mut wire, first.number, size)?;
            ensure!(again.refusal.is_none(), "a retry was refused after the surge");
            ensure!(again.is_replay == first.refusal.is_none(), "request {} was not as its answer said", first.number);
        }
        traffic.check_balance()?;
    }
    for connections in [connections, FEW_CONNECTIONS].repeat(options.size(1, 3)) {
        burst(&traffic, connections)?;
    }
    println!("  calm again, it serves {:.0} batches a second", calm()?);
    traffic.check_balance()?;
    check_memory(&stage.server)?;
    proof::storage_is_sound(&stage.server)?;
    println!("  {} transfers each took effect once; the books verify", traffic.transfers_made.into_inner());
    Ok(Outcome::Passed)
}

/// The host starts an instance for nearly each of these requests, and they must not starve the one that has the lock.
fn burst(traffic: &Traffic, connections: usize) -> anyhow::Result<()> {
    // Long enough for the anchor to let go.
    thread::sleep(CALM_SPAN);
    let (sent, _) = traffic.offer(1, connections, None, 2 * CALM_SPAN)?;
    let served: Vec<_> = sent.iter().filter(|sent| sent.refusal.is_none()).collect();
    let shed = sent.iter().filter(|sent| sent.is_shed()).count();
    let late = sent.len() - served.len() - shed;
    println!("  a burst on {connections}: {} served ({}), {shed} shed, {late} timed out", served.len(), waits(&served));
    ensure!(connections > FEW_CONNECTIONS || served.len() == sent.len(), "a small burst was refused");
    ensure!(10 * late < served.len(), "the burst starved itself");
    Ok(())
}

struct Traffic<'a> {
    server: &'a Server,
    numbers: AtomicUsize,
    transfers_made: AtomicUsize,
}

struct Sent {
    number: usize,
    /// The code of its 503.
    refusal: Option<String>,
    is_replay: bool,
    waited: Duration,
}

impl Sent {
    fn is_shed(&self) -> bool {
        self.refusal.as_deref() == Some("overloaded")
    }
}

impl Traffic<'_> {
    /// With a `rate` a second, each request has its time whatever became of the others, if a connection is free by then.
    /// Also returns how long it was until the last answer.
    fn offer(
        &self,
        size: usize,
        connections: usize,
        rate: Option<f64>,
        span: Duration,
    ) -> anyhow::Result<(Vec<Sent>, Duration)> {
        let start = OnceLock::new();
        let (first, opened) = (self.numbers.load(Relaxed), Barrier::new(connections));
        let sent = at_once(connections, |_| {
            let (wire, mut sent) = (Wire::open(self.server.address), Vec::new());
            opened.wait();
            let (mut wire, began) = (wire?, *start.get_or_init(Instant::now));
            loop {
                let number = self.numbers.fetch_add(1, Relaxed);
                let due = rate.map_or(Duration::ZERO, |rate| Duration::from_secs_f64((number - first) as f64 / rate));
                if due.max(began.elapsed()) > span {
                    return Ok(sent);
                }
                thread::sleep(due.saturating_sub(began.elapsed()));
                sent.push(self.send(&mut wire, number, size)?);
            }
        });
        let sent = sent.into_iter().collect::<anyhow::Result<Vec<_>>>()?.into_iter().flatten().collect();
        Ok((sent, start.get().context("nothing was sent")?.elapsed()))
    }

    fn send(&self, wire: &mut Wire, number: usize, size: usize) -> anyhow::Result<Sent> {
        const PAYMENT: &str = r#""from":"a","to":"b","amount":1"#;
        let item = |index| format!(r#"{{"idempotency_key":"{number}-{index}",{PAYMENT}}}"#);
        let (path, body) = match size {
            1 => ("/v1/transfers", format!("{{{PAYMENT}}}")),
            _ => (
                "/v1/transfers/batch",
                format!(r#"{{"transfers":[{}]}}"#, Vec::from_iter((0..size).map(item)).join(",")),
            ),
        };
        let began = Instant::now();
        let answer = wire.post(path, &number.to_string(), &body)?;
        let is_served = answer.status < 300;
        ensure!(is_served || (answer.status == 503 && answer.header("retry-after").is_some()), "{answer:?}");
        self.transfers_made.fetch_add(if is_served && !answer.replayed() { size } else { 0 }, Relaxed);
        let refusal = (!is_served).then(|| answer.json["code"].as_str().unwrap_or_default().into());
        Ok(Sent { number, refusal, is_replay: answer.replayed(), waited: began.elapsed() })
    }

    fn check_balance(&self) -> anyhow::Result<()> {
        let (made, account) = (self.transfers_made.load(Relaxed), self.server.app().get("/v1/accounts/b")?);
        ensure!(account.json["balance"] == made, "{made} transfers were acknowledged, and there is {}", account.text);
        Ok(())
    }
}

fn waits(sent: &[&Sent]) -> String {
    let mut waits: Vec<_> = sent.iter().map(|sent| sent.waited.as_millis()).collect();
    waits.sort_unstable();
    let at = |percent: usize| waits.get(waits.len() * percent / 100).copied().unwrap_or_default();
    format!("median {} ms, p99 {} ms", at(50), at(99))
}
