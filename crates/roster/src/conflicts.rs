//! Refuses a row that contradicts an earlier one.

use std::collections::HashMap;

use sheet::shown;

use crate::{
    header::{Column, Header},
    row::Entry,
};

/// What earlier rows said, each with the line that first said it.
#[derive(Default)]
pub struct Seen {
    owner_by_transaction: HashMap<String, (String, u32)>,
    balances_by_customer: HashMap<String, HashMap<String, (i64, u32)>>,
}

impl Seen {
    pub fn admit(&mut self, entry: &Entry, header: &Header) -> Result<(), String> {
        let customer = entry.customer_id;
        if let Some(id) = entry.transaction_id {
            let (owner, line) =
                self.owner_by_transaction.entry(id.to_owned()).or_insert_with(|| (customer.to_owned(), entry.line));
            if owner != customer {
                let (id, owner) = (shown(id), shown(owner));
                let cause = format!("transaction {id} belongs to {owner} on line {line}; keep it under one customer");
                return Err(header.fault(
                    entry.line,
                    header.position(&Column::Transaction).unwrap_or_default(),
                    &cause,
                ));
            }
        }
        let known = self.balances_by_customer.entry(customer.to_owned()).or_default();
        for balance in &entry.balances {
            let (units, line) = *known.entry(balance.asset.to_owned()).or_insert((balance.units, entry.line));
            if units != balance.units {
                let (customer, asset, here) = (shown(customer), shown(balance.asset), balance.units);
                let cause =
                    format!("{customer} has {here} of {asset} here but {units} on line {line}; keep one balance");
                return Err(header.fault(entry.line, balance.index, &cause));
            }
        }
        Ok(())
    }
}
