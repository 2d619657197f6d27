//! A purchase's row, and the ids that find it.

use appstore::{Environment, ProductKind, Transaction};
use once::{Fault, Json, Timestamp, Tx};

use crate::{customer::CustomerNumber, history::History};

once::row! {
    /// A subscription with all its periods, or a one-time purchase with its only one.
    pub struct Purchase in "purchases" {
        id: String,
        history: Json<History>,
        /// Of the latest period.
        owner: Option<CustomerNumber>,
        /// A product that must be defined before the purchase can be credited.
        awaits_product: Option<String>,
        /// When the clock alone will next change its standing.
        changes_at: Option<Timestamp>,
        /// The Apple Account in whose history it has been seen.
        apple_account: Option<i64>,
    }
}

once::row! {
    /// A transaction whose id is not its purchase's, such as a renewal.
    pub struct LaterTransaction in "later_transactions" {
        id: String,
        purchase: String,
    }
}

pub fn purchase_id(bundle_id: &str, environment: Environment, transaction_id: &str) -> String {
    format!("{bundle_id}:{}:{transaction_id}", environment.as_str())
}

pub fn purchase_id_of(transaction: &Transaction) -> String {
    let id = if transaction.kind == ProductKind::Consumable { &transaction.id } else { &transaction.original_id };
    purchase_id(&transaction.bundle_id, transaction.environment, id)
}

pub fn with_transaction(tx: &mut Tx, bundle_ids: &[String], transaction_id: &str) -> Result<Vec<Purchase>, Fault> {
    let mut found = Vec::new();
    for bundle_id in bundle_ids {
        for environment in [Environment::Production, Environment::Sandbox, Environment::Xcode] {
            let id = purchase_id(bundle_id, environment, transaction_id);
            let id = tx.get::<LaterTransaction>(&id)?.map_or(id, |later| later.purchase);
            found.extend(tx.get::<Purchase>(&id)?);
        }
    }
    Ok(found)
}
