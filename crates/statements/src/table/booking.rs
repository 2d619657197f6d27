//! Reads one row that books money, by the file's conventions.

use super::{
    amount::{self, Written},
    conventions::Conventions,
    date,
    header::Amounts,
    row::Row,
    words,
};
use crate::{
    Line, Options,
    asset::{self, Asset},
    join_words,
};

pub fn read(
    row: &Row,
    date: date::Written,
    conventions: &Conventions,
    options: &Options,
) -> Result<(Line, Asset), String> {
    let header = row.header;
    let booked_on = date.date(conventions.date_order).map_err(|cause| row.refuse(header.date, cause))?;
    let (index, written) = written_amount(row)?;
    let asset = asset(row, index, &written, options)?;
    let units = written.units(conventions.decimal_mark, &asset).map_err(|cause| row.refuse(index, &cause))?;
    let amount = if units == 0 { 0 } else { units * sign(row, index, &written, conventions)? };
    let account = row.filled(header.account).or(options.account.as_deref()).map(crate::name).transpose();
    let line = Line {
        place: row.record.line.into(),
        account: account.map_err(|cause| row.fault(header.account.unwrap_or_default(), &cause))?,
        booked_on,
        amount,
        asset: asset.name.clone(),
        text: join_words(header.texts.iter().map(|&index| row.cell(index))),
        returned: is_returned(row)?,
    };
    Ok((line, asset))
}

fn written_amount<'a>(row: &'a Row) -> Result<(usize, Written<'a>), String> {
    let mut found: Option<(usize, Written)> = None;
    for index in row.header.amount_columns().filter(|&index| !amount::is_blank(row.cell(index))) {
        let written = Written::parse(row.cell(index)).map_err(|cause| row.refuse(index, cause))?;
        if found.as_ref().is_none_or(|(_, other)| other.is_zero()) {
            found = Some((index, written));
        } else if !written.is_zero() {
            return Err(row.fault(index, "the row has both a debit and a credit; give each its own row"));
        }
    }
    found.ok_or_else(|| {
        let index = row.header.amount_columns().next().unwrap_or_default();
        row.fault(index, "the amount is missing; fill it in or delete the row")
    })
}

fn asset(row: &Row, index: usize, written: &Written, options: &Options) -> Result<Asset, String> {
    let labels = || written.label.into_iter().chain(row.header.currency_in_name(index));
    let named = row.filled(row.header.currency).or_else(|| labels().find(|label| asset::currency(label).is_some()));
    let asset =
        Asset::resolve(named, options).map_err(|cause| row.fault(row.header.currency.unwrap_or(index), &cause))?;
    match labels().find(|label| !asset.goes_by(label)) {
        Some(label) => {
            let cause = format!("is marked {}, but the row is in {}; make them agree", sheet::shown(label), asset.name);
            Err(row.refuse(index, &cause))
        }
        None => Ok(asset),
    }
}

fn sign(row: &Row, index: usize, written: &Written, conventions: &Conventions) -> Result<i64, String> {
    let stated = match (row.header.amounts, conventions.indicator) {
        (Amounts::Split { debit, .. }, _) => {
            if index == debit {
                -1
            } else {
                1
            }
        }
        (Amounts::Single(_), None) => return Ok(written.sign.unwrap_or(1)),
        (Amounts::Single(_), Some(column)) => words::direction(row.cell(column))
            .ok_or_else(|| row.refuse(column, "does not say which way the money went; write debit or credit"))?,
    };
    // Among debits with a minus, one without may be a reversal.
    let own = written.sign.unwrap_or(if conventions.has_negatives { 1 } else { stated });
    if own == stated {
        return Ok(stated);
    }
    let side = if stated < 0 { "debit" } else { "credit" };
    Err(row.refuse(index, &format!("is ambiguous: it is listed as a {side}, but the signs in its column say otherwise; sign every debit or none, and no credit")))
}

fn is_returned(row: &Row) -> Result<bool, String> {
    let header = row.header;
    let flagged = match header.returned {
        Some(index) => {
            words::flag(row.cell(index)).ok_or_else(|| row.refuse(index, "is unclear; write true or false"))?
        }
        None => false,
    };
    Ok(flagged || header.kinds.iter().chain(&header.status).any(|&index| words::is_return(row.cell(index))))
}
