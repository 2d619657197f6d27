//! When to try again.

use crate::{Configured, Problem, Settings, limits::BACK_OFF_CAP};

pub struct BackOff {
    base_ms: i64,
}

impl Configured for BackOff {
    fn load(settings: &Settings) -> Result<Self, Problem> {
        match settings.parse("retry_base_ms")?.unwrap_or(1_000) {
            base_ms @ 1..=3_600_000 => Ok(Self { base_ms }),
            _ => Err(Settings::malformed("retry_base_ms", "it must be from 1 to 3600000")),
        }
    }
}

impl BackOff {
    /// Doubles with each attempt up to the cap. Up to a quarter is added, so that tasks that failed together part.
    pub fn delay_ms(&self, attempts: i64, random: u64) -> i64 {
        let delay_ms = self.base_ms * (1 << (attempts - 1).clamp(0, 30)).min(BACK_OFF_CAP);
        delay_ms + (random % (delay_ms as u64 / 4 + 1)) as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_cap_with_bounded_jitter() {
        let back_off = BackOff { base_ms: 1_000 };
        assert_eq!([1, 2, 3, 11, 500].map(|n| back_off.delay_ms(n, 0)), [1_000, 2_000, 4_000, 600_000, 600_000]);
        assert_eq!([250, 251].map(|random| back_off.delay_ms(1, random)), [1_250, 1_000]);
    }
}
