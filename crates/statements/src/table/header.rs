//! Finds the header and decides which column serves each role.

use sheet::{Record, Start, trim};

use super::words::{self, Role};
use crate::asset;

pub const MISSING: &str = "line 1: found no header with a date and an amount column; send camt.053, or CSV with a \
                           header such as date,account,voucher,amount,currency,description";
/// Each row is read against the header, so its size must be bounded.
const MAX_COLUMNS: usize = 256;
const MAX_NAME_BYTES: usize = 100;

pub fn find(text: &str) -> Option<Start> {
    let mut lines = sheet::possible_headers(text);
    lines.find(|(start, names)| is_header(names.split(start.delimiter))).map(|(start, _)| start)
}

pub fn is_header<'a>(names: impl Iterator<Item = &'a str>) -> bool {
    let roles: Vec<_> = names.take(MAX_COLUMNS).map(|name| meaning(name).0).collect();
    roles.contains(&Role::Date) && roles.iter().any(|role| matches!(role, Role::Amount | Role::Debit | Role::Credit))
}

#[derive(Clone, Copy)]
pub enum Amounts {
    Single(usize),
    Split { debit: usize, credit: usize },
}

pub struct Header {
    /// Ends at the last column that has a name.
    pub names: Vec<String>,
    /// Counts trailing empty columns too.
    pub width: usize,
    pub delimiter: char,
    pub date: usize,
    pub amounts: Amounts,
    pub indicator: Option<usize>,
    /// A debit or a credit column without its partner.
    pub lone_side: Option<usize>,
    pub currency: Option<usize>,
    pub account: Option<usize>,
    pub balance: Option<usize>,
    pub status: Option<usize>,
    pub returned: Option<usize>,
    pub kinds: Vec<usize>,
    /// The voucher, then every column with no other use, since a bank may put a reference in any.
    pub texts: Vec<usize>,
}

impl Header {
    pub fn parse(Record { line, cells: names }: Record, delimiter: char) -> Result<Self, String> {
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        if named > MAX_COLUMNS {
            return Err(format!("line {line}: the header has more than {MAX_COLUMNS} columns; remove the unused ones"));
        }
        let meanings: Vec<_> = names[..named].iter().map(|name| meaning(name)).collect();
        let all = |role| (0..named).filter(|&index| meanings[index].0 == role).collect::<Vec<_>>();
        let best = |role| {
            let mut columns = all(role);
            columns.sort_by_key(|&index| meanings[index].1);
            match columns[..] {
                [first, second, ..] if meanings[first].1 == meanings[second].1 => {
                    let cause = format!("this means the same as column {}; remove or rename one of them", first + 1);
                    Err(sheet::fault(&names, line, second, &cause))
                }
                _ => Ok(columns.first().copied()),
            }
        };
        let (debit, credit) = (best(Role::Debit)?, best(Role::Credit)?);
        let amounts = match (debit, credit) {
            (Some(debit), Some(credit)) => Amounts::Split { debit, credit },
            _ => Amounts::Single(best(Role::Amount)?.ok_or_else(|| {
                format!("line {line}: the header needs an amount column, or both debit and credit; rename the columns")
            })?),
        };
        // Some banks follow both the amount and the balance with a currency.
        let currency = match amounts {
            Amounts::Single(index) if all(Role::Currency).contains(&(index + 1)) && all(Role::Balance).len() == 1 => {
                Some(index + 1)
            }
            _ => best(Role::Currency)?,
        };
        let status = best(Role::Status)?;
        let is_text = |&index: &usize| match meanings[index] {
            (Role::Kind | Role::Text, _) => true,
            (Role::Status, rank) => rank > 0,
            _ => false,
        };
        Ok(Self {
            delimiter,
            date: best(Role::Date)?.ok_or(MISSING)?,
            amounts,
            indicator: best(Role::Indicator)?,
            lone_side: debit.xor(credit),
            currency,
            account: best(Role::Account)?,
            balance: best(Role::Balance)?,
            status,
            returned: best(Role::Returned)?,
            kinds: all(Role::Kind),
            texts: all(Role::Voucher).into_iter().chain((0..named).filter(is_text)).collect(),
            width: names.len(),
            names: names[..named].to_vec(),
        })
    }

    pub fn amount_columns(&self) -> impl Iterator<Item = usize> {
        let columns = match self.amounts {
            Amounts::Single(index) => [Some(index), None],
            Amounts::Split { debit, credit } => [Some(debit), Some(credit)],
        };
        columns.into_iter().flatten()
    }

    /// The currency in a column's name, as in `Betrag (EUR)`.
    pub fn currency_in_name(&self, index: usize) -> Option<&str> {
        split_currency(self.names.get(index)?).map(|(_, currency)| currency)
    }

    pub fn fault(&self, line: u32, index: usize, cause: &str) -> String {
        sheet::fault(&self.names, line, index, cause)
    }
}

fn meaning(name: &str) -> (Role, u8) {
    let name = trim(name).trim_matches('"');
    if name.len() > MAX_NAME_BYTES {
        return (Role::Text, 0);
    }
    match (words::role(name), split_currency(name)) {
        ((Role::Text, _), Some((rest, _))) => match words::role(rest) {
            money @ (Role::Amount | Role::Debit | Role::Credit | Role::Balance, _) => money,
            _ => (Role::Text, 0),
        },
        // A remark is harmless after a date. After an amount it may be a unit, as in `Amount (cents)`.
        ((Role::Text, _), None) => match name.split_once('(').map(|(rest, _)| words::role(rest)) {
            Some(date @ (Role::Date, _)) => date,
            _ => (Role::Text, 0),
        },
        (meaning, _) => meaning,
    }
}

fn split_currency(name: &str) -> Option<(&str, &str)> {
    let (rest, label) = name.trim_end_matches([')', ']']).rsplit_once([' ', '(', '[', '_'])?;
    let rest = rest.trim_end_matches([' ', '(']);
    let without_in = rest.strip_suffix(" in").or(rest.strip_suffix("(in"));
    let rest = without_in.filter(|rest| words::role(rest).0 != Role::Text).unwrap_or(rest);
    (asset::currency(label).is_some() || matches!(label, "$" | "¥")).then_some((rest, label))
}
