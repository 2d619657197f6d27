//! An inventory, which reserves all of an order's lines or none.

use rusqlite::{Connection, params};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call,
    barrier::{Failure, parse, require},
    participant::{Service, participant},
};

static STOCK: Service = Service {
    schema: &["CREATE TABLE IF NOT EXISTS stock (
        sku TEXT PRIMARY KEY, available INTEGER NOT NULL CHECK (available >= 0),
        reserved INTEGER NOT NULL DEFAULT 0, sold INTEGER NOT NULL DEFAULT 0
    ) STRICT"],
    routes: &[("/reserve", "try"), ("/confirm", "confirm"), ("/release", "cancel")],
    effect,
    statement: None,
    books: "SELECT json_group_object(sku, json_object('available', available, 'reserved', reserved, 'sold', sold))
        FROM stock",
};

participant! {
    /// Serves `/reserve`, `/confirm` and `/release`.
    Stock, STOCK
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Level {
    pub available: i64,
    pub reserved: i64,
    pub sold: i64,
}

impl Stock {
    pub fn add(&self, sku: &str, quantity: u32) {
        let add =
            "INSERT INTO stock (sku, available) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET available = available + ?2";
        self.with_database(|database| database.execute(add, params![sku, quantity]));
    }

    pub fn level(&self, sku: &str) -> Level {
        self.with_database(|database| {
            database.query_row("SELECT available, reserved, sold FROM stock WHERE sku = ?", [sku], |row| {
                Ok(Level { available: row.get(0)?, reserved: row.get(1)?, sold: row.get(2)? })
            })
        })
    }
}

#[derive(Deserialize)]
struct Order {
    lines: Vec<Line>,
}

#[derive(Deserialize)]
struct Line {
    sku: String,
    quantity: i64,
}

fn effect(database: &Connection, call: &Call, body: &[u8]) -> Result<Value, Failure> {
    let Order { lines } = parse(body)?;
    let mut update = database.prepare_cached(match call.op.as_str() {
        "try" => {
            "UPDATE stock SET available = available - ?2, reserved = reserved + ?2 WHERE sku = ?1 AND available >= ?2"
        }
        "confirm" => "UPDATE stock SET reserved = reserved - ?2, sold = sold + ?2 WHERE sku = ?1",
        "cancel" => "UPDATE stock SET reserved = reserved - ?2, available = available + ?2 WHERE sku = ?1",
        op => unreachable!("no route takes {op}"),
    })?;
    for Line { sku, quantity } in lines {
        require(quantity > 0, "invalid_quantity")?;
        require(update.execute(params![sku, quantity])? == 1, "out_of_stock")?;
    }
    Ok(json!({}))
}
