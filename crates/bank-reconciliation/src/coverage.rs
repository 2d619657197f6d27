//! The spans of time that a bank's statements have covered. A line is missing only if all the time in which the bank
//! could have booked it has been seen.

use once::{Fault, Json, Timestamp, Tx, store::to_json};

use crate::items::plain_account;

pub type Span = (Timestamp, Timestamp);

once::row! {
    pub struct Coverage in "bank_coverage" {
        id: String,
        /// In order, with gaps between them.
        spans: Json<Vec<Span>>,
    }
}

/// With no account, for the whole bank.
pub fn id(bank: &str, account: Option<&str>) -> String {
    to_json(&(bank, account.map(plain_account)))
}

pub fn spans(tx: &mut Tx, bank: &str, account: Option<&str>) -> Result<Vec<Span>, Fault> {
    Ok(tx.get::<Coverage>(&id(bank, account))?.map(|coverage| coverage.spans.0).unwrap_or_default())
}

pub fn extend(tx: &mut Tx, bank: &str, account: Option<&str>, span: Span) -> Result<(), Fault> {
    let spans = Json(joined(spans(tx, bank, account)?, vec![span]));
    tx.put(Coverage { id: id(bank, account), spans });
    Ok(())
}

pub fn covers(tx: &mut Tx, bank: &str, account: &str, (from, to): Span) -> Result<bool, Fault> {
    Ok(to < first_gap(tx, bank, Some(account), from)?)
}

/// The first moment, from this one on, that no statement has covered.
pub fn first_gap(tx: &mut Tx, bank: &str, account: Option<&str>, from: Timestamp) -> Result<Timestamp, Fault> {
    let seen = joined(spans(tx, bank, None)?, spans(tx, bank, account)?);
    Ok(seen.iter().find(|(start, end)| (*start..*end).contains(&from)).map_or(from, |(_, end)| *end))
}

fn joined(mut spans: Vec<Span>, more: Vec<Span>) -> Vec<Span> {
    spans.extend(more);
    spans.sort();
    spans.dedup_by(|later, earlier| {
        let touches = later.0 <= earlier.1;
        earlier.1 = if touches { earlier.1.max(later.1) } else { earlier.1 };
        touches
    });
    spans
}
