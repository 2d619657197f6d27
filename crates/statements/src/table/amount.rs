//! Takes a written amount apart. An error continues a sentence that starts with the cell.

use sheet::{is_leading_group, is_scientific, ungrouped};

use super::words;
use crate::{
    DecimalMark,
    asset::{Asset, currency},
};

const NOT_AN_AMOUNT: &str = "is not an amount; write it like -1234.50";

pub struct Written<'a> {
    /// Digits, with their grouping and decimal marks.
    number: &'a str,
    /// From `+`, `-`, brackets or a word such as `DR`.
    pub sign: Option<i64>,
    /// The sign is a word, so its absence in other rows may mean the opposite.
    pub sign_is_word: bool,
    /// A currency's code or symbol.
    pub label: Option<&'a str>,
}

/// Accounting formats show nothing, or zero, as a dash.
pub fn is_blank(cell: &str) -> bool {
    matches!(cell, "" | "-" | "–" | "—")
}

impl<'a> Written<'a> {
    pub fn parse(cell: &'a str) -> Result<Self, &'static str> {
        let is_digit = |c: char| c.is_ascii_digit();
        let (Some(mut start), Some(last)) = (cell.find(is_digit), cell.rfind(is_digit)) else {
            return Err(NOT_AN_AMOUNT);
        };
        // The mark belongs to the number in `.50`, but not in `Fr.50`.
        if cell[..start].strip_suffix(['.', ',']).is_some_and(|rest| !rest.ends_with(char::is_alphabetic)) {
            start -= 1;
        }
        let (before, number, after) = (&cell[..start], &cell[start..=last], &cell[last + 1..]);
        if is_scientific(number) {
            return Err("was rounded by a spreadsheet; export the statement again without opening it");
        }
        // `12,-` is a whole amount, not a negative one.
        let after = [".-", ",-", ".–", ",–"].iter().find_map(|dash| after.strip_prefix(dash)).unwrap_or(after);

        let is_symbol = |c| matches!(c, '+' | '-' | '−' | '–' | '(' | ')');
        let symbols = |side: &str| side.replace(|c| !is_symbol(c), "").replace(['−', '–'], "-");
        let sign = match (symbols(before).as_str(), symbols(after).as_str()) {
            ("", "") => None,
            ("+", "") | ("", "+") => Some(1),
            ("-", "") | ("", "-") | ("(", ")") => Some(-1),
            _ => return Err(NOT_AN_AMOUNT),
        };
        let mut written = Self { number, sign, sign_is_word: false, label: None };
        let words =
            [before, after].into_iter().flat_map(|side| side.split(|c: char| is_symbol(c) || c.is_whitespace()));
        for word in words.filter(|word| !word.is_empty()) {
            match words::direction(word).filter(|_| word.trim_end_matches('.').chars().all(char::is_alphabetic)) {
                Some(sign) if written.sign.is_some_and(|other| other != sign) => {
                    return Err("is marked as both debit and credit; keep one mark");
                }
                Some(sign) => (written.sign, written.sign_is_word) = (Some(sign), true),
                None if written.label.is_none() => written.label = Some(word),
                None => return Err(NOT_AN_AMOUNT),
            }
        }
        Ok(written)
    }

    /// Tells an amount from a footer such as `Page 1`.
    pub fn is_number(&self) -> bool {
        let is_word = |label: &str| label.len() > 3 && label.chars().all(char::is_alphabetic);
        !self.number.contains(char::is_alphabetic)
            && !self.number.contains(':')
            && !self.label.is_some_and(|label| is_word(label) && currency(label).is_none())
    }

    pub fn is_zero(&self) -> bool {
        !self.number.contains(|c| matches!(c, '1'..='9'))
    }

    /// The only decimal mark with which the number makes sense, if there is just one.
    pub fn shown_mark(&self) -> Option<DecimalMark> {
        let (whole, fraction) = self.number.rsplit_once(['.', ','])?;
        if fraction.len() == 3 && is_leading_group(whole) {
            return None;
        }
        [DecimalMark::Point, DecimalMark::Comma].into_iter().find(|&mark| self.plain(mark).is_some())
    }

    /// The size in smallest units.
    pub fn units(&self, mark: Option<DecimalMark>, asset: &Asset) -> Result<i64, String> {
        let plain = self.plain(mark.unwrap_or(DecimalMark::Point));
        if mark.is_none() && plain.is_some() && self.number.contains(['.', ',']) {
            return Err("is ambiguous: the mark may set off thousands or decimals, and no other amount shows which; \
                        set the option decimal_mark to point or comma"
                .into());
        }
        asset.units(&plain.ok_or(NOT_AN_AMOUNT)?)
    }

    fn plain(&self, mark: DecimalMark) -> Option<String> {
        let mark = if mark == DecimalMark::Point { '.' } else { ',' };
        let (whole, fraction) = self.number.split_once(mark).unwrap_or((self.number, "0"));
        let whole = if whole.is_empty() { String::new() } else { ungrouped(whole)? };
        sheet::is_digits(fraction).then(|| format!("{whole}.{fraction}"))
    }
}
