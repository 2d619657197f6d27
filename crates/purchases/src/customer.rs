//! Customers, the ids and tokens that name them, and how one is shown.

use std::collections::{BTreeMap, BTreeSet};

use once::{Fault, Id, Json, Tx};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    access::{self, Entitlement},
    catalogue::{self, Catalogue, Product},
    history::{History, Purchase},
};

once::surrogate! {
    /// Stands for a customer in rows that can never be erased.
    pub CustomerNumber
}

once::row! {
    pub struct Customer in "customers" {
        number: CustomerNumber,
        id: String,
        /// The one bound last. Earlier ones still name this customer.
        token: Option<String>,
        /// Those that can give access.
        purchases: Json<BTreeSet<String>>,
    }
}

once::row! {
    pub struct CustomerId in "customer_ids" {
        id: String,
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

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Customer")]
pub struct CustomerView {
    id: String,
    /// Pass it to StoreKit with each purchase.
    app_account_token: Option<String>,
    /// One that has lapsed stays listed.
    entitlements: BTreeMap<String, Entitlement>,
    /// By asset. A negative one is a debt.
    balances: BTreeMap<String, i64>,
}

pub fn find(tx: &mut Tx, id: &Id) -> Result<Option<CustomerNumber>, Fault> {
    Ok(tx.get::<CustomerId>(id)?.map(|name| name.customer))
}

pub fn find_or_create(tx: &mut Tx, id: &Id) -> Result<CustomerNumber, Fault> {
    if let Some(number) = find(tx, id)? {
        return Ok(number);
    }
    let number = CustomerNumber(tx.next_number());
    tx.put(CustomerId { id: id.to_string(), customer: number });
    tx.put(Customer { number, id: id.to_string(), token: None, purchases: Json::default() });
    Ok(number)
}

/// Asks for all that showing a customer takes.
pub fn prefetch(tx: &mut Tx, id: &Id) {
    ledger::want_balances(tx, id);
    let Some(customer) = tx.peek::<CustomerId>(id).and_then(|name| tx.peek::<Customer>(&name.customer)) else { return };
    for id in customer.purchases.iter() {
        let timeline = tx.peek::<Purchase>(id).map(|purchase| purchase.history.timeline()).unwrap_or_default();
        timeline.iter().for_each(|(_, period)| tx.want::<Product>(&period.product_id));
    }
}

/// An unknown customer is one who has nothing.
pub fn view_by_id(tx: &mut Tx, id: &Id) -> Result<CustomerView, Fault> {
    match find(tx, id)? {
        Some(number) => view(tx, number),
        None => Ok(CustomerView {
            id: id.to_string(),
            app_account_token: None,
            entitlements: BTreeMap::new(),
            balances: ledger::balances_of_customer(tx, id)?,
        }),
    }
}

pub fn view(tx: &mut Tx, number: CustomerNumber) -> Result<CustomerView, Fault> {
    let customer: Customer = tx.require(&number)?;
    customer.purchases.iter().for_each(|id| tx.want::<Purchase>(id));
    let histories = customer.purchases.iter().map(|id| Ok(tx.require::<Purchase>(id)?.history.0));
    let histories: Vec<History> = histories.collect::<Result<_, Fault>>()?;

    let product_ids: BTreeSet<_> = histories.iter().flat_map(History::timeline).map(|(_, it)| it.product_id).collect();
    product_ids.iter().for_each(|id| tx.want::<Product>(id));
    let mut catalogue = Catalogue::new();
    for id in product_ids {
        catalogue.extend(catalogue::terms(tx, &id)?.map(|terms| (id, terms)));
    }
    let entitlements = access::entitlements(number, &histories, &catalogue, tx.now());
    let balances = ledger::balances_of_customer(tx, &customer.id)?;
    Ok(CustomerView { id: customer.id, app_account_token: customer.token, entitlements, balances })
}
