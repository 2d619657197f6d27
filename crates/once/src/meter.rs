//! Counters for `/metrics`. An instance adds up its own, and moves them to the node's key-value store now and then.

use std::{cell::RefCell, collections::BTreeMap};

use crate::{Node, Tx};

const FLUSH_MS: i64 = 50;
const PREFIX: &str = "metric:";
const BUCKETS_MS: [i64; 9] = [1, 5, 25, 100, 500, 2_500, 10_000, 60_000, 600_000];

#[derive(Default)]
struct Unflushed(RefCell<BTreeMap<String, i64>>);

/// A time as the two counts that a histogram needs: its own bucket, and the sum.
fn observation(histogram: &str, ms: i64) -> [(String, i64); 2] {
    [(format!("{histogram} {}", BUCKETS_MS.partition_point(|bound| *bound < ms)), 1), (format!("{histogram} sum"), ms)]
}

impl Tx<'_> {
    /// Counts once the transaction has committed.
    pub fn observe(&mut self, histogram: &str, ms: i64) {
        self.aftermath.counts.extend(observation(histogram, ms.max(0)));
    }

    /// Counts once the transaction has committed.
    pub fn count(&mut self, series: String) {
        self.aftermath.counts.push((series, 1));
    }
}

impl Node {
    /// `series` is a metric's name and labels, as Prometheus spells them.
    pub fn count(&self, series: String, by: i64) {
        let unflushed = self.state::<Unflushed>();
        if unflushed.0.borrow().is_empty() {
            let (host, unflushed) = (self.host.clone(), unflushed.clone());
            self.host.spawn(Box::pin(async move {
                host.sleep(FLUSH_MS).await;
                for (series, by) in unflushed.0.take() {
                    host.tokens().increment(&format!("{PREFIX}{series}"), by);
                }
            }));
        }
        *unflushed.0.borrow_mut().entry(series).or_default() += by;
    }

    pub(crate) fn observe(&self, histogram: &str, ms: i64) {
        observation(histogram, ms.max(0)).into_iter().for_each(|(series, by)| self.count(series, by));
    }

    /// What this node has counted since it started, up to the moment of asking.
    pub async fn counts(&self) -> Counts {
        self.host.sleep(FLUSH_MS).await;
        let tokens = self.host.tokens();
        let read = |name: &String| Some((name.strip_prefix(PREFIX)?.to_owned(), tokens.increment(name, 0)?));
        Counts(tokens.names().iter().filter_map(read).collect())
    }
}

pub struct Counts(BTreeMap<String, i64>);

impl Counts {
    /// Each series of a counter, as its labels in braces and its value.
    pub fn counter(&self, name: &str) -> impl Iterator<Item = (&str, i64)> {
        self.0.iter().filter_map(move |(series, value)| Some((series.strip_prefix(name)?, *value)))
    }

    /// Each series of a histogram in seconds, as what follows its name and its value.
    pub fn histogram(&self, name: &str) -> Vec<(String, f64)> {
        let stored = |part: &str| self.0.get(&format!("{name} {part}")).copied().unwrap_or(0) as f64;
        let bounds = BUCKETS_MS.iter().map(|ms| (*ms as f64 / 1e3).to_string()).chain(["+Inf".into()]);
        let (mut series, mut count) = (Vec::new(), 0.0);
        for (index, bound) in bounds.enumerate() {
            count += stored(&index.to_string());
            series.push((format!("_bucket{{le=\"{bound}\"}}"), count));
        }
        series.extend([("_sum".into(), stored("sum") / 1e3), ("_count".into(), count)]);
        series
    }
}
