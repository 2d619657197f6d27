//! Reads a CSV statement in two passes: the first learns the file's conventions, and the second applies them.

mod amount;
mod balance;
mod booking;
mod conventions;
mod date;
mod header;
mod row;
mod title;
mod words;

use self::{
    balance::RunningBalances,
    conventions::Conventions,
    header::Header,
    row::{Kind, Row},
    words::Status,
};
use crate::{MAX_LINES, Options, Statement, asset::Asset, notes::Notes, too_many_lines};

pub fn read(mut text: String, options: &Options) -> Result<Statement, String> {
    let start = header::find(&text).ok_or(header::MISSING)?;
    let table = sheet::tidy(&text[start.offset..], start.delimiter, start.line)?;
    text.truncate(start.offset);
    let title = text.into_boxed_str();
    let records = || sheet::split(&table, start.delimiter, start.line);
    let header = &Header::parse(records().next().ok_or(header::MISSING)??, start.delimiter)?;
    title::check(&title, header)?;
    // Counting line ends is much quicker than reading rows.
    if table.matches('\n').count() > MAX_LINES
        && let Some(record) = records().nth(MAX_LINES + 1)
    {
        return Err(format!("line {}: {}", record?.line, too_many_lines()));
    }
    let rows = || records().skip(1).map(|record| record.map(|record| Row { header, record }));
    let conventions = conventions::survey(rows(), header, options)?;

    let (mut lines, mut notes, mut balances) = (Vec::new(), Notes::default(), RunningBalances::default());
    for row in rows() {
        let row = row?;
        match row.kind()? {
            Kind::Booking(date) => {
                let (line, asset) = booking::read(&row, date, &conventions, options)?;
                refuse_unknown_status(&row)?;
                if !line.text.contains(' ') && words::is_total_label(&line.text) {
                    notes.add(format!("line {} has a date and is counted, but may be a total", line.place));
                }
                if let Some(index) = header.balance {
                    balances.follow(&line, stated_balance(&row, index, &asset, &conventions, &mut notes));
                }
                lines.push(line);
            }
            Kind::LeftOut(reason) => notes.add(format!("line {} is left out: {reason}", row.record.line)),
            Kind::RepeatedHeader => {}
        }
    }
    for line in balances.breaks() {
        notes.add(format!("line {line}: the running balance does not follow from the amounts; a row may be missing"));
    }
    let period = title::period(&title, conventions.date_order);
    notes.check_period(period, &lines);
    Ok(Statement { lines, period, notes: notes.finish() })
}

fn refuse_unknown_status(row: &Row) -> Result<(), String> {
    // A column such as `Info` is text that only sometimes holds a status.
    if let Some(index) = row.header.status.filter(|index| !row.header.texts.contains(index))
        && matches!(words::status(row.cell(index)), Status::Unknown)
    {
        return Err(row.refuse(index, "is an unknown status; write `booked` or `pending`, or remove the column"));
    }
    Ok(())
}

fn stated_balance(row: &Row, index: usize, asset: &Asset, conventions: &Conventions, notes: &mut Notes) -> Option<i64> {
    let cell = Some(row.cell(index)).filter(|cell| !amount::is_blank(cell))?;
    let balance = amount::Written::parse(cell)
        .ok()
        .and_then(|written| Some(written.units(conventions.decimal_mark, asset).ok()? * written.sign.unwrap_or(1)));
    if balance.is_none() {
        notes.add(row.refuse(index, "is not a readable balance, and is not checked"));
    }
    balance
}
