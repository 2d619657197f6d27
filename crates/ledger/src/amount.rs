//! Amounts, which stay within what JavaScript reads exactly.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

/// The most that an amount can be, and that a balance can be on either side of zero.
pub const MAX: i64 = (1 << 53) - 1;

/// A whole number of an asset's smallest unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Amount(#[schemars(range(min = 1, max = MAX))] i64);

impl Amount {
    pub fn new(units: i128) -> Option<Self> {
        (1..=MAX.into()).contains(&units).then_some(Self(units as i64))
    }

    pub fn units(self) -> i64 {
        self.0
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Units;

        impl de::Visitor<'_> for Units {
            type Value = Amount;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                write!(out, "a whole number from 1 to {MAX}")
            }

            fn visit_u64<E: de::Error>(self, units: u64) -> Result<Amount, E> {
                Amount::new(units.into()).ok_or_else(|| E::invalid_value(de::Unexpected::Unsigned(units), &self))
            }
        }
        deserializer.deserialize_u64(Units)
    }
}
