//! Sends requests that were made beforehand, each once, and waits for every answer.

mod connection;
pub mod wrk;

use std::{
    net::SocketAddr,
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use connection::Connection;
pub use connection::Request;
use harness::at_once;

use crate::{Options, cores, report::Figure};

pub const CONNECTIONS: usize = 64;
const ALL_THE_TIME: Range<Duration> = Duration::ZERO..Duration::MAX;
const TIMEOUT: Duration = Duration::from_secs(30);

/// A source of distinct requests, and the judge of their replies. Neither is on the clock.
pub trait Work {
    /// The status that every reply must have.
    const STATUS: u16;

    fn prepare(&mut self, count: usize) -> anyhow::Result<Vec<Request>>;

    /// These are the bodies of the replies to the first of the requests last prepared. The rest were never sent.
    fn answered(&mut self, replies: &[Vec<u8>]) -> anyhow::Result<()>;
}

pub struct Load {
    /// The connections are spread over them.
    pub addresses: Vec<SocketAddr>,
    pub connections: usize,
    /// Requests a second, in place of as many as it can.
    pub pace: Option<usize>,
}

struct Round {
    /// In the order of the requests.
    replies: Vec<Vec<u8>>,
    elapsed: Duration,
    figure: Figure,
}

impl Load {
    pub fn new(addresses: &[SocketAddr], connections: usize) -> Self {
        Self { addresses: addresses.into(), connections, pace: None }
    }

    /// Each try shows how many requests to prepare for the next. The warm-up runs straight on into the measured time.
    pub fn measure(&self, options: &Options, work: &mut impl Work) -> anyhow::Result<Figure> {
        let warm_up = Duration::from_secs(options.warm_up_seconds());
        let span = warm_up..warm_up + Duration::from_secs(options.seconds);
        let mut count = 4 * self.connections;
        loop {
            let round = self.round(work, count, &span)?;
            if round.replies.len() < count {
                return Ok(round.figure);
            }
            let enough = 1.5 * count as f64 * span.end.div_duration_f64(round.elapsed);
            // A short try says little, and is not worth the signing of a full one.
            count = if round.elapsed < warm_up { (enough as usize).min(8 * count) } else { enough as usize };
        }
    }

    /// Does this much work, however long it takes.
    pub fn complete(&self, work: &mut impl Work, count: usize) -> anyhow::Result<()> {
        if count > 0 {
            self.round(work, count, &ALL_THE_TIME)?;
        }
        Ok(())
    }

    /// The bodies of the replies, in order.
    pub fn send_all(&self, requests: &[Request], status: u16) -> anyhow::Result<Vec<Vec<u8>>> {
        Ok(self.send(requests, status, &ALL_THE_TIME)?.replies)
    }

    fn round<W: Work>(&self, work: &mut W, count: usize, span: &Range<Duration>) -> anyhow::Result<Round> {
        let round = self.send(&work.prepare(count)?, W::STATUS, span)?;
        work.answered(&round.replies)?;
        Ok(round)
    }

    /// No request starts after `span`. The figure is of the answers that come from its start until the last.
    fn send(&self, requests: &[Request], status: u16, span: &Range<Duration>) -> anyhow::Result<Round> {
        let (next, began) = (AtomicUsize::new(0), Instant::now());
        let drive = |number: usize| {
            let (mut connection, mut calls) =
                (Connection::open(self.addresses[number % self.addresses.len()])?, Vec::new());
            while began.elapsed() < span.end {
                let index = next.fetch_add(1, Relaxed);
                let Some(request) = requests.get(index) else { break };
                if let Some(pace) = self.pace {
                    std::thread::sleep(
                        (Duration::from_secs(index as u64) / pace as u32).saturating_sub(began.elapsed()),
                    );
                }
                let sent = Instant::now();
                let reply = connection.call(request, status)?;
                calls.push((index, (began.elapsed() >= span.start).then(|| sent.elapsed()), reply));
            }
            anyhow::Ok(calls)
        };
        let outcomes =
            at_once(self.connections, |number| drive(number).inspect_err(|_| next.store(requests.len(), Relaxed)));
        let elapsed = began.elapsed();

        let mut calls: Vec<_> = outcomes.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        calls.sort_unstable_by_key(|(index, ..)| *index);
        let (times, replies): (Vec<_>, Vec<_>) = calls.into_iter().map(|(_, time, reply)| (time, reply)).unzip();
        let mut times: Vec<_> = times.into_iter().flatten().collect();
        times.sort_unstable();
        let percentile = |percent: usize| times.get(times.len() * percent / 100).copied().unwrap_or_default();
        let per_second = times.len() as f64 / elapsed.saturating_sub(span.start).as_secs_f64();
        Ok(Round { replies, elapsed, figure: Figure { per_second, p50: percentile(50), p99: percentile(99) } })
    }
}

/// `make` for each number below `count`, in order. Signing and parsing would otherwise take longer than the load.
pub fn on_all_cores<T: Send>(count: usize, make: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let cores = cores();
    let share = |core| (count * core / cores..count * (core + 1) / cores).map(&make).collect::<Vec<_>>();
    at_once(cores, share).into_iter().flatten().collect()
}
