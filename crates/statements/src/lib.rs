//! Reads a bank statement, CSV or camt.053, into lines.
//!
//! Amounts are exact and never rounded. A file that is ambiguous or damaged is refused whole, with the place, the cause
//! and what to do.

mod asset;
mod camt;
mod encoding;
mod notes;
mod table;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A line takes far more memory than the shortest row does, so the limit on a file's size is not enough.
const MAX_LINES: usize = 1_000_000;

/// What a file may leave unsaid. Messages call these by their field names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "StatementOptions")]
pub struct Options {
    /// The currency or asset of rows that name none.
    pub asset: Option<String>,
    /// The account of rows that name none.
    pub account: Option<String>,
    /// Decimal places of the smallest unit, for an asset that is not an ISO 4217 currency.
    pub decimals: Option<u32>,
    /// The decimal mark of a CSV file whose amounts do not show it.
    pub decimal_mark: Option<DecimalMark>,
    /// The order of day and month in a CSV file whose dates do not show it.
    pub date_order: Option<DateOrder>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// One booked movement of money.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// The line of a CSV file, or the entry's ordinal in a camt file, from 1. The lines of a batch share theirs.
    pub place: u64,
    pub account: Option<String>,
    pub booked_on: Date,
    /// In the asset's smallest unit. Money into the account is positive.
    pub amount: i64,
    pub asset: String,
    /// Every reference and remittance field, joined by spaces.
    pub text: String,
    /// The bank marks it as a reversal or a return.
    pub returned: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statement {
    pub lines: Vec<Line>,
    /// The first and last day, only if the file states them.
    pub period: Option<(Date, Date)>,
    /// What an operator should know: balances that do not add up, and entries that were left out.
    pub notes: Vec<String>,
}

/// The file's lines in order, or a message for the operator about its first fault.
pub fn read(bytes: &[u8], options: &Options) -> Result<Statement, String> {
    let text = encoding::decode(bytes)?;
    if sheet::trim(&text).starts_with('<') { camt::read(&text, options) } else { table::read(text, options) }
}

/// An account or an asset. Every line holds a copy, so its length must be bounded.
fn name(text: &str) -> Result<String, String> {
    if text.len() > 255 || text.contains(char::is_control) {
        return Err(format!("{} is not a name; write at most 255 bytes on one line", sheet::shown(text)));
    }
    Ok(text.to_owned())
}

fn too_many_lines() -> String {
    format!("a statement has at most {MAX_LINES} lines; send it in shorter periods")
}

fn join_words<'a>(fields: impl IntoIterator<Item = &'a str>) -> String {
    let mut words = fields.into_iter().flat_map(str::split_whitespace);
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |text, word| text + " " + word)
}
