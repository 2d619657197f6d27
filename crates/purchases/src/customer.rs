//! Customers, and the ids and tokens that name them.

use std::collections::{BTreeMap, BTreeSet};

use once::{Fault, Id, Json, Problem, Stop, Tx, params};
use serde::{Deserialize, Serialize};

use crate::overrides::Override;

/// A device's id for itself is its only secret, so it must be long enough to be random. A UUID is.
const ANONYMOUS_ID_CHARS: usize = 32;
pub const ERASED_PREFIX: &str = "erased-";
const RECENT_PACKS: usize = 20;

once::surrogate! {
    /// Stands for a customer in rows that can never be erased.
    pub CustomerNumber
}

once::row! {
    pub struct Customer in "customers" {
        number: CustomerNumber,
        id: String,
        /// The one bound last.
        token: Option<String>,
        /// Made by a device, or erased. Its purchases move to whoever restores them.
        anonymous: bool,
        merged_into: Option<CustomerNumber>,
        holdings: Json<Holdings>,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holdings {
    /// Those that can give access.
    pub purchases: BTreeSet<String>,
    /// A player may buy thousands of packs of credits, and reading their access must not load each one.
    pub recent_packs: Vec<String>,
    /// By entitlement.
    pub overrides: BTreeMap<String, Override>,
    pub tokens: BTreeSet<String>,
    /// Every customer that has been merged into this one, directly or not.
    pub merged: BTreeSet<CustomerNumber>,
}

impl Holdings {
    pub fn add_pack(&mut self, id: &String) {
        if !self.recent_packs.contains(id) {
            self.recent_packs.push(id.clone());
            self.recent_packs.drain(..self.recent_packs.len().saturating_sub(RECENT_PACKS));
        }
    }
}

impl Customer {
    /// For `IN (…)`. They are numbers, so they need no quoting.
    pub fn merged_numbers_in_sql(&self) -> String {
        self.with_merged().map(|number| number.0.to_string()).collect::<Vec<_>>().join(", ")
    }

    pub fn with_merged(&self) -> impl Iterator<Item = CustomerNumber> {
        [self.number].into_iter().chain(self.holdings.merged.iter().copied())
    }
}

once::row! {
    pub struct CustomerId in "customer_ids" {
        id: String,
        /// After a merge, the customer that was merged into.
        customer: CustomerNumber,
    }
}

once::row! {
    /// An `appAccountToken`, in lower case.
    pub struct AccountToken in "account_tokens" {
        token: String,
        customer: Option<CustomerNumber>,
        /// Purchases that carry the token and wait for it to be bound.
        unclaimed: Json<BTreeSet<String>>,
    }
}

impl AccountToken {
    pub fn load(tx: &mut Tx, token: &String) -> Result<Self, Fault> {
        Ok(tx.get(token)?.unwrap_or_else(|| Self { token: token.clone(), customer: None, unclaimed: Json::default() }))
    }
}

pub fn find(tx: &mut Tx, id: &Id) -> Result<Option<CustomerNumber>, Fault> {
    Ok(tx.get::<CustomerId>(id)?.map(|name| name.customer))
}

/// Also finds an erased customer by their stand-in. That is no [`CustomerId`], so that no device or write can reach
/// them.
pub fn find_for_support(tx: &mut Tx, id: &Id) -> Result<Option<CustomerNumber>, Fault> {
    if !id.starts_with(ERASED_PREFIX) {
        return find(tx, id);
    }
    // The index holds only such ids, and is used only by a query that repeats its condition.
    let clause = format!("WHERE id = ?1 AND id LIKE '{ERASED_PREFIX}%' ORDER BY number LIMIT 1");
    let found = tx.select::<Customer>(&clause, params![id.to_string()])?.pop();
    Ok(found.map(|customer| customer.merged_into.unwrap_or(customer.number)))
}

/// The customer that a number stands for now.
pub fn resolve(tx: &mut Tx, number: CustomerNumber) -> Result<CustomerNumber, Fault> {
    Ok(tx.require::<Customer>(&number)?.merged_into.unwrap_or(number))
}

pub fn find_or_create(tx: &mut Tx, id: &Id) -> Result<CustomerNumber, Fault> {
    Ok(find(tx, id)?.unwrap_or_else(|| create(tx, id, false)))
}

/// For the app's backend. A customer whom it names is one of its users, and no device can reach them again.
pub fn adopt(tx: &mut Tx, id: &Id) -> Result<CustomerNumber, Fault> {
    let number = find_or_create(tx, id)?;
    let customer: Customer = tx.require(&number)?;
    if customer.anonymous {
        tx.put(Customer { anonymous: false, ..customer });
    }
    Ok(number)
}

/// A device reaches only a customer that a device made, and an id that is still free.
pub fn find_for_device(tx: &mut Tx, id: &Id) -> Result<Option<CustomerNumber>, Stop> {
    let number = find(tx, id)?;
    let reachable = match number {
        Some(number) => tx.require::<Customer>(&number)?.anonymous,
        None => id.chars().count() >= ANONYMOUS_ID_CHARS && ledger::balances_of_customer(tx, id)?.is_empty(),
    };
    if reachable { Ok(number) } else { Err(not_anonymous().into()) }
}

pub fn not_anonymous() -> Problem {
    let rule = format!(
        "`public_key` reaches only anonymous customers, whose ids are {ANONYMOUS_ID_CHARS} or more random characters."
    );
    Problem::new(403, "forbidden", rule)
}

/// The customer that a receipt is submitted for.
pub fn submitter(tx: &mut Tx, id: &Id, by_device: bool) -> Result<CustomerNumber, Stop> {
    if !by_device {
        return Ok(adopt(tx, id)?);
    }
    Ok(find_for_device(tx, id)?.unwrap_or_else(|| create(tx, id, true)))
}

fn create(tx: &mut Tx, id: &Id, anonymous: bool) -> CustomerNumber {
    let number = CustomerNumber(tx.next_number());
    tx.put(CustomerId { id: id.to_string(), customer: number });
    tx.put(Customer {
        number,
        id: id.to_string(),
        token: None,
        anonymous,
        merged_into: None,
        holdings: Json::default(),
    });
    number
}
