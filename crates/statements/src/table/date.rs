//! Takes a written date apart. An error continues a sentence that starts with the cell.

use jiff::civil::Date;
use sheet::is_digits;

use super::words::fold;
use crate::DateOrder;

pub const NOT_A_DATE: &str = "is not a date; write it like 2026-01-31";
const MONTHS: [&str; 12] = [
    "january januar jaenner",
    "february februar",
    "march maerz mrz",
    "april",
    "may mai",
    "june juni",
    "july juli",
    "august",
    "september",
    "october oktober",
    "november",
    "december dezember",
];
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday \
                        montag dienstag mittwoch donnerstag freitag samstag sonntag";

#[derive(Clone, Copy)]
pub enum Written {
    Certain(Date),
    /// Day and month are numbers before the year.
    Unordered {
        first: i8,
        second: i8,
        year: i16,
        style: Style,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// `01.02.2026`, which by convention has its day first.
    Dotted,
    /// `26-01-02`, which may as well have its year first.
    ShortDashed,
    Other,
}

impl Written {
    pub fn parse(cell: &str) -> Option<Self> {
        if let Ok(date) = cell.parse()
            && cell.len() == 10
        {
            return Some(Self::Certain(date));
        }
        let day = without_time(cell);
        let mut month_name = None;
        for word in day.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(fold) {
            let abbreviates = |names: &str| names.split(' ').any(|name| name.starts_with(&word));
            match MONTHS.into_iter().zip(1..).find(|(names, _)| word.len() >= 3 && abbreviates(names)) {
                Some((_, month)) if month_name.is_none() => month_name = Some(month),
                None if matches!(word.as_str(), "st" | "nd" | "rd") || (word.len() >= 2 && abbreviates(WEEKDAYS)) => {}
                _ => return None,
            }
        }
        let numbers: Vec<_> = day.split(|c: char| !c.is_ascii_digit()).filter(|n| !n.is_empty()).take(4).collect();
        let certain = |y, month, day: &str| Date::new(year(y)?, month, day.parse().ok()?).ok().map(Self::Certain);
        match (month_name, &numbers[..]) {
            (Some(month), &[y, day]) if y.len() == 4 => certain(y, month, day),
            (Some(month), &[day, y]) => certain(y, month, day),
            (None, &[y, month, day]) if y.len() == 4 => certain(y, month.parse().ok()?, day),
            (None, &[n]) if n.len() == 8 && is_digits(day) => certain(&n[..4], n[4..6].parse().ok()?, &n[6..]),
            (None, &[first, second, y]) => {
                let style = match (day.contains('.'), day.contains('-') && y.len() == 2) {
                    (true, _) => Style::Dotted,
                    (_, true) => Style::ShortDashed,
                    _ => Style::Other,
                };
                Some(Self::Unordered {
                    first: first.parse().ok()?,
                    second: second.parse().ok()?,
                    year: year(y)?,
                    style,
                })
            }
            _ => None,
        }
    }

    /// The only order in which the date exists, if there is just one.
    pub fn shown_order(self) -> Option<DateOrder> {
        match self {
            Self::Unordered { style: Style::ShortDashed, .. } => None,
            Self::Unordered { first: 13..=31, second: ..=12, .. } => Some(DateOrder::DayFirst),
            Self::Unordered { first: ..=12, second: 13..=31, .. } => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    pub fn date(self, order: Option<DateOrder>) -> Result<Date, &'static str> {
        let (first, second, year, style) = match self {
            Self::Certain(date) => return Ok(date),
            Self::Unordered { first, second, year, style } => (first, second, year, style),
        };
        let (day, month) = match (order, style) {
            (Some(DateOrder::MonthFirst), _) => (second, first),
            (Some(DateOrder::DayFirst), _) | (None, Style::Dotted) => (first, second),
            (None, Style::Other) if first == second || first.min(second) > 12 => (first, second),
            (None, Style::Other) => {
                return Err(
                    "is ambiguous: day or month may come first, and no other date shows which; set the option \
                            date_order to day_first or month_first",
                );
            }
            (None, Style::ShortDashed) => {
                return Err("is ambiguous: day, month or year may come first; write the year in full, or set the \
                            option date_order to day_first or month_first");
            }
        };
        Date::new(year, month, day).map_err(|_| NOT_A_DATE)
    }
}

/// The booking day is the one that the bank wrote, whatever time and offset follow.
fn without_time(cell: &str) -> &str {
    let Some((before, _)) = cell.split_once(':') else { return cell };
    before.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches(['T', ' '])
}

fn year(digits: &str) -> Option<i16> {
    match (digits.len(), digits.parse().ok()?) {
        (2, year @ ..70) => Some(2000 + year),
        (2, year) => Some(1900 + year),
        (4, year @ 1900..) => Some(year),
        _ => None,
    }
}
