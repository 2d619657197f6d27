//! The accounts of a bank or of the payment service.

use rusqlite::{Connection, OptionalExtension, params};

use super::barrier::{Failure, require};

pub(super) const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS accounts (
    name TEXT PRIMARY KEY, asset TEXT, balance INTEGER NOT NULL,
    frozen INTEGER NOT NULL DEFAULT 0, closed INTEGER NOT NULL DEFAULT 0,
    CHECK (frozen BETWEEN 0 AND balance)
) STRICT";

pub(super) const BOOKS: &str =
    "SELECT json_group_object(name, json_object('balance', balance, 'frozen', frozen)) FROM accounts";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Funds {
    /// Includes what is frozen.
    pub balance: i64,
    pub frozen: i64,
}

pub(super) fn open(database: &Connection, name: &str, asset: Option<&str>, balance: i64) -> rusqlite::Result<()> {
    database.execute("INSERT INTO accounts (name, asset, balance) VALUES (?, ?, ?)", params![name, asset, balance])?;
    Ok(())
}

pub(super) fn close(database: &Connection, name: &str) -> rusqlite::Result<()> {
    database.query_row("UPDATE accounts SET closed = 1 WHERE name = ? RETURNING 1", [name], |_| Ok(()))
}

pub(super) fn funds(database: &Connection, name: &str) -> rusqlite::Result<Funds> {
    database
        .prepare_cached("SELECT balance, frozen FROM accounts WHERE name = ?")?
        .query_row([name], |row| Ok(Funds { balance: row.get(0)?, frozen: row.get(1)? }))
}

pub(super) fn require_open(database: &Connection, name: &str, asset: Option<&str>) -> Result<(), Failure> {
    let (same_asset, closed): (bool, bool) = database
        .prepare_cached("SELECT asset IS ?, closed FROM accounts WHERE name = ?")?
        .query_row(params![asset, name], |row| row.try_into())
        .optional()?
        .ok_or(Failure::Refused("no_such_account"))?;
    require(!closed, "account_closed")?;
    require(same_asset, "wrong_asset")
}

pub(super) fn require_funds(database: &Connection, name: &str, amount: i64) -> Result<(), Failure> {
    let funds = funds(database, name)?;
    require(funds.balance - funds.frozen >= amount, "insufficient_funds")
}

pub(super) fn adjust(database: &Connection, name: &str, balance_by: i64, frozen_by: i64) -> Result<(), Failure> {
    require(funds(database, name)?.balance.checked_add(balance_by).is_some(), "balance_too_large")?;
    database
        .prepare_cached("UPDATE accounts SET balance = balance + ?, frozen = frozen + ? WHERE name = ?")?
        .execute(params![balance_by, frozen_by, name])?;
    Ok(())
}
