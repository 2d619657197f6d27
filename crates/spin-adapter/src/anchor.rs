//! An instance that Spin counts as free and that takes nothing, so that a burst queues for the instances that there are.

use std::{
    thread,
    time::{Duration, Instant},
};

use once::{Node, commit::counter_name};

/// The anchor lets go when it has heard nothing for as long as it has stood, within these bounds. It should outlast a
/// checkpoint, which stalls every writer, or Spin would start an instance for each request in the queue.
const SHORTEST_SILENCE: Duration = Duration::from_millis(100);
const LONGEST_SILENCE: Duration = Duration::from_millis(400);
const TERM_MS: i64 = 10_000;

#[derive(PartialEq)]
pub enum Offer {
    /// The instance is closed, as it was before.
    Ended,
    /// It is open.
    WasGivenWork,
}

fn term(node: &Node, name: &str) -> String {
    counter_name(&format!("anchor:{name}"), node.host.now(), TERM_MS)
}

fn claim(node: &Node, term: &str) -> bool {
    node.host.tokens().increment(term, 1) == Some(1)
}

/// Counts the signs that a crowd is being served.
pub fn pulse(node: &Node, name: &str, by: i64) -> Option<i64> {
    node.host.tokens().increment(&counter_name(&format!("pulse:{name}"), node.host.now(), 100 * TERM_MS), by)
}

/// The first retired instance to finish its work becomes the anchor, and the others end.
pub async fn offer(node: &Node, name: &str, is_alone: impl Fn() -> bool) -> Offer {
    let mut held = term(node, name);
    if !claim(node, &held) {
        return Offer::Ended;
    }
    wit_bindgen::backpressure_dec();
    // Spin now marks the instance as free, and may hand it a request that was queued.
    wit_bindgen::yield_async().await;
    wit_bindgen::yield_async().await;
    let offer = if is_alone() { Offer::Ended } else { Offer::WasGivenWork };
    if offer == Offer::Ended {
        stand(node, name, &mut held);
        wit_bindgen::backpressure_inc();
    }
    node.host.tokens().delete(&[held]);
    offer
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
