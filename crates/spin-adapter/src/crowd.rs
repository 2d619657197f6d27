//! Keeps a busy component to a few instances, so that each commit serves many requests.
//!
//! Spin starts an instance whenever none is free to take a request, which in a burst is at every request, and then
//! spreads the load over them all. So busy instances beyond one for each core retire, and one of those
//! stands in as the anchor: it counts as free and takes nothing, so that a burst queues for the instances that there are.

use std::{
    cell::Cell,
    rc::Rc,
    thread,
    time::{Duration, Instant},
};

use once::{
    Configured, Node, Problem, Settings, Timestamp,
    commit::{counter_name, poll_pause_ms},
};

use crate::tasks;

/// How often an instance tells the anchor that a crowd is being served.
const PULSE_MS: i64 = 20;
/// The anchor lets go when it has heard nothing for as long as it has stood, within these bounds. It should outlast a
/// checkpoint, which stalls every writer, or Spin would start an instance for each request in the queue.
const SHORTEST_SILENCE: Duration = Duration::from_millis(100);
const LONGEST_SILENCE: Duration = Duration::from_millis(400);
/// One instance takes requests while another commits.
const FEWEST_SEATS: i64 = 2;
/// Instances that start in one second beyond this many for each seat retire as soon as they have nothing to do.
const BIRTHS_A_SEAT: i64 = 4;
/// WebAssembly never gives memory back, so an instance that a large request has grown past this ends when it is quiet.
const KEPT_BYTES: usize = 128 << 20;
const TERM_MS: i64 = 10_000;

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

/// This must be the first thing that a request waits for. `requests` counts those in progress here.
pub async fn on_entry(node: &Rc<Node>, component: &str, requests: fn() -> usize) {
    let (standing, now) = (node.state::<Standing>(), node.host.now());
    if requests() == 1 && memory_bytes() > KEPT_BYTES && !standing.is_leaving.get() {
        return close(&standing).await;
    }
    let is_first = !standing.has_begun.replace(true);
    if !(is_first || node.has_grouped()) || standing.is_leaving.get() {
        return;
    }
    let machine = node.configured::<Machine>().ok();
    let Some((node_name, cores)) = machine.as_ref().and_then(|machine| machine.0.as_ref()) else {
        if node.is_surplus() {
            close(&standing).await;
        }
        return;
    };
    let (name, seats) = (|| format!("{node_name}:{component}"), FEWEST_SEATS.max(*cores));
    let rank_among = |these: &str| node.count_in_window(&format!("{these}:{}", name()), 1, 1_000);
    if is_first {
        if rank_among("births") > BIRTHS_A_SEAT * seats {
            pulse(node, &name(), 1);
            tasks::spawn(retire_when_idle(node.clone(), name(), requests));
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
        close(&standing).await;
        tasks::spawn(offer_to_anchor(node.clone(), name(), requests));
    }
}

/// Spin sends nothing to an instance under backpressure, and drops it when it is idle. A request that it had accepted
/// and not yet started would never start. It resumes a yield only when there is none, and the yield is sure to reach
/// it only while the request has nothing else pending.
async fn close(standing: &Standing) {
    standing.is_leaving.set(true);
    wit_bindgen::yield_async().await;
    wit_bindgen::backpressure_inc();
}

/// If it closed while it had work, Spin would start yet others for the requests that it could have taken.
async fn retire_when_idle(node: Rc<Node>, name: String, requests: fn() -> usize) {
    let standing = node.state::<Standing>();
    let is_undecided = || standing.seat.get().is_none() && !standing.is_leaving.get();
    if wait_for(&node, || !is_undecided() || is_alone(requests)).await && is_undecided() {
        close(&standing).await;
        offer_to_anchor(node, name, requests).await;
    }
}

/// Whether the caller's task is all that the instance has.
fn is_alone(requests: fn() -> usize) -> bool {
    requests() == 0 && tasks::count() == 1
}

/// Takes at least a pulse's time, and gives up after a term.
async fn wait_for(node: &Node, condition: impl Fn() -> bool) -> bool {
    let mut waited_ms = 0;
    while waited_ms < TERM_MS {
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

fn term(node: &Node, name: &str) -> String {
    counter_name(&format!("anchor:{name}"), node.host.now(), TERM_MS)
}

fn claim(node: &Node, term: &str) -> bool {
    node.host.tokens().increment(term, 1) == Some(1)
}

fn pulse(node: &Node, name: &str, by: i64) -> Option<i64> {
    node.host.tokens().increment(&counter_name(&format!("pulse:{name}"), node.host.now(), 100 * TERM_MS), by)
}

/// The first retired instance to finish its work becomes the anchor, and the others end.
async fn offer_to_anchor(node: Rc<Node>, name: String, requests: fn() -> usize) {
    let beats = pulse(&node, &name, 0);
    if !wait_for(&node, || is_alone(requests)).await {
        return;
    }
    // Spin may tell the anchor of one request, which then waits for the next. A lone caller would send none.
    let mut held = term(&node, &name);
    if pulse(&node, &name, 0) == beats || !claim(&node, &held) {
        return;
    }
    wit_bindgen::backpressure_dec();
    // Spin now marks the instance as free, and may hand it a request that was queued.
    wit_bindgen::yield_async().await;
    wit_bindgen::yield_async().await;
    if is_alone(requests) {
        stand(&node, &name, &mut held);
        wit_bindgen::backpressure_inc();
    } else {
        node.state::<Standing>().is_leaving.set(false);
    }
    node.host.tokens().delete(&[held]);
}

/// Blocked in calls that do not yield, the instance stays as Spin last saw it.
fn stand(node: &Node, name: &str, held: &mut String) {
    let (began, mut last) = (Instant::now(), None);
    loop {
        let (term, beats) = (term(node, name), pulse(node, name, 0));
        if last.replace(beats) == Some(beats) || (term != *held && !claim(node, &term)) {
            return;
        }
        *held = term;
        thread::sleep(began.elapsed().clamp(SHORTEST_SILENCE, LONGEST_SILENCE));
    }
}
