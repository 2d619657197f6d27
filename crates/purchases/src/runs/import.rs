//! Brings in an earlier system's customers, with their opening balances and all that Apple knows of them.

use appstore::Transaction;
use once::{Fault, Id, Json, Stop, Tx, params};

use super::{Finding, Job, Kind, Place, Question, Run, Stage, Work, job::Importer, opening};
use crate::{
    customer::{self, CustomerNumber},
    record::{Recording, Takes},
};

const CLEARED_A_STEP: i64 = 5_000;
/// Rows that need no call are quick, so a step takes this many times its room.
const BALANCE_ROWS_A_JOB: i64 = 16;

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

pub fn next_rows(tx: &mut Tx, run: &mut Run, after: i64, places: Vec<Place>, mut room: i64) -> Result<(), Stop> {
    let rows = rows_after(tx, run, after, room * BALANCE_ROWS_A_JOB)?;
    if rows.is_empty() && run.work.jobs.is_empty() {
        run.work.stage = Stage::ClearImportRows;
    }
    for ImportRow { number, contents: Json(row), .. } in rows {
        run.work.checked += 1;
        run.work.stage = Stage::ImportRows { after: number, places: places.clone() };
        if opening::is_of_erased_customer(tx, &row)? {
            let detail = "This customer had their opening balance and was erased. Take the line out of the file.";
            run.report(tx, Finding { line: Some(row.line), ..Finding::unrepaired("erased_customer", detail) });
            continue;
        }
        let importer = Importer { customer: customer_of(tx, &row)?, line: row.line };
        for (asset, amount) in &row.balances {
            if let Some(finding) = opening::pay(tx, importer.customer, asset, *amount)? {
                run.report(tx, Finding { customer: Some(importer.customer), line: Some(row.line), ..finding });
            }
        }
        if let Some(transaction_id) = row.transaction_id {
            run.work.jobs.push(Job::new(
                Question::History { transaction_id, account: None, importer: Some(importer) },
                places.clone(),
            ));
            room -= 1;
            if room == 0 {
                break;
            }
        }
    }
    Ok(())
}

pub fn clear_rows(tx: &mut Tx, run: &mut Run) -> Result<(), Stop> {
    let rows = rows_after(tx, run, 0, CLEARED_A_STEP)?;
    if rows.is_empty() {
        run.work.stage = Stage::Over;
    }
    rows.into_iter().for_each(|row| tx.delete::<ImportRow>(row.number));
    Ok(())
}

fn customer_of(tx: &mut Tx, row: &roster::Row) -> Result<CustomerNumber, Fault> {
    customer::adopt(tx, &Id::try_from(row.customer_id.clone()).map_err(Fault::Unreadable)?)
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
        Some(row) if opening::is_of_erased_customer(tx, row)? => return Ok(()),
        Some(row) => customer_of(tx, row)?,
        None => customer::resolve(tx, importer.customer)?,
    };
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
