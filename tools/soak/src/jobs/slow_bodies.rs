//! Many uploads that trickle or stall, beside ordinary requests.

use std::{
    iter,
    net::SocketAddr,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

use anyhow::{Context, ensure};
use harness::{Answer, Framing, Wire, at_once};

use super::{Outcome, check_memory};
use crate::{Options, load::pause_ms, proof, stage::Stage};

/// The limit of a batch.
const BATCH_BYTES: usize = 16 << 20;
const PIECE_BYTES: usize = 16 << 10;
const TRANSFER: &str = r#"{"from": "a", "to": "b", "amount": 1}"#;
static SPACES: [u8; PIECE_BYTES] = [b' '; PIECE_BYTES];

#[derive(Clone, Copy, Debug)]
enum Sender {
    /// Promises the largest batch, and sends none of it.
    Silent,
    /// Stops just short of the largest batch.
    Stalling,
    /// Sends a byte now and then, for ever.
    Dripping,
    /// Sends a transfer slowly and steadily, over 18 seconds.
    Trickling,
}

pub fn run(options: &Options) -> anyhow::Result<Outcome> {
    // Were they all given room, either of the first two crowds would fill a component's 4 GiB.
    let full = [(Sender::Silent, 600), (Sender::Stalling, 256), (Sender::Dripping, 32), (Sender::Trickling, 32)];
    let crowds = options.size(&full[..1], &full);
    let stage = Stage::start()?;
    let (address, is_done) = (stage.server.address, AtomicBool::new(false));
    // One by one, since the kernel resets a connection that overflows the host's backlog and then sends a large body.
    let open = |(_, size): &(Sender, usize)| (0..*size).map(|_| Wire::open(address)).collect::<anyhow::Result<_>>();
    let wires: Vec<Mutex<Vec<Wire>>> = crowds.iter().map(|it| open(it).map(Mutex::new)).collect::<Result<_, _>>()?;
    let (counts, ordinary) = thread::scope(|scope| {
        let ordinary = scope.spawn(|| keep_paying(address, &is_done));
        let counts = at_once(crowds.len(), |crowd| {
            let (sender, size) = crowds[crowd];
            let wire = || wires[crowd].lock().ok().and_then(|mut wires| wires.pop()).context("no connection is left");
            at_once(size, |number| sender.upload(wire()?, number)).into_iter().sum::<anyhow::Result<usize>>()
        });
        is_done.store(true, Relaxed);
        (counts, ordinary.join().expect("no client panics"))
    });
    stage.server.check_log()?;
    check_memory(&stage.server)?;
    let (served, shed) = ordinary?;
    let mut made = served;
    for ((sender, size), count) in crowds.iter().zip(counts) {
        let (count, status) = (count.with_context(|| format!("{sender:?}"))?, sender.status());
        println!("  {sender:?}: {count} of {size} got {status}, and any others 503 overloaded");
        ensure!(count > 0, "all were shed");
        made += if status == 201 { count } else { 0 };
    }
    println!("  meanwhile {served} ordinary transfers were served, and {shed} shed");
    ensure!(served > shed, "the slow bodies shut others out");
    let balance = stage.server.app().get("/v1/accounts/b")?.with_status(200)?["balance"].take();
    ensure!(balance == made, "{made} transfers were acknowledged, and {balance} made");
    proof::storage_is_sound(&stage.server).map(|()| Outcome::Passed)
}

impl Sender {
    fn status(self) -> u16 {
        if matches!(self, Self::Trickling) { 201 } else { 408 }
    }

    /// Every other one is chunked.
    fn upload(self, wire: Wire, number: usize) -> anyhow::Result<usize> {
        let spaces = |pieces| iter::repeat_n(&SPACES[..], pieces);
        let (path, bytes, pieces): (_, _, Box<dyn Iterator<Item = &[u8]> + Send>) = match self {
            Self::Silent => ("/v1/transfers/batch", BATCH_BYTES, Box::new(iter::empty())),
            Self::Stalling => ("/v1/transfers/batch", BATCH_BYTES, Box::new(spaces(BATCH_BYTES / PIECE_BYTES - 1))),
            Self::Dripping => ("/v1/transfers", PIECE_BYTES, Box::new(SPACES.chunks(1).inspect(|_| pause_ms(500)))),
            Self::Trickling => {
                let pieces = spaces(12).inspect(|_| pause_ms(1_500)).chain([TRANSFER.as_bytes(), &[]]);
                ("/v1/transfers", 12 * PIECE_BYTES + TRANSFER.len(), Box::new(pieces))
            }
        };
        let framing = if number.is_multiple_of(2) { Framing::Length(bytes) } else { Framing::Chunked };
        count(&wire.upload(path, &format!("{self:?}-{number}"), framing, pieces)?, self.status())
    }
}

/// Counts 1 for the wanted status, and 0 if it was shed.
fn count(answer: &Answer, wanted: u16) -> anyhow::Result<usize> {
    ensure!(answer.status == wanted || answer.json["code"] == "overloaded", "wanted {wanted}, got {answer:?}");
    Ok(usize::from(answer.status == wanted))
}

/// Returns how many were served, and how many shed.
fn keep_paying(address: SocketAddr, is_done: &AtomicBool) -> anyhow::Result<(usize, usize)> {
    let (mut wire, mut served, mut sent) = (Wire::open(address)?, 0, 0);
    while !is_done.load(Relaxed) {
        served += count(&wire.post("/v1/transfers", &format!("pay-{sent}"), TRANSFER)?, 201)?;
        sent += 1;
        pause_ms(50);
    }
    Ok((served, sent - served))
}
