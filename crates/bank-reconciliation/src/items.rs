//! Gathers a statement's lines by voucher.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use statements::{Line, Options};

pub const FILE_BYTES: usize = 128 << 20;
const VOUCHER_BYTES: usize = 34;
const TEXT_CHARS: usize = 140;

/// Lines that say the same, counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Booking {
    pub day: Date,
    pub amount: i64,
    pub asset: String,
    pub account: Option<String>,
    pub returned: bool,
    pub count: i64,
    /// Its statement's, once it has been judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arrival: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Item {
    Voucher(String, Vec<Booking>),
    /// Lines with no voucher of ours, and the start of their text.
    Stray(String, Booking),
}

pub struct Gathered {
    pub items: Vec<Item>,
    pub lines: i64,
    /// As the file states it, or else from its first line's day to its last's.
    pub period: Option<(Date, Date)>,
    /// Where the file is about one account alone.
    pub only_account: Option<String>,
    pub notes: Vec<String>,
}

impl Booking {
    /// One format of a statement may name the account and another not.
    pub fn shares_day_and_account(&self, other: &Self) -> bool {
        let accounts = self.account.as_deref().zip(other.account.as_deref());
        self.day == other.day && accounts.is_none_or(|(one, other)| plain_account(one) == plain_account(other))
    }

    fn is_like(&self, other: &Self) -> bool {
        (self.amount, &self.asset, self.returned) == (other.amount, &other.asset, other.returned)
            && self.shares_day_and_account(other)
    }
}

/// Banks print an IBAN in groups, and in either case.
pub fn plain_account(account: &str) -> String {
    account.split_whitespace().collect::<String>().to_uppercase()
}

pub fn gather(file: &[u8], options: &Options) -> Result<Gathered, String> {
    let statement = statements::read(file, options)?;
    let days = || statement.lines.iter().map(|line| line.booked_on);
    let period = statement.period.or_else(|| days().min().zip(days().max()));
    let spellings: BTreeSet<_> = statement.lines.iter().filter_map(|line| line.account.as_deref()).collect();
    let is_one_account = spellings.iter().copied().map(plain_account).collect::<BTreeSet<_>>().len() <= 1;
    let only_account =
        options.account.as_deref().or(spellings.first().copied()).filter(|_| is_one_account).map(String::from);
    let (lines, mut vouchers, mut strays) = (statement.lines.len() as i64, BTreeMap::new(), BTreeMap::new());
    for Line { account, booked_on: day, amount, asset, text, returned, .. } in statement.lines {
        let bookings: &mut Vec<Booking> = match voucher_in(&text) {
            Some(voucher) => vouchers.entry(voucher).or_default(),
            None => strays
                .entry((day, amount, account.clone(), text.chars().take(TEXT_CHARS).collect::<String>()))
                .or_default(),
        };
        let booking = Booking { day, amount, asset, account, returned, count: 1, arrival: None };
        if bookings.len() > crate::judge::MAX_BOOKINGS {
            continue;
        }
        match bookings.iter_mut().find(|known| known.is_like(&booking)) {
            Some(known) => known.count += 1,
            None => bookings.push(booking),
        }
    }
    let mut items: Vec<_> = vouchers.into_iter().map(|(voucher, bookings)| Item::Voucher(voucher, bookings)).collect();
    for ((.., text), bookings) in strays {
        items.extend(bookings.into_iter().map(|booking| Item::Stray(text.clone(), booking)));
    }
    Ok(Gathered { items, lines, period, only_account, notes: statement.notes })
}

/// A bank may change a voucher's case, or break it over two fields. A line with several is about no one of them.
fn voucher_in(text: &str) -> Option<String> {
    let find = |text: &str| {
        let is_voucher = |it: &&[u8]| it[..2].eq_ignore_ascii_case(b"ow") && it[2..].iter().all(u8::is_ascii_hexdigit);
        let found = text.as_bytes().windows(VOUCHER_BYTES).filter(is_voucher);
        found.map(|voucher| String::from_utf8_lossy(voucher).to_lowercase()).collect::<BTreeSet<_>>()
    };
    let mut found = Some(find(text))
        .filter(|found| !found.is_empty())
        .unwrap_or_else(|| find(&text.split_whitespace().collect::<String>()));
    found.pop_first().filter(|_| found.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_voucher_is_found_however_a_bank_prints_it() {
        let (voucher, other) = (format!("ow{}", "0a".repeat(16)), format!("ow{}", "1b".repeat(16)));
        let split = format!("{} {}", &voucher[..20], &voucher[20..]);
        for text in [format!("EREF+{}", voucher.to_uppercase()), format!("Für {split}"), format!("{voucher} {voucher}")]
        {
            assert_eq!(voucher_in(&text).as_ref(), Some(&voucher), "{text}");
        }
        assert_eq!([&voucher[..33], &format!("{voucher} {other}"), "fee"].map(voucher_in), [None, None, None]);
    }
}
