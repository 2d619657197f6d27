//! Our own stock is two ledger accounts an item: its shelf, and the world that units come from and go to.

use ledger::{AccountId, Amount, Asset, Move, Posting};
use once::{Problem, Stop, Tx};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub struct Stock {
    sku: String,
    /// What a new order can have.
    available: i64,
    /// Promised to orders that have not ended.
    reserved: i64,
}

fn units() -> Asset {
    Asset::try_from("units".to_owned()).expect("it has no colon")
}

fn account(purpose: &str, sku: &str) -> AccountId {
    AccountId::of_system(&format!("{purpose}:{sku}"), &units())
}

pub fn removal(sku: &str, amount: Amount) -> Move {
    Move { from: account("stock", sku), to: account("supply", sku), amount }
}

pub fn explain(stop: Stop) -> Stop {
    match stop {
        Stop::Refuse(problem) if matches!(problem.code, "insufficient_funds" | "unknown_account") => {
            Problem::new(422, "out_of_stock", "Fewer units are available than that.").into()
        }
        other => other,
    }
}

/// An item that was never stocked has nothing.
pub fn read(tx: &mut Tx, sku: &str) -> Result<Stock, Stop> {
    let shelf = ledger::view_account(tx, &account("stock", sku))?;
    let (available, reserved) = shelf.map_or((0, 0), |shelf| (shelf.available, shelf.held));
    Ok(Stock { sku: sku.into(), available, reserved })
}

pub fn adjust(tx: &mut Tx, sku: &str, amount: Amount, adds: bool) -> Result<Stock, Stop> {
    let Move { from: shelf, to: world, .. } = removal(sku, amount);
    ledger::open_if_absent(tx, &shelf, &units(), false)?;
    ledger::open_if_absent(tx, &world, &units(), true)?;
    let (from, to) = if adds { (world, shelf) } else { (shelf, world) };
    let posting = Posting { moves: vec![Move { from, to, amount }], irreversible: true, ..Posting::default() };
    ledger::post(tx, &posting).map_err(explain)?;
    read(tx, sku)
}
