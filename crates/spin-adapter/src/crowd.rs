//! Keeps a busy component to a few instances, so that each commit serves many requests.
//!
//! Spin starts an instance whenever none is free to take a request, which in a burst is at every request, and then
//! spreads the load over them all. So busy instances beyond one for each core retire, and one of those
//! becomes the [anchor].

use std::{cell::Cell, rc::Rc};

use once::{Configured, Node, Problem, Settings, Timestamp, commit::poll_pause_ms};

use crate::{
    anchor::{self, pulse},
    tasks::{self, requests},
};

/// How often an instance tells the anchor that a crowd is being served.
const PULSE_MS: i64 = 20;
/// One instance takes requests while another commits.
const FEWEST_SEATS: i64 = 2;
/// Instances that start in one second beyond this many for each seat retire as soon as they have nothing to do.
const BIRTHS_A_SEAT: i64 = 4;
/// WebAssembly never gives memory back, so an instance that a large request has grown past this ends when it is quiet.
const KEPT_BYTES: usize = 128 << 20;
const LONGEST_CLOSING_MS: i64 = 1_000;
const LONGEST_WATCH_MS: i64 = 10_000;

/// Only `onceward up` sets these. Without them no instance anchors, since nodes may share their counters, and one
/// node's pulse would keep another's anchor down.
struct Machine(Option<(String, i64)>);

impl Configured for Machine {
    fn load(settings: &Settings) -> Result<Self, Problem> {
        Ok(Self(settings.get("node_name").map(String::from).zip(settings.parse("node_cores")?)))
    }
}

#[derive(Default)]
struct Standing {
    has_begun: Cell<bool>,
    pulsed_at: Cell<Option<Timestamp>>,
    /// The second in which it last counted itself among the busy instances, and how many had by then.
    seat: Cell<Option<(i64, i64)>>,
    is_leaving: Cell<bool>,
}

/// This must be the first thing that a request waits for.
pub async fn on_entry(node: &Rc<Node>, component: &str) {
    let (standing, now) = (node.state::<Standing>(), node.host.now());
    if requests() == 1 && memory_bytes() > KEPT_BYTES && !standing.is_leaving.get() {
        return retire(node, None).await;
    }
    let is_first = !standing.has_begun.replace(true);
    if !(is_first || node.has_grouped()) || standing.is_leaving.get() {
        return;
    }
    let machine = node.configured::<Machine>().ok();
    let Some((node_name, cores)) = machine.as_ref().and_then(|machine| machine.0.as_ref()) else {
        if node.is_surplus() {
            retire(node, None).await;
        }
        return;
    };
    let (name, seats) = (|| format!("{node_name}:{component}"), FEWEST_SEATS.max(*cores));
    let rank_among = |these: &str| node.count_in_window(&format!("{these}:{}", name()), 1, 1_000);
    if is_first {
        if rank_among("births") > BIRTHS_A_SEAT * seats {
            pulse(node, &name(), 1);
            tasks::spawn(retire_when_idle(node.clone(), name()));
        }
        return;
    }
    let second = now.ms() / 1_000;
    let seat = standing.seat.get().filter(|seat| seat.0 == second).unwrap_or_else(|| (second, rank_among("seats")));
    standing.seat.set(Some(seat));
    let is_unseated = seat.1 > seats;
    let has_just_pulsed = standing.pulsed_at.get().is_some_and(|at| (0..PULSE_MS).contains(&now.ms_since(at)));
    if (is_unseated || requests() > 1) && !has_just_pulsed {
        standing.pulsed_at.set(Some(now));
        pulse(node, &name(), 1);
    }
    if is_unseated {
        retire(node, Some(name())).await;
    }
}

/// Spin sends nothing to an instance under backpressure, and drops it when it is idle. A request that it had accepted
/// and not yet started would never start. It resumes a yield only when there is none, and the yield is sure to reach
/// it only while the request has nothing else pending.
async fn retire(node: &Rc<Node>, anchor_for: Option<String>) {
    node.state::<Standing>().is_leaving.set(true);
    wit_bindgen::yield_async().await;
    wit_bindgen::backpressure_inc();
    tasks::spawn(wind_down(node.clone(), anchor_for));
}

/// If it closed while it had work, Spin would start yet others for the requests that it could have taken.
async fn retire_when_idle(node: Rc<Node>, name: String) {
    let standing = node.state::<Standing>();
    let is_undecided = || standing.seat.get().is_none() && !standing.is_leaving.get();
    wait_for(&node, LONGEST_WATCH_MS, || !is_undecided() || is_alone()).await;
    // The ends of the request's two bodies may be pending still, and each can keep a yield from reaching Spin.
    for _ in 0..3 {
        wit_bindgen::yield_async().await;
    }
    if is_undecided() && is_alone() {
        standing.is_leaving.set(true);
        wit_bindgen::backpressure_inc();
        wind_down(node, Some(name)).await;
    }
}

/// Spin may tell a closed instance of one request, which then waits until the instance ends or another request comes.
/// So one that its work keeps alive opens again.
async fn wind_down(node: Rc<Node>, anchor_for: Option<String>) {
    let beats = anchor_for.as_ref().and_then(|name| pulse(&node, name, 0));
    if !wait_for(&node, LONGEST_CLOSING_MS, is_alone).await {
        // A drainer that had grown would be kept at work by the ticks, and never give its memory back.
        if requests() > 0 || memory_bytes() <= KEPT_BYTES {
            wit_bindgen::backpressure_dec();
            node.state::<Standing>().is_leaving.set(false);
        }
        return;
    }
    // An anchor is no less deaf, so it stands only while others are sending.
    if let Some(name) = anchor_for.filter(|name| pulse(&node, name, 0) != beats)
        && anchor::offer(&node, &name, is_alone).await == anchor::Offer::WasGivenWork
    {
        node.state::<Standing>().is_leaving.set(false);
    }
}

/// Whether the caller's task is all that the instance has.
fn is_alone() -> bool {
    requests() == 0 && tasks::count() == 1
}

/// Takes at least a pulse's time.
async fn wait_for(node: &Node, limit_ms: i64, condition: impl Fn() -> bool) -> bool {
    let mut waited_ms = 0;
    while waited_ms < limit_ms {
        let pause_ms = poll_pause_ms(waited_ms).max(PULSE_MS);
        node.host.sleep(pause_ms).await;
        waited_ms += pause_ms;
        if condition() {
            return true;
        }
    }
    false
}

fn memory_bytes() -> usize {
    cfg_select! {
        target_arch = "wasm32" => { core::arch::wasm32::memory_size(0) << 16 }
        _ => { 0 }
    }
}
