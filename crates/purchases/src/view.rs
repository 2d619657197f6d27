//! How customers and purchases are shown.

use std::collections::{BTreeMap, BTreeSet};

use appstore::{ProductKind, Transaction};
use once::{Fault, Id, Timestamp, Tx};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    access::{self, Entitlement, State},
    catalogue::{self, Catalogue, Product},
    customer::{self, Customer, CustomerId, CustomerNumber},
    history::{History, is_subscription},
    overrides,
    purchase::Purchase,
};

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Customer")]
pub struct CustomerView {
    id: String,
    /// Pass it to StoreKit with each purchase.
    app_account_token: Option<String>,
    /// One that has lapsed stays listed.
    entitlements: BTreeMap<String, Entitlement>,
    /// By asset. A negative one is a debt.
    balances: BTreeMap<String, i64>,
    /// Auto-renewing subscriptions, each as of its latest period.
    subscriptions: Vec<PurchaseView>,
    /// One-time purchases. Of the packs that give only credits, the last 20.
    purchases: Vec<PurchaseView>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Purchase")]
pub struct PurchaseView {
    #[serde(flatten)]
    facts: Facts,
    state: State,
    /// For a subscription, whether renewal is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    auto_renew: Option<bool>,
    /// The product that a subscription will change to at its renewal.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_product_id: Option<String>,
}

/// What Apple says of one period or one-time purchase.
#[derive(Serialize, JsonSchema)]
pub struct Facts {
    /// The purchase's. All the periods of a subscription share it.
    id: String,
    bundle_id: String,
    environment: &'static str,
    product_id: String,
    /// `auto_renewing`, `non_renewing`, `consumable`, `non_consumable`, or `unknown` if only a legacy receipt has it.
    #[schemars(with = "String")]
    product_type: ProductKind,
    transaction_id: String,
    original_transaction_id: String,
    quantity: u32,
    purchased_at: Timestamp,
    expires_at: Option<Timestamp>,
    /// Apple's `inAppOwnershipType`, such as `FAMILY_SHARED`.
    ownership: Option<String>,
    /// Apple's: 1 introductory, 2 promotional, 3 offer code, 4 win-back.
    offer_type: Option<u32>,
    offer_id: Option<String>,
    free_trial: bool,
    /// In thousandths of the currency.
    price: Option<i64>,
    currency: Option<String>,
    /// Out of 100,000, while any part is refunded.
    revocation_percentage: Option<u32>,
}

impl Facts {
    pub fn new(id: &str, period: &Transaction) -> Self {
        let Transaction { bundle_id, product_id, ownership, offer_id, currency, original_id, .. } = period.clone();
        Self {
            id: id.into(),
            bundle_id,
            environment: period.environment.as_str(),
            product_id,
            product_type: period.kind,
            transaction_id: period.id.clone(),
            original_transaction_id: original_id,
            quantity: period.quantity,
            purchased_at: Timestamp::from_ms(period.purchased_ms),
            expires_at: period.expires_ms.map(Timestamp::from_ms),
            ownership,
            offer_type: period.offer_type,
            offer_id,
            free_trial: period.free_trial,
            price: period.price,
            currency,
            revocation_percentage: period.revoked_ms.map(|_| crate::history::revoked_share(period)),
        }
    }
}

/// Asks for all that showing a customer takes.
pub fn prefetch(tx: &mut Tx, id: &Id) {
    ledger::want_balances(tx, id);
    if let Some(name) = tx.peek::<CustomerId>(id)
        && let Some(Customer { holdings, .. }) = tx.peek(&name.customer)
    {
        holdings.purchases.iter().chain(&holdings.recent_packs).for_each(|id| prefetch_purchase(tx, id));
    }
}

/// Asks for what an event takes, which leaves out the customer's packs.
pub fn prefetch_entitlements(tx: &mut Tx, number: CustomerNumber) {
    if let Some(Customer { holdings, .. }) = tx.peek(&number) {
        holdings.purchases.iter().for_each(|id| prefetch_purchase(tx, id));
    }
}

fn prefetch_purchase(tx: &mut Tx, id: &String) {
    if let Some(purchase) = tx.peek::<Purchase>(id) {
        purchase.history.product_ids().into_iter().for_each(|id| tx.want::<Product>(id));
    }
}

/// An unknown customer is one who has nothing.
pub fn customer_by_id(tx: &mut Tx, id: &Id) -> Result<CustomerView, Fault> {
    ledger::want_balances(tx, id);
    match customer::find(tx, id)? {
        Some(number) => customer(tx, number),
        None => Ok(CustomerView {
            id: id.to_string(),
            balances: ledger::balances_of_customer(tx, id)?,
            ..Default::default()
        }),
    }
}

pub fn customer(tx: &mut Tx, number: CustomerNumber) -> Result<CustomerView, Fault> {
    let number = customer::resolve(tx, number)?;
    let Customer { id, token, holdings, .. } = tx.require(&number)?;
    holdings.recent_packs.iter().for_each(|id| tx.want::<Purchase>(id));
    let mut view = CustomerView {
        entitlements: entitlements(tx, number)?,
        balances: ledger::balances_of_customer(tx, &id)?,
        id,
        app_account_token: token,
        ..Default::default()
    };
    for id in holdings.purchases.iter().chain(&holdings.recent_packs) {
        let row: Purchase = tx.require(id)?;
        // A pack's owner may be a customer who has since been merged into this one.
        let Some(shown) = purchase(tx, &row, holdings.purchases.contains(id).then_some(number))? else { continue };
        if shown.auto_renew.is_some() { &mut view.subscriptions } else { &mut view.purchases }.push(shown);
    }
    [&mut view.subscriptions, &mut view.purchases]
        .into_iter()
        .for_each(|list| list.sort_by_key(|it| it.facts.purchased_at));
    Ok(view)
}

pub fn entitlements(tx: &mut Tx, number: CustomerNumber) -> Result<BTreeMap<String, Entitlement>, Fault> {
    let Customer { holdings, .. } = tx.require(&number)?;
    holdings.purchases.iter().for_each(|id| tx.want::<Purchase>(id));
    let histories = holdings.purchases.iter().map(|id| Ok(tx.require::<Purchase>(id)?.history.0));
    let histories: Vec<History> = histories.collect::<Result<_, Fault>>()?;

    let product_ids: BTreeSet<_> = histories.iter().flat_map(History::product_ids).collect();
    product_ids.iter().for_each(|id| tx.want::<Product>(id));
    let mut catalogue = Catalogue::new();
    for id in product_ids {
        catalogue.extend(catalogue::terms(tx, id)?.map(|terms| (id.clone(), terms)));
    }
    let mut entitlements = access::entitlements(number, &histories, &catalogue, tx.now());
    overrides::apply(&holdings.overrides, &mut entitlements, tx.now());
    Ok(entitlements)
}

/// As of its latest period, or the latest that is one customer's.
pub fn purchase(tx: &mut Tx, row: &Purchase, owner: Option<CustomerNumber>) -> Result<Option<PurchaseView>, Fault> {
    let (history, timeline) = (&row.history, row.history.timeline());
    let Some(index) = timeline.iter().rposition(|(key, _)| owner.is_none() || history.periods[key].owner == owner)
    else {
        return Ok(None);
    };
    let (period, is_latest) = (&timeline[index].1, index + 1 == timeline.len());
    let terms = catalogue::terms(tx, &period.product_id)?.unwrap_or_default();
    let renewal = history.renewal_for(period).filter(|_| is_latest);
    Ok(Some(PurchaseView {
        facts: Facts::new(&row.id, period),
        state: access::standing(history, &timeline, index, &terms, tx.now().ms()).state,
        auto_renew: is_subscription(period).then(|| is_latest && renewal.is_none_or(|renewal| renewal.auto_renew)),
        next_product_id: renewal.and_then(|it| it.auto_renew_product_id.clone()).filter(|id| *id != period.product_id),
    }))
}
