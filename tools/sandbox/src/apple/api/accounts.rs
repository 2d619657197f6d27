//! Apple's truth about purchases, indexed so that no call looks beyond one Apple Account.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::Scope;

#[derive(Default)]
pub(super) struct Accounts {
    accounts: Vec<Account>,
    by_name: HashMap<(Scope, String), usize>,
    /// The account and the last change of each transaction id.
    places: HashMap<(Scope, String), (usize, u64)>,
    /// An original id leads to its account even if only later renewals were recorded.
    by_original_id: HashMap<(Scope, String), usize>,
    renewals: HashMap<(Scope, String), Value>,
    orders: HashMap<String, Vec<String>>,
    changes: u64,
}

pub(super) struct Account {
    pub number: usize,
    pub name: String,
    /// By the number of their last change.
    pub transactions: BTreeMap<u64, Value>,
}

impl Accounts {
    pub fn record(&mut self, scope: Scope, name: &str, transaction: &Value, renewal: Option<&Value>) {
        let key = |text: &str| (scope.clone(), text.to_owned());
        let id = transaction["transactionId"].as_str().expect("a transaction has a transactionId");
        let number = *self.by_name.entry(key(name)).or_insert_with(|| {
            let number = self.accounts.len();
            self.accounts.push(Account { number, name: name.into(), transactions: BTreeMap::new() });
            number
        });
        self.by_original_id.insert(key(original_id(transaction)), number);
        if let Some(renewal) = renewal {
            self.renewals.insert(key(original_id(transaction)), renewal.clone());
        }
        if let Some(&(owner, change)) = self.places.get(&key(id)) {
            // New renewal info alone does not bring a transaction back into the history.
            if owner == number && self.accounts[owner].transactions[&change] == *transaction {
                return;
            }
            self.accounts[owner].transactions.remove(&change);
        }
        self.changes += 1;
        self.places.insert(key(id), (number, self.changes));
        self.accounts[number].transactions.insert(self.changes, transaction.clone());
    }

    pub fn order(&mut self, order_id: &str, transaction_ids: &[&str]) {
        self.orders.insert(order_id.into(), transaction_ids.iter().map(|id| id.to_string()).collect());
    }

    pub fn owner(&self, scope: &Scope, transaction_id: &str) -> Option<&Account> {
        let key = (scope.clone(), transaction_id.to_owned());
        let number = self.places.get(&key).map(|(number, _)| number).or_else(|| self.by_original_id.get(&key))?;
        Some(&self.accounts[*number])
    }

    pub fn renewal(&self, scope: &Scope, original_id: &str) -> Option<&Value> {
        self.renewals.get(&(scope.clone(), original_id.to_owned()))
    }

    pub fn ordered(&self, scope: &Scope, order_id: &str) -> impl Iterator<Item = &Value> {
        let ids = self.orders.get(order_id).into_iter().flatten();
        let places = ids.filter_map(|id| self.places.get(&(scope.clone(), id.clone())));
        places.map(|(number, change)| &self.accounts[*number].transactions[change])
    }
}

pub(super) fn original_id(transaction: &Value) -> &str {
    transaction["originalTransactionId"].as_str().or(transaction["transactionId"].as_str()).unwrap_or_default()
}
