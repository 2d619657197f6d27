//! A payment service that takes money at once in a saga, or in two steps in a two- or three-phase commit.

use rusqlite::Connection;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call, Funds, accounts,
    barrier::{Failure, parse, require},
    participant::{Service, participant},
};

static PAYMENTS: Service = Service {
    schema: &[accounts::SCHEMA],
    routes: &[
        ("/charge", "action"),
        ("/refund", "compensate"),
        ("/check", "check"),
        ("/authorize", "try"),
        ("/capture", "confirm"),
        ("/void", "cancel"),
    ],
    effect,
    statement: None,
    books: accounts::BOOKS,
};

participant! {
    /// Serves `/charge` and `/refund`, and `/check`, `/authorize`, `/capture` and `/void`.
    Payments, PAYMENTS
}

impl Payments {
    pub fn open_account(&self, account: &str, balance: i64) {
        self.with_database(|database| accounts::open(database, account, None, balance));
    }

    /// New payments are refused from now on. Those begun can still end either way.
    pub fn close_account(&self, account: &str) {
        self.with_database(|database| accounts::close(database, account));
    }

    /// What is authorized and not yet captured counts as frozen.
    pub fn funds(&self, account: &str) -> Funds {
        self.with_database(|database| accounts::funds(database, account))
    }
}

#[derive(Deserialize)]
struct Payment {
    account: String,
    amount: i64,
}

fn effect(database: &Connection, call: &Call, body: &[u8]) -> Result<Value, Failure> {
    let Payment { account, amount } = parse(body)?;
    require(amount > 0, "invalid_amount")?;
    if matches!(call.op.as_str(), "action" | "check" | "try") {
        accounts::require_open(database, &account, None)?;
        accounts::require_funds(database, &account, amount)?;
    }
    let (balance_by, frozen_by) = match call.op.as_str() {
        "check" => return Ok(json!({})),
        "action" => (-amount, 0),
        "compensate" => (amount, 0),
        "try" => (0, amount),
        "confirm" => (-amount, -amount),
        "cancel" => (0, -amount),
        op => unreachable!("no route takes {op}"),
    };
    accounts::adjust(database, &account, balance_by, frozen_by)?;
    Ok(json!({"charge_id": format!("ch_{}_{}", call.gid, call.branch_id), "amount": amount}))
}
