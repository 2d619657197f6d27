//! Reads the lines above the header.

use jiff::civil::Date;

use super::{amount, date, header::Header, words};
use crate::DateOrder;

/// Sorting a sheet can move its header down, and the rows above must not pass for a title.
pub fn check(title: &str, header: &Header) -> Result<(), String> {
    for (text, line) in title.lines().zip(1..=u32::MAX) {
        // A title's quotes need not be balanced.
        let Some(Ok(record)) = sheet::split(text, header.delimiter, line).next() else { continue };
        let cell = |index: usize| record.cells.get(index).map_or("", String::as_str);
        let is_amount = |cell| {
            amount::Written::parse(cell).is_ok_and(|amount| amount.is_number())
                && (sheet::is_digits(cell) || date::Written::parse(cell).is_none())
        };
        if date::Written::parse(cell(header.date)).is_some() && header.amount_columns().map(cell).any(is_amount) {
            return Err(header.fault(line, header.date, "this looks like a row above the header; move it below"));
        }
    }
    Ok(())
}

/// The two dates on a line such as `Zeitraum: 01.01.2026 - 31.01.2026`.
pub fn period(title: &str, order: Option<DateOrder>) -> Option<(Date, Date)> {
    let names_period =
        |line: &&str| ["period", "statementperiod", "zeitraum"].iter().any(|word| words::fold(line).starts_with(word));
    let parts = title.lines().find(names_period)?.split([' ', ',', ';', '|', '\t', '"', ':']);
    let [first, last] = parts.filter_map(date::Written::parse).collect::<Vec<_>>()[..] else { return None };
    let order = order.or(first.shown_order()).or(last.shown_order());
    Some((first.date(order).ok()?, last.date(order).ok()?)).filter(|(first, last)| first <= last)
}
