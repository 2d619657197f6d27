//! Why an operator did something by hand.

use std::ops::Deref;

use schemars::JsonSchema;
use serde::Deserialize;

const REASON_CHARS: usize = 1_000;

/// 1 to 1,000 characters, which are kept with what was done.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Reason(String);

impl TryFrom<String> for Reason {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.trim().is_empty() || text.chars().count() > REASON_CHARS || text.contains('\0') {
            return Err(format!("a reason has 1 to {REASON_CHARS} characters, and no NUL"));
        }
        Ok(Self(text))
    }
}

impl Deref for Reason {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}
