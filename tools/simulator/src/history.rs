//! All that happened in a run, for the judge and for people.

use std::{collections::BTreeMap, fmt, ops::Range, rc::Rc};

use serde_json::Value;

use crate::message::{Reply, Request, text};

/// One copy of a request that reached an instance.
pub struct Delivery {
    pub instance: usize,
    pub request: Rc<Request>,
    /// As the instance gave it, even if it was then lost.
    pub reply: Option<Rc<Reply>>,
}

pub enum Step {
    Arrive(usize),
    /// The delivery can have no effect after this.
    Leave(usize),
    /// A transaction that reached its end, whether or not the instance learned so.
    Transaction {
        instance: usize,
        wrote: bool,
        events: Range<usize>,
    },
    Note(String),
}

pub struct Moment {
    pub elapsed_ms: i64,
    /// The clock as the product saw it.
    pub now_ms: i64,
    pub step: Step,
}

#[derive(Default)]
pub struct History {
    pub moments: Vec<Moment>,
    pub deliveries: Vec<Delivery>,
    /// Each event as it read right after its commit.
    pub feed: Vec<Value>,
    /// In a run with flows, all locks as they were stored, by the moment of each commit that changed them.
    pub locks: BTreeMap<usize, Value>,
    /// Names, by number.
    pub instances: Vec<String>,
}

impl History {
    /// The highest that the clock had been when the event with this sequence was committed.
    pub fn latest_ms_by(&self, sequence: usize) -> i64 {
        let is_later = |it: &Moment| matches!(&it.step, Step::Transaction { events, .. } if events.start >= sequence);
        self.moments.iter().take_while(|moment| !is_later(moment)).map(|moment| moment.now_ms).max().unwrap_or(0)
    }
}

impl fmt::Display for History {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (place, Moment { elapsed_ms, step, .. }) in self.moments.iter().enumerate() {
            if matches!(step, Step::Transaction { wrote: false, .. }) {
                continue;
            }
            write!(out, "{:>4}.{:03}  ", elapsed_ms / 1_000, elapsed_ms % 1_000)?;
            match step {
                Step::Arrive(number) => {
                    let Delivery { instance, request, .. } = &self.deliveries[*number];
                    writeln!(out, "#{number} > {} {request}", self.instances[*instance])?;
                }
                Step::Leave(number) => match &self.deliveries[*number].reply {
                    Some(reply) => writeln!(out, "#{number} < {reply}")?,
                    None => writeln!(out, "#{number} ends with no reply")?,
                },
                Step::Transaction { instance, events, .. } => {
                    writeln!(out, "{} commits", self.instances[*instance])?;
                    self.locks.get(&place).iter().try_for_each(|locks| writeln!(out, "{:12}locks {locks}", ""))?;
                    for event in &self.feed[events.clone()] {
                        writeln!(
                            out,
                            "{:12}event {} {} {}",
                            "",
                            event["sequence"],
                            text(&event["type"]),
                            event["data"]
                        )?;
                    }
                }
                Step::Note(note) => writeln!(out, "{note}")?,
            }
        }
        Ok(())
    }
}
