//! Finds the header and decides what each column means.

use std::collections::HashMap;

use sheet::{Record, Start, key, trim};

use crate::cell;

pub const MISSING: &str = "line 1: found no header with a customer_id column and another beside it; save the file as \
                           \"CSV UTF-8\" with a header such as customer_id,transaction_id,balance:coins";

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Column {
    Customer,
    Transaction,
    BalanceOf(String),
    Asset,
    Balance,
    Ignored,
}

pub fn find(text: &str) -> Option<Start> {
    let mut incomplete = None;
    for (start, names) in sheet::possible_headers(text) {
        let columns = || names.split(start.delimiter).map(meaning);
        if columns().any(|column| column == Column::Customer) {
            if columns().any(|column| !matches!(column, Column::Customer | Column::Ignored)) {
                return Some(start);
            }
            incomplete.get_or_insert(start);
        }
    }
    incomplete
}

pub struct Header {
    /// Ends at the last column that has a name.
    pub columns: Vec<Column>,
    /// Counts trailing empty columns too.
    pub width: usize,
    pub delimiter: char,
    names: Vec<String>,
}

impl Header {
    pub fn parse(record: &Record, delimiter: char) -> Result<Self, String> {
        let named = record.cells.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let names = record.cells[..named].to_vec();
        let columns = names.iter().map(|name| meaning(name)).collect();
        let header = Self { columns, width: record.cells.len(), delimiter, names };
        header.check(record.line)?;
        Ok(header)
    }

    pub fn fault(&self, line: u32, index: usize, cause: &str) -> String {
        sheet::fault(&self.names, line, index, cause)
    }

    pub fn position(&self, wanted: &Column) -> Option<usize> {
        self.columns.iter().position(|column| column == wanted)
    }

    fn check(&self, line: u32) -> Result<(), String> {
        let refuse = |index, cause: &str| Err(self.fault(line, index, cause));
        let has_transaction = self.position(&Column::Transaction).is_some();
        let mut seen = HashMap::new();
        for (index, (column, name)) in self.columns.iter().zip(&self.names).enumerate() {
            if let Column::BalanceOf(asset) = column {
                cell::asset(asset).map_err(|cause| self.fault(line, index, &cause))?;
            }
            let key = key(name);
            if *column != Column::Ignored {
                if let Some(first) = seen.insert(column, index + 1) {
                    return refuse(index, &format!("this repeats column {first}; remove one of them"));
                }
            } else if looks_like_balance(&key) {
                return refuse(index, "this looks like a balance; name it balance:<asset>, or remove it");
            } else if !has_transaction && key.contains("trans") && key.trim_end_matches('s').ends_with("id") {
                return refuse(index, "this looks like a transaction id; name it transaction_id, or remove it");
            }
        }
        let per_asset = self.columns.iter().any(|column| matches!(column, Column::BalanceOf(_)));
        match (self.position(&Column::Asset), self.position(&Column::Balance)) {
            _ if !seen.contains_key(&Column::Customer) => Err(MISSING.into()),
            (Some(index), _) | (_, Some(index)) if per_asset => {
                refuse(index, "this does not go with balance:<asset> columns; give the balances in one way only")
            }
            (Some(index), None) => refuse(index, "the asset has no balance; add an opening_balance column"),
            (None, Some(index)) => refuse(index, "the balance has no asset; name it balance:<asset>"),
            (None, None) if !per_asset && !has_transaction => {
                Err(format!("line {line}: there is nothing to import; add a transaction_id or balance:<asset> column"))
            }
            _ => Ok(()),
        }
    }
}

fn meaning(name: &str) -> Column {
    if let Some((prefix, asset)) = name.split_once(':')
        && matches!(key(prefix).as_str(), "balance" | "openingbalance")
    {
        return Column::BalanceOf(trim(asset).to_owned());
    }
    match key(name).as_str() {
        "customerid" => Column::Customer,
        "transactionid" | "originaltransactionid" => Column::Transaction,
        "asset" => Column::Asset,
        "balance" | "openingbalance" => Column::Balance,
        _ => Column::Ignored,
    }
}

/// Ignoring a misspelt balance would drop every customer's holding without a word.
fn looks_like_balance(key: &str) -> bool {
    ["balanc", "balans", "ballanc", "balenc", "blance", "balnce", "balace", "balacne"].iter().any(|s| key.contains(s))
        || key == "bal"
        || (key.starts_with("bal") && key.contains(':'))
}
