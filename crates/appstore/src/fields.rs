//! Reads Apple's JSON one field at a time, so that an error can name the field.
//!
//! Signed payloads and legacy replies spell the same things differently: legacy numbers and flags are strings,
//! and Xcode's dates have fractions. Every spelling is accepted everywhere.

use serde_json::Value;

use crate::Environment;

/// Late in the year 9999. Callers can add durations to a date within this bound without overflow.
const MAX_TIME_MS: u64 = 253_402_207_200_000;

#[derive(Clone, Copy)]
pub(crate) struct Fields<'a>(pub &'a Value);

impl<'a> Fields<'a> {
    /// For a field that may be absent but decides access when present: an unreadable one must not pass for absent.
    pub fn optional<T: Field<'a>>(self, name: &str) -> Result<Option<T>, String> {
        match self.0.get(name) {
            None | Some(Value::Null) => Ok(None),
            // Apple sends an empty string for a token that was never set.
            Some(Value::String(text)) if text.is_empty() => Ok(None),
            Some(value) => T::read(value).map(Some).ok_or_else(|| format!("The payload's {name} is not {}.", T::WHAT)),
        }
    }

    pub fn required<T: Field<'a>>(self, name: &str) -> Result<T, String> {
        self.optional(name)?.ok_or_else(|| format!("The payload has no {name}."))
    }

    /// For a field that only describes: a new spelling of it must not hold up a purchase.
    pub fn lenient<T: Field<'a>>(self, name: &str) -> Option<T> {
        self.optional(name).ok().flatten()
    }

    pub fn optional_ms(self, name: &str) -> Result<Option<i64>, String> {
        Ok(self.optional(name)?.map(|Time(ms)| ms))
    }

    pub fn required_ms(self, name: &str) -> Result<i64, String> {
        self.required(name).map(|Time(ms)| ms)
    }
}

pub(crate) trait Field<'a>: Sized {
    const WHAT: &'static str;
    fn read(value: &'a Value) -> Option<Self>;
}

impl<'a> Field<'a> for &'a str {
    const WHAT: &'static str = "text";
    fn read(value: &'a Value) -> Option<Self> {
        // Callers store what they read, and PostgreSQL's text cannot hold a NUL.
        value.as_str().filter(|text| !text.contains('\0'))
    }
}

impl Field<'_> for String {
    const WHAT: &'static str = "text";
    fn read(value: &Value) -> Option<Self> {
        <&str as Field>::read(value).map(str::to_owned)
    }
}

impl Field<'_> for i64 {
    const WHAT: &'static str = "a whole number";
    fn read(value: &Value) -> Option<Self> {
        value.as_i64().or_else(|| value.as_str()?.parse().ok())
    }
}

impl Field<'_> for u64 {
    const WHAT: &'static str = "an id";
    fn read(value: &Value) -> Option<Self> {
        value.as_u64().or_else(|| value.as_str()?.parse().ok())
    }
}

impl Field<'_> for u32 {
    const WHAT: &'static str = "a count";
    fn read(value: &Value) -> Option<Self> {
        u64::read(value)?.try_into().ok()
    }
}

impl Field<'_> for bool {
    const WHAT: &'static str = "true or false";
    fn read(value: &Value) -> Option<Self> {
        value.as_bool().or_else(|| value.as_str()?.parse().ok()).or_else(|| u64::read(value).map(|flag| flag != 0))
    }
}

impl<'a> Field<'a> for &'a [Value] {
    const WHAT: &'static str = "a list";
    fn read(value: &'a Value) -> Option<Self> {
        value.as_array().map(Vec::as_slice)
    }
}

impl Field<'_> for Environment {
    const WHAT: &'static str = "a known environment";
    fn read(value: &Value) -> Option<Self> {
        Self::from_name(value.as_str()?)
    }
}

struct Time(i64);

impl Field<'_> for Time {
    const WHAT: &'static str = "a time in milliseconds";
    fn read(value: &Value) -> Option<Self> {
        let ms = i64::read(value).or_else(|| value.as_f64().map(|ms| ms as i64))?;
        (ms.unsigned_abs() <= MAX_TIME_MS).then_some(Self(ms))
    }
}
