//! Reads an operator's CSV of existing subscribers, as a spreadsheet saves it or a person types it.
//!
//! The header names `customer_id` and a `transaction_id` (or `original_transaction_id`), balances, or both. Balances
//! are `balance:<asset>` columns, or the pair `asset` and `opening_balance` (or `balance`). Other columns are ignored.
//! A file that is ambiguous or damaged is refused whole, with the place, the cause and what to do.

mod cell;
mod conflicts;
mod header;
mod row;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{conflicts::Seen, header::Header};

/// On average. Each balance holds a copy of its asset's name.
const BALANCES_A_ROW: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// The line of the file on which the row starts, counted from 1.
    pub line: u32,
    pub customer_id: String,
    pub transaction_id: Option<String>,
    /// Smallest units by asset, never zero. A customer's rows may repeat a balance: it is one balance, not a sum.
    pub balances: BTreeMap<String, i64>,
}

/// The file's rows in order, or a message for the operator about its first fault.
pub fn read(file: &[u8], max_rows: usize) -> Result<Vec<Row>, String> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(file);
    let text = sheet::unify_line_ends(&text);
    let start = header::find(&text);
    if damaged {
        return Err(bad_encoding(&text, start.map_or(',', |start| start.delimiter)));
    }
    let start = start.ok_or(header::MISSING)?;
    let (title, table) = text.split_at(start.offset);
    let table = sheet::tidy(table, start.delimiter, start.line)?;
    let mut records = sheet::split(&table, start.delimiter, start.line);
    let header = Header::parse(&records.next().ok_or(header::MISSING)??, start.delimiter)?;
    row::check_title(title, &header)?;

    let mut rows = Vec::new();
    let mut seen = Seen::default();
    let (mut balances, max_balances) = (0, max_rows.saturating_mul(BALANCES_A_ROW));
    for record in records {
        let record = record?;
        if rows.len() == max_rows {
            return Err(format!("line {}: the file has more than {max_rows} rows; split it", record.line));
        }
        let entry = row::parse(&record, &header)?;
        balances += entry.balances.len();
        if balances > max_balances {
            return Err(format!("line {}: the file has more than {max_balances} balances; split it", record.line));
        }
        seen.admit(&entry, &header)?;
        rows.push(entry.into_row());
    }
    if rows.is_empty() {
        return Err(format!("line {}: there are no rows under the header; add a row for each subscriber", start.line));
    }
    Ok(rows)
}

fn bad_encoding(text: &str, delimiter: char) -> String {
    let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    let line = before.matches('\n').count() + 1;
    let outside_quotes = before.rsplit('\n').next().unwrap_or_default().split('"').step_by(2);
    let column = outside_quotes.map(|part| part.matches(delimiter).count()).sum::<usize>() + 1;
    format!("line {line}, column {column}: the text is not valid UTF-8; save the file as \"CSV UTF-8\"")
}
