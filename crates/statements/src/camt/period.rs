//! Works out the days that a file's statements cover. In doubt it claims fewer, since a transfer on a covered day that
//! has no line counts as missing.

use std::collections::BTreeMap;

use jiff::civil::Date;

use super::{entry::date, xml::Element};
use crate::Line;

pub type Period = (Date, Date);

pub fn stated(range: &Element, lines: &[Line]) -> Option<Period> {
    let (from, to) = (range.first_text(&["FrDtTm"])?, range.first_text(&["ToDtTm"])?);
    let (first, mut last) = (date(from).ok()?, date(to).ok()?);
    let ends_at_midnight = to.get(10..19) == Some("T00:00:00");
    if ends_at_midnight && first < last && lines.iter().all(|line| line.booked_on != last) {
        last = last.yesterday().ok()?;
    }
    (first <= last).then_some((first, last))
}

/// The one unbroken period that every account's statements state.
pub fn common(mut statements: Vec<(Option<String>, Option<Period>)>) -> Option<Period> {
    statements.sort();
    let mut by_account = BTreeMap::new();
    for (account, period) in statements {
        let (first, last) = period?;
        let (_, end) = by_account.entry(account).or_insert((first, last));
        if first > end.tomorrow().ok()? {
            return None;
        }
        *end = last.max(*end);
    }
    let period = *by_account.values().next()?;
    by_account.values().all(|other| *other == period).then_some(period)
}
