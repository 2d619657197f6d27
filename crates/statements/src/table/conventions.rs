//! Decides from all rows what one row may leave open: the decimal mark, the order of dates and the source of signs.

use sheet::shown;

use super::{
    amount,
    header::{Amounts, Header},
    row::{Kind, Row},
    words,
};
use crate::{DateOrder, DecimalMark, Options};

pub struct Conventions {
    pub decimal_mark: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    /// The column that says debit or credit.
    pub indicator: Option<usize>,
    /// Money out, in the amount or the debit column, has a minus somewhere.
    pub has_negatives: bool,
}

/// A convention, and what established it.
struct Evidence<T>(Option<(T, String)>);

impl<T: Copy + PartialEq> Evidence<T> {
    fn given(value: Option<T>, option: &str) -> Self {
        Self(value.map(|value| (value, format!("the option {option}"))))
    }

    fn observe(&mut self, value: Option<T>, row: &Row, index: usize, what: &str) -> Result<(), String> {
        let Some(value) = value else { return Ok(()) };
        let here = || (value, format!("{} on line {}", shown(row.cell(index)), row.record.line));
        match self.0.get_or_insert_with(here) {
            (known, _) if *known == value => Ok(()),
            (_, source) => Err(row.refuse(index, &format!("has another {what} than {source}; make them agree"))),
        }
    }
}

/// A text column that might hold each row's direction.
struct Candidate {
    index: usize,
    /// Its name allows for directions, so one that holds other words too is still a candidate.
    is_kind: bool,
    first_debit_line: Option<u32>,
    /// A lone dash is also how an empty cell is written, unless the column marks credits too.
    first_dash_line: Option<u32>,
    has_credits: bool,
}

impl Candidate {
    fn debit_line(&self) -> Option<u32> {
        self.first_debit_line.or(self.first_dash_line.filter(|_| self.is_kind || self.has_credits))
    }
}

pub fn survey<'a>(
    rows: impl Iterator<Item = Result<Row<'a>, String>>,
    header: &Header,
    options: &Options,
) -> Result<Conventions, String> {
    let mut mark = Evidence::given(options.decimal_mark, "decimal_mark");
    let mut order = Evidence::given(options.date_order, "date_order");
    let (Amounts::Single(outgoing) | Amounts::Split { debit: outgoing, .. }) = header.amounts;
    let (mut has_negatives, mut has_credit_words, mut first_unsigned_line) = (false, false, None);
    let candidate = |&index| Candidate {
        index,
        is_kind: header.kinds.contains(&index),
        first_debit_line: None,
        first_dash_line: None,
        has_credits: false,
    };
    let mut candidates: Vec<_> = header.texts.iter().map(candidate).collect();

    for row in rows {
        let row = row?;
        let Kind::Booking(date) = row.kind()? else { continue };
        order.observe(date.shown_order(), &row, header.date, "order of day and month")?;
        for index in header.amount_columns().chain(header.balance) {
            let Ok(amount) = amount::Written::parse(row.cell(index)) else { continue };
            mark.observe(amount.shown_mark(), &row, index, "decimal mark")?;
            match amount.sign {
                _ if index != outgoing || amount.is_zero() => {}
                Some(-1) => has_negatives = true,
                Some(_) => has_credit_words |= amount.sign_is_word,
                None => first_unsigned_line = first_unsigned_line.or(Some(row.record.line)),
            }
        }
        candidates.retain_mut(|candidate| {
            let cell = row.cell(candidate.index);
            let direction = words::direction(cell);
            candidate.has_credits |= direction == Some(1);
            if direction == Some(-1) {
                let first = if cell == "-" { &mut candidate.first_dash_line } else { &mut candidate.first_debit_line };
                first.get_or_insert(row.record.line);
            }
            direction.is_some() || cell.is_empty() || candidate.is_kind
        });
    }

    let mut indicator = header.indicator;
    if let (Amounts::Single(_), None, false, Some(line)) =
        (header.amounts, indicator, has_negatives, first_unsigned_line)
    {
        let marked = candidates.iter().find_map(|it| Some((it.index, it.is_kind, it.debit_line()?)));
        match marked.or(header.lone_side.map(|index| (index, false, line))) {
            Some((index, true, _)) => indicator = Some(index),
            Some((index, false, line)) => {
                let cause = "no amount has a minus, and this column seems to say which are debits; name it \
                             debit_credit, or remove it";
                return Err(header.fault(line, index, cause));
            }
            None if has_credit_words => {
                let cause = "the amount is ambiguous: only credits are marked, so it may be a debit; mark it DR or CR";
                return Err(header.fault(line, outgoing, cause));
            }
            None => {}
        }
    }
    let (decimal_mark, date_order) = (mark.0.map(|(mark, _)| mark), order.0.map(|(order, _)| order));
    Ok(Conventions { decimal_mark, date_order, indicator, has_negatives })
}
