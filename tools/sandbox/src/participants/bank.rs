//! A bank: it freezes and then settles or unfreezes as the payer's, and takes a remittance as the payee's.

use rusqlite::Connection;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call, Difference, Funds, accounts,
    barrier::{Failure, parse, require},
    participant::{Service, participant},
    statement,
};

static BANK: Service = Service {
    schema: &[accounts::SCHEMA, statement::SCHEMA],
    routes: &[("/freeze", "freeze"), ("/remit", "remit"), ("/settle", "settle"), ("/unfreeze", "unfreeze")],
    effect,
    statement: Some(statement::answer),
    books: accounts::BOOKS,
};

participant! {
    /// Serves `/freeze`, `/remit`, `/settle`, `/unfreeze` and `/statement`.
    Bank, BANK
}

impl Bank {
    /// The opening balance is on no statement.
    pub fn open_account(&self, account: &str, asset: &str, balance: i64) {
        self.with_database(|database| accounts::open(database, account, Some(asset), balance));
    }

    /// Freezes and remittances are refused from now on. What is frozen can still be settled or unfrozen.
    pub fn close_account(&self, account: &str) {
        self.with_database(|database| accounts::close(database, account));
    }

    pub fn funds(&self, account: &str) -> Funds {
        self.with_database(|database| accounts::funds(database, account))
    }

    /// Changes the statement and no balance.
    pub fn plant(&self, difference: Difference) {
        self.with_database(|database| statement::plant(database, difference));
    }
}

#[derive(Deserialize)]
struct Instruction {
    voucher: String,
    account: String,
    amount: i64,
    asset: String,
}

fn effect(database: &Connection, call: &Call, body: &[u8]) -> Result<Value, Failure> {
    let Instruction { voucher, account, amount, asset } = parse(body)?;
    require(voucher == call.gid, "voucher_is_not_gid")?;
    require(amount > 0, "invalid_amount")?;
    match call.op.as_str() {
        "freeze" => {
            accounts::require_open(database, &account, Some(&asset))?;
            accounts::require_funds(database, &account, amount)?;
            accounts::adjust(database, &account, 0, amount)?;
        }
        "remit" => {
            accounts::require_open(database, &account, Some(&asset))?;
            accounts::adjust(database, &account, amount, 0)?;
            statement::book(database, call.at_ms, &account, &voucher, amount)?;
        }
        "settle" => {
            accounts::adjust(database, &account, -amount, -amount)?;
            statement::book(database, call.at_ms, &account, &voucher, -amount)?;
        }
        "unfreeze" => accounts::adjust(database, &account, 0, -amount)?,
        op => unreachable!("no route takes {op}"),
    }
    Ok(json!({"voucher": voucher}))
}
