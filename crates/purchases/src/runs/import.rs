//! Brings in an earlier system's customers, with their opening balances and all that Apple knows of them.

use appstore::Transaction;
use once::{Fault, Id, Json, Stop, Tx, params};

use super::{Finding, Job, Kind, Place, Question, Run, Stage, Work, job::Importer, opening};
use crate::{
    customer::{self, Customer, CustomerId, CustomerNumber},
    record::{Recording, Takes},
};

const CLEARED_A_STEP: i64 = 5_000;
/// Rows that need no call are quick, so a step takes this many times its room.
const BALANCE_ROWS_A_JOB: i64 = 16;
/// A step ends with the row that reaches this many, since a file may have a column for each of many assets.
const BALANCES_A_STEP: usize = 1_000;

once::row! {
    /// It holds a customer's id, so it is deleted when its run ends.
    struct ImportRow in "import_rows" [transaction_id] {
        number: i64,
        run: i64,
        transaction_id: Option<String>,
        contents: Json<roster::Row>,
    }
}

/// `rows` have valid ids and assets.
pub fn start(tx: &mut Tx, rows: &[roster::Row], bundle_ids: &[String]) -> Result<Run, Fault> {
    let stage = Stage::ImportRows { after: 0, places: Place::all(bundle_ids) };
    let run = Run::start(tx, Kind::Import, Work { stage, total: Some(rows.len() as i64), ..Work::default() })?;
    for row in rows {
        let number = tx.next_number();
        tx.put(ImportRow {
            number,
            run: run.number,
            transaction_id: row.transaction_id.clone(),
            contents: Json(row.clone()),
        });
    }
    Ok(run)
}

fn rows_after(tx: &mut Tx, run: &Run, after: i64, count: i64) -> Result<Vec<ImportRow>, Fault> {
    let (after, last) = (after.max(run.number), run.number + run.work.total.unwrap_or(0));
    tx.select("WHERE number > ?1 AND number <= ?2 ORDER BY number LIMIT ?3", params![after, last, count])
}

pub fn next_rows(tx: &mut Tx, run: &mut Run, after: i64, places: Vec<Place>, room: i64) -> Result<(), Stop> {
    let rows = one_step(rows_after(tx, run, after, room * BALANCE_ROWS_A_JOB)?, room);
    match rows.last() {
        Some(last) => run.work.stage = Stage::ImportRows { after: last.number, places: places.clone() },
        None if run.work.jobs.is_empty() => run.work.stage = Stage::ClearImportRows,
        None => {}
    }
    let rows: Vec<_> = rows.into_iter().map(|row| row.contents.0).collect();
    for (customer, row) in customers_of(tx, &rows)?.into_iter().zip(rows) {
        run.work.checked += 1;
        let Some(customer) = customer else {
            let detail = "This customer had their opening balance and was erased. Take the line out of the file.";
            run.report(tx, Finding { line: Some(row.line), ..Finding::unrepaired("erased_customer", detail) });
            continue;
        };
        for (asset, amount) in &row.balances {
            if let Some(finding) = opening::pay(tx, customer, asset, *amount)? {
                run.report(tx, Finding { customer: Some(customer), line: Some(row.line), ..finding });
            }
        }
        if let Some(transaction_id) = row.transaction_id {
            let importer = Some(Importer { customer, line: row.line });
            run.work.jobs.push(Job::new(Question::History { transaction_id, account: None, importer }, places.clone()));
        }
    }
    Ok(())
}

/// The first rows, with at most `room` calls to Apple among them.
fn one_step(rows: Vec<ImportRow>, room: i64) -> Vec<ImportRow> {
    let (mut calls, mut balances) = (0, 0);
    let fits = |row: &ImportRow| {
        let fits = calls < room && balances < BALANCES_A_STEP;
        calls += i64::from(row.transaction_id.is_some());
        balances += row.contents.balances.len();
        fits
    };
    rows.into_iter().take_while(fits).collect()
}

/// Each row's customer, unless they were erased. Each pass asks for all that the next reads, and the last for what
/// paying reads, so that a step makes a few queries and not a few a row.
fn customers_of(tx: &mut Tx, rows: &[roster::Row]) -> Result<Vec<Option<CustomerNumber>>, Fault> {
    for row in rows {
        tx.want::<CustomerId>(&row.customer_id);
        opening::want_erased(tx, row);
    }
    for row in rows {
        tx.get::<CustomerId>(&row.customer_id)?.inspect(|name| tx.want::<Customer>(&name.customer));
    }
    let customer = |row: &roster::Row| {
        let customer = customer_of(tx, row)?;
        if let Some(customer) = customer {
            row.balances.keys().try_for_each(|asset| opening::want_payment(tx, customer, asset))?;
        }
        Ok(customer)
    };
    rows.iter().map(customer).collect()
}

pub fn clear_rows(tx: &mut Tx, run: &mut Run) -> Result<(), Stop> {
    let rows = rows_after(tx, run, 0, CLEARED_A_STEP)?;
    if rows.is_empty() {
        run.work.stage = Stage::Over;
    }
    rows.into_iter().for_each(|row| tx.delete::<ImportRow>(row.number));
    Ok(())
}

/// None if they were erased.
fn customer_of(tx: &mut Tx, row: &roster::Row) -> Result<Option<CustomerNumber>, Fault> {
    if opening::is_of_erased_customer(tx, row)? {
        return Ok(None);
    }
    customer::adopt(tx, &Id::try_from(row.customer_id.clone()).map_err(Fault::Unreadable)?).map(Some)
}

/// What is no one's goes to the customer whose row names it, or else to the one whose history it is in.
pub fn claim(
    tx: &mut Tx,
    run: &mut Run,
    recording: &mut Recording,
    transactions: &[&Transaction],
    importer: Importer,
) -> Result<(), Stop> {
    let ids: Vec<_> = transactions.iter().flat_map(|it| [&it.id, &it.original_id]).collect();
    ids.iter().for_each(|id| tx.want_found::<ImportRow>(*id));
    let rows = ids.iter().map(|id| tx.find::<ImportRow>(*id)).collect::<Result<Vec<_>, _>>()?;
    let named = rows.into_iter().flatten().find(|row| row.run == run.number).map(|row| row.contents.0);
    let customer = match &named {
        Some(row) => customer_of(tx, row)?,
        None => Some(customer::resolve(tx, importer.customer)?),
    };
    let Some(customer) = customer else { return Ok(()) };
    recording.credited_elsewhere(tx, customer);
    if !recording.claim(tx, transactions, customer, Takes::NoOnes)?
        && named.is_some_and(|row| row.line == importer.line)
    {
        let finding =
            Finding::unrepaired("owned_by_another_customer", "The purchase is another customer's, and stays so.");
        let (purchase_id, line) = (Some(recording.stored().id.clone()), Some(importer.line));
        run.report(tx, Finding { purchase_id, customer: Some(customer), line, ..finding });
    }
    Ok(())
}
