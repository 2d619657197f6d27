//! Apple's limits on its server API, judged over every span of a second, which is the strictest reading of them.

use std::collections::{BTreeMap, VecDeque};

use sandbox::ApiRequest;

/// Calls a second in Production, by the start of the path.
const LIMITS: [(&str, usize); 6] = [
    ("/inApps/v2/history", 50),
    ("/inApps/v1/subscriptions", 50),
    ("/inApps/v1/notifications/history", 50),
    ("/inApps/v1/lookup", 10),
    ("/inApps/v1/notifications/test/", 1),
    ("/inApps/v1/notifications/test", 1),
];

#[derive(Default)]
pub struct RateLimits {
    /// When the last second's calls came, by endpoint and whether it is the sandbox's.
    recent: BTreeMap<(&'static str, bool), VecDeque<i64>>,
    pub refused: usize,
}

impl RateLimits {
    /// Returns how long to wait, if this call is one too many.
    pub fn wait_ms(&mut self, request: &ApiRequest, elapsed_ms: i64) -> Option<i64> {
        let (endpoint, limit) = LIMITS.into_iter().find(|(start, _)| request.path.starts_with(start))?;
        let recent = self.recent.entry((endpoint, request.sandbox)).or_default();
        recent.retain(|ms| elapsed_ms - ms < 1_000);
        if recent.len() < if request.sandbox { limit.div_ceil(10) } else { limit } {
            recent.push_back(elapsed_ms);
            return None;
        }
        self.refused += 1;
        Some(recent[0] + 1_000 - elapsed_ms)
    }
}
