//! Tells the rows that book money from the totals, footers and pending payments among them.

use sheet::{Record, formula_text, is_digits, shown};

use super::{
    amount, date,
    header::{self, Header},
    words::{self, Status},
};

pub struct Row<'a> {
    pub header: &'a Header,
    pub record: Record,
}

pub enum Kind {
    Booking(date::Written),
    LeftOut(&'static str),
    RepeatedHeader,
}

impl Row<'_> {
    /// Without the wrapping that keeps a spreadsheet from reformatting it. A short row's last cells are empty.
    pub fn cell(&self, index: usize) -> &str {
        let cell = self.record.cells.get(index).map_or("", String::as_str);
        let escaped = cell.strip_prefix('\'').filter(|rest| !rest.contains('\''));
        formula_text(cell).or(escaped).unwrap_or(cell)
    }

    pub fn filled(&self, index: Option<usize>) -> Option<&str> {
        index.map(|index| self.cell(index)).filter(|cell| !cell.is_empty())
    }

    /// `cause` continues a sentence that starts with the cell.
    pub fn refuse(&self, index: usize, cause: &str) -> String {
        self.fault(index, &format!("{} {cause}", shown(self.cell(index))))
    }

    pub fn fault(&self, index: usize, cause: &str) -> String {
        self.header.fault(self.record.line, index, cause)
    }

    pub fn kind(&self) -> Result<Kind, String> {
        let header = self.header;
        let cells = || self.record.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty());
        if let Some(index) = self.record.cells.iter().position(|cell| self.swallows_rows(cell)) {
            return Err(self.fault(index, "a quote is not closed on its line and takes in other rows; close it"));
        }
        let statuses = [self.filled(header.status), Some(self.cell(header.date))];
        if statuses.into_iter().flatten().any(|cell| matches!(words::status(cell), Status::NotBooked)) {
            return Ok(Kind::LeftOut("it is not booked"));
        }
        // A payer may write anything as a reference, so the label must be all the text there is.
        let mut texts = header.texts.iter().map(|&index| self.cell(index)).filter(|cell| !cell.is_empty()).peekable();
        if texts.peek().is_some() && texts.all(words::is_balance_label) {
            return Ok(Kind::LeftOut("it states a balance"));
        }
        if let Some(date) = date::Written::parse(self.cell(header.date)) {
            self.check_width()?;
            return Ok(Kind::Booking(date));
        }
        if cells().eq(header.names.iter().filter(|name| !name.is_empty())) {
            return Ok(Kind::RepeatedHeader);
        }
        let is_number = |index| amount::Written::parse(self.cell(index)).is_ok_and(|amount| amount.is_number());
        let has_amount = header.amount_columns().any(is_number);
        if !has_amount && header::is_header(cells().flat_map(|cell| cell.split([',', ';', '|', '\t']))) {
            return Err(self.fault(0, "a second table with other columns starts here; send each in its own file"));
        }
        let first_word = self.filled(Some(header.date)).or(cells().find(|cell| cell.contains(char::is_alphabetic)));
        if first_word.is_some_and(|cell| words::is_total_label(cell) || words::is_balance_label(cell)) {
            return Ok(Kind::LeftOut("it states a total or a balance"));
        }
        if has_amount {
            return Err(self.refuse(header.date, &format!("{}, or delete the row if it is a total", date::NOT_A_DATE)));
        }
        if holds_booking(cells()) {
            let cause = format!("the row does not fit the header; separate its cells with {:?}", header.delimiter);
            return Err(self.fault(0, &cause));
        }
        Ok(Kind::LeftOut("it has no date and no amount"))
    }

    /// Two stray quotes make valid CSV of the rows between them.
    fn swallows_rows(&self, cell: &str) -> bool {
        let is_row =
            |line: &str| line.split(self.header.delimiter).nth(self.header.date).and_then(date::Written::parse);
        cell.lines().skip(1).any(|line| line.contains(self.header.delimiter) && is_row(line).is_some())
    }

    fn check_width(&self) -> Result<(), String> {
        let (cells, named) = (&self.record.cells, self.header.names.len());
        if let Some(index) = (named..cells.len()).find(|&index| !cells[index].is_empty()) {
            return Err(
                self.fault(index, "the row is longer than the header; name the column, or quote the split cell")
            );
        }
        // An unquoted `12,50` can push nothing but an empty cell past the header.
        let is_split = |&index: &usize| {
            !self.cell(index).contains('.') && self.cell(index + 1).split(['.', ' ']).next().is_some_and(is_digits)
        };
        if cells.len() > self.header.width
            && self.header.delimiter == ','
            && let Some(index) = self.header.amount_columns().find(is_split)
        {
            return Err(
                self.fault(index, "the row is longer than the header, so a comma may have split this; quote it")
            );
        }
        Ok(())
    }
}

/// Whether a date and an amount stand side by side, in whichever columns and with whichever delimiter.
fn holds_booking<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let (mut has_date, mut has_amount) = (false, false);
    for part in cells.flat_map(|cell| cell.split([',', ';', '|', '\t'])).map(|part| part.trim_matches([' ', '"'])) {
        if date::Written::parse(part).is_some() {
            has_date = true;
        } else {
            has_amount |= amount::Written::parse(part).is_ok_and(|amount| amount.is_number());
        }
    }
    has_date && has_amount
}
