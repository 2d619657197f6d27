//! Keeps a busy component to a few instances, so that each commit serves many requests.
//!
//! Spin starts an instance whenever none is free to take a request, which in a burst is at every request, and then
//! spreads the load over them all. So busy instances beyond one for each core and one more retire, and one of those
//! stands in as the anchor: it counts as free and takes nothing, so that a burst queues for the instances that there are.

use std::{cell::Cell, rc::Rc, thread, time::Duration};

use once::{Configured, Node, Problem, Settings, Timestamp, commit::counter_name};

use crate::tasks;

/// How often a busy instance with room to spare tells the anchor so.
const PULSE_MS: i64 = 10;
/// The longest that a request can queue with no instance to take it.
const SILENCE: Duration = Duration::from_millis(40);
/// An instance is given at most 64 requests at once.
const ROOM: usize = 56;
/// These stay however small their commits are.
const SAFE_SEATS: i64 = 2;
const TERM_MS: i64 = 10_000;
const TRIES: usize = 20;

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
    pulsed_at: Cell<Option<Timestamp>>,
    /// The second in which it last counted itself among the busy instances, and how many had by then.
    seat: Cell<(i64, i64)>,
    is_leaving: Cell<bool>,
}

/// This must be the first thing that a request waits for. `requests` counts those in progress here.
pub async fn on_entry(node: &Rc<Node>, component: &str, requests: fn() -> usize) {
    let (standing, now) = (node.state::<Standing>(), node.host.now());
    if !node.is_busy() || standing.is_leaving.get() {
        return;
    }
    let machine = node.configured::<Machine>().ok();
    let Some((node_name, cores)) = machine.as_ref().and_then(|machine| machine.0.as_ref()) else {
        if node.is_surplus() {
            close(&standing).await;
        }
        return;
    };
    let name = || format!("{node_name}:{component}");
    if standing.seat.get().0 != now.ms() / 1_000 {
        standing.seat.set((now.ms() / 1_000, node.count_in_window(&format!("seats:{}", name()), 1, 1_000)));
    }
    if standing.seat.get().1 > if node.is_surplus() { SAFE_SEATS } else { cores + 1 } {
        close(&standing).await;
        if claim(node, &name()) {
            tasks::spawn(anchor(node.clone(), name(), requests));
        }
    } else if requests() < ROOM && standing.pulsed_at.get().is_none_or(|at| !(0..PULSE_MS).contains(&now.ms_since(at)))
    {
        standing.pulsed_at.set(Some(now));
        pulse(node, &name(), 1);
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

fn term(node: &Node, name: &str) -> String {
    counter_name(&format!("anchor:{name}"), node.host.now(), TERM_MS)
}

fn claim(node: &Node, name: &str) -> bool {
    node.host.tokens().increment(&term(node, name), 1) == Some(1)
}

fn pulse(node: &Node, name: &str, by: i64) -> Option<i64> {
    node.host.tokens().increment(&counter_name(&format!("pulse:{name}"), node.host.now(), 100 * TERM_MS), by)
}

async fn anchor(node: Rc<Node>, name: String, requests: fn() -> usize) {
    let (mut held, is_alone) = (term(&node, &name), || requests() == 0 && tasks::count() == 1);
    while !is_alone() && held == term(&node, &name) {
        node.host.sleep(PULSE_MS).await;
    }
    wit_bindgen::backpressure_dec();
    for _ in 0..TRIES {
        node.host.sleep(1).await;
        if is_alone() {
            // Blocked in calls that do not yield, the instance stays as Spin last saw it.
            let mut last = None;
            while held == term(&node, &name) || claim(&node, &name) {
                held = term(&node, &name);
                let beats = pulse(&node, &name, 0);
                if last.replace(beats) == Some(beats) {
                    break;
                }
                thread::sleep(SILENCE);
            }
            break;
        }
    }
    node.host.tokens().delete(&[held]);
    node.state::<Standing>().is_leaving.set(false);
}
