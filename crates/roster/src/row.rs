//! Reads one record by the header's columns.

use sheet::{Record, trim};

use crate::{
    Row, cell,
    header::{Column, Header},
};

/// A row that still has its zero balances, because a zero can contradict another row.
pub struct Entry<'a> {
    pub line: u32,
    pub customer_id: &'a str,
    pub transaction_id: Option<&'a str>,
    pub balances: Vec<Balance<'a>>,
}

pub struct Balance<'a> {
    pub index: usize,
    pub asset: &'a str,
    pub units: i64,
}

impl Entry<'_> {
    pub fn into_row(self) -> Row {
        Row {
            line: self.line,
            customer_id: self.customer_id.to_owned(),
            transaction_id: self.transaction_id.map(str::to_owned),
            balances: self.balances.iter().filter(|b| b.units != 0).map(|b| (b.asset.to_owned(), b.units)).collect(),
        }
    }
}

pub fn parse<'a>(record: &'a Record, header: &'a Header) -> Result<Entry<'a>, String> {
    let line = record.line;
    let fault = |column, cause: &str| header.fault(line, header.position(&column).unwrap_or_default(), cause);
    check_shape(record, header)?;
    let (mut customer, mut asset, mut paired) = ("", "", None);
    let (mut transaction_id, mut balances) = (None, Vec::new());
    for (index, (text, column)) in record.cells.iter().zip(&header.columns).enumerate() {
        let place = |cause: String| header.fault(line, index, &cause);
        match column {
            _ if text.is_empty() => {}
            Column::Customer => customer = text,
            Column::Transaction => transaction_id = cell::transaction_id(text).map_err(place)?,
            Column::BalanceOf(asset) => {
                balances.push(Balance { index, asset, units: cell::balance(text).map_err(place)? })
            }
            Column::Asset => asset = text,
            Column::Balance => paired = Some((index, cell::balance(text).map_err(place)?)),
            Column::Ignored => {}
        }
    }
    let customer_id = cell::customer_id(customer).map_err(|cause| fault(Column::Customer, &cause))?;
    let label = customer_id.trim_end_matches(':');
    let is_total = ["total", "totals", "subtotal", "grand total", "sum"].iter().any(|t| label.eq_ignore_ascii_case(t));
    if is_total && transaction_id.is_none() {
        return Err(fault(Column::Customer, "this looks like a row of totals, not a customer; delete the row"));
    }
    if let Some((index, units)) = paired.filter(|&(_, units)| units != 0 || !asset.is_empty()) {
        let asset = cell::asset(asset).map_err(|cause| fault(Column::Asset, &cause))?;
        balances.push(Balance { index, asset, units });
    }
    Ok(Entry { line, customer_id, transaction_id, balances })
}

/// Sorting a sheet can move its header down, and the rows above must not pass for a title.
pub fn check_title(title: &str, header: &Header) -> Result<(), String> {
    for (text, line) in title.lines().zip(1..=u32::MAX) {
        let cells: Vec<_> = text.split(header.delimiter).map(|cell| trim(cell).trim_matches('"')).collect();
        let is_data = |(text, column): (&&str, &Column)| match column {
            Column::Transaction => matches!(cell::transaction_id(text), Ok(Some(_))),
            Column::Balance | Column::BalanceOf(_) => cell::balance(text).is_ok(),
            _ => false,
        };
        if let Some(index) = cells.iter().zip(&header.columns).position(is_data) {
            return Err(header.fault(
                line,
                index,
                "this looks like a row above the header; move it below or delete it",
            ));
        }
    }
    Ok(())
}

fn check_shape(Record { line, cells }: &Record, header: &Header) -> Result<(), String> {
    let refuse = |index, cause: &str| Err(header.fault(*line, index, cause));
    let named = header.columns.len();
    if let Some(index) = (named..cells.len()).find(|&index| !cells[index].is_empty()) {
        return refuse(index, "the row is longer than the header; name the column, or quote the cell that was split");
    }
    // A footnote, or a row with another delimiter, would otherwise become a customer.
    if cells.len() == 1 {
        return refuse(
            0,
            &format!("the row has one cell; separate its cells with {:?} or delete it", header.delimiter),
        );
    }
    for (index, (text, column)) in cells.iter().zip(&header.columns).enumerate() {
        // Two stray quotes make valid CSV of the rows between them.
        if text.contains('\n') && text.matches(header.delimiter).count() >= named - 1 {
            return refuse(
                index,
                "a quote is not closed on its line and seems to take in other rows; put the cell on one line",
            );
        }
        // An unquoted `1,500` can push nothing but an empty cell past the header.
        if cells.len() > header.width
            && header.delimiter == ','
            && matches!(column, Column::Balance | Column::BalanceOf(_))
            && index + 1 < named
            && sheet::could_be_one_number(text, &cells[index + 1])
        {
            return refuse(
                index,
                "the row is longer than the header, so a comma may have split this number; remove the extra comma",
            );
        }
    }
    Ok(())
}
