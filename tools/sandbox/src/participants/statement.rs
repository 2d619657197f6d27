//! A bank's statement, and the differences that can be planted in it.

use http::StatusCode;
use jiff::{Timestamp, civil::Date, tz::Offset};
use rusqlite::{Connection, params};

use super::{
    Call,
    reply::{self, Reply},
};

pub(super) const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS lines (
    at_ms INTEGER NOT NULL, account TEXT NOT NULL, voucher TEXT NOT NULL, amount INTEGER NOT NULL,
    currency TEXT NOT NULL, description TEXT NOT NULL
)";

const DAY_MS: i64 = 86_400_000;

/// All but `Extra` apply to the voucher's first line at this bank. Money into the account is positive.
#[derive(Debug, Clone, Copy)]
pub enum Difference<'a> {
    Extra {
        account: &'a str,
        voucher: &'a str,
        amount: i64,
        at_ms: i64,
    },
    Repeated {
        voucher: &'a str,
    },
    ChangedAmount {
        voucher: &'a str,
        amount: i64,
    },
    Missing {
        voucher: &'a str,
    },
    /// Adds a line of the opposite sign, described as `Return`.
    Returned {
        voucher: &'a str,
        at_ms: i64,
    },
}

pub(super) fn book(
    database: &Connection,
    at_ms: i64,
    account: &str,
    voucher: &str,
    amount: i64,
) -> rusqlite::Result<()> {
    let description = if amount < 0 { "Transfer out" } else { "Transfer in" };
    database
        .prepare_cached("INSERT INTO lines VALUES (?1, ?2, ?3, ?4, (SELECT asset FROM accounts WHERE name = ?2), ?5)")?
        .execute(params![at_ms, account, voucher, amount, description])?;
    Ok(())
}

pub(super) fn plant(database: &Connection, difference: Difference) -> rusqlite::Result<()> {
    let first_line = |voucher: &str| -> rusqlite::Result<i64> {
        database.query_row("SELECT rowid FROM lines WHERE voucher = ? ORDER BY rowid", [voucher], |row| row.get(0))
    };
    match difference {
        Difference::Extra { account, voucher, amount, at_ms } => {
            return book(database, at_ms, account, voucher, amount);
        }
        Difference::Repeated { voucher } => {
            database.execute("INSERT INTO lines SELECT * FROM lines WHERE rowid = ?", [first_line(voucher)?])
        }
        Difference::ChangedAmount { voucher, amount } => {
            database.execute("UPDATE lines SET amount = ? WHERE rowid = ?", [amount, first_line(voucher)?])
        }
        Difference::Missing { voucher } => {
            database.execute("DELETE FROM lines WHERE rowid = ?", [first_line(voucher)?])
        }
        Difference::Returned { voucher, at_ms } => database.execute(
            "INSERT INTO lines SELECT ?, account, voucher, -amount, currency, 'Return' FROM lines WHERE rowid = ?",
            [at_ms, first_line(voucher)?],
        ),
    }
    .map(drop)
}

pub(super) fn answer(database: &Connection, call: &Call) -> anyhow::Result<Reply> {
    let midnight_ms = |name: &str| {
        let date: Date = call.query.get(name)?.parse().ok()?;
        Some(Offset::UTC.to_timestamp(date.into()).ok()?.as_millisecond())
    };
    let (Some(from_ms), Some(to_ms)) = (midnight_ms("from"), midnight_ms("to")) else {
        return Ok(reply::error(StatusCode::BAD_REQUEST, "invalid_dates"));
    };
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(["date", "account", "voucher", "amount", "currency", "description"])?;
    let mut query = database.prepare("SELECT * FROM lines WHERE at_ms >= ? AND at_ms < ? ORDER BY at_ms, rowid")?;
    let mut lines = query.query([from_ms, to_ms + DAY_MS])?;
    while let Some(line) = lines.next()? {
        let date = Offset::UTC.to_datetime(Timestamp::from_millisecond(line.get("at_ms")?)?).date();
        csv.write_record([
            date.to_string(),
            line.get("account")?,
            line.get("voucher")?,
            major_units(line.get("amount")?),
            line.get("currency")?,
            line.get("description")?,
        ])?;
    }
    Ok(reply::with_body(StatusCode::OK, "text/csv", csv.into_inner()?))
}

fn major_units(amount: i64) -> String {
    let sign = if amount < 0 { "-" } else { "" };
    format!("{sign}{}.{:02}", amount.unsigned_abs() / 100, amount.unsigned_abs() % 100)
}
