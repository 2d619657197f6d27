//! What the console and the metrics ask about purchases.

use once::{Fault, Id, Node, Stop, Timestamp, Tx, params};

use crate::{
    catalogue::Product,
    customer::{self, AccountToken, Customer},
    purchase::{self, Purchase},
    receipt::Receipt,
    runs::{Kind, Run},
    settings::Apple,
};

pub struct Standing {
    pub has_products: bool,
    /// Products that have been bought, and give nothing until they are defined.
    pub undefined_products: i64,
    pub has_purchases: bool,
    pub has_notifications: bool,
    pub last_reconciliation: Option<LastRun>,
}

pub struct LastRun {
    pub finished_at: Timestamp,
    pub failed: bool,
    pub unrepaired: i64,
}

pub fn standing(tx: &mut Tx) -> Result<Standing, Fault> {
    let mut any = |rows: &str| {
        tx.scalar(&format!("SELECT count(*) FROM (SELECT 1 FROM {rows} LIMIT 1) AS one"), vec![])
            .map(|count| count == Some(1i64))
    };
    let (has_products, has_purchases) = (any("products WHERE terms IS NOT NULL")?, any("purchases")?);
    let has_notifications = any("apple_notifications")?;
    let undefined_products = tx.scalar("SELECT count(*) FROM products WHERE terms IS NULL", vec![])?.unwrap_or(0);
    let latest = "WHERE kind = ?1 AND finished_at IS NOT NULL ORDER BY number DESC LIMIT 1";
    let last_reconciliation = tx.scan::<Run>(latest, params![Kind::Apple])?.pop().and_then(|run| {
        Some(LastRun { finished_at: run.finished_at?, failed: run.error.is_some(), unrepaired: run.work.unrepaired })
    });
    Ok(Standing { has_products, undefined_products, has_purchases, has_notifications, last_reconciliation })
}

/// What a piece of text names, each as its type and id. A purchase, a token or a receipt leads to its customer.
pub fn search(node: &Node, tx: &mut Tx, text: &String) -> Result<Vec<(&'static str, String)>, Stop> {
    let bundle_ids = node.configured::<Apple>().map(|apple| apple.bundle_ids.clone()).unwrap_or_default();
    let mut purchases = purchase::with_transaction(tx, &bundle_ids, text)?;
    purchases.extend(tx.get::<Purchase>(text)?);
    let mut owners: Vec<_> = purchases.iter().filter_map(|purchase| purchase.owner).collect();
    owners.extend(tx.get::<AccountToken>(&text.to_lowercase())?.and_then(|token| token.customer));
    owners.extend(tx.get::<Receipt>(text)?.map(|receipt| receipt.customer));
    if let Ok(id) = Id::try_from(text.clone()) {
        owners.extend(customer::find_for_support(tx, &id)?);
    }
    let mut found = Vec::new();
    for owner in owners {
        let number = customer::resolve(tx, owner)?;
        found.push(("customer", tx.require::<Customer>(&number)?.id));
    }
    // A purchase's id ends with its original transaction's.
    let unclaimed = purchases.iter().filter(|it| it.owner.is_none()).filter_map(|it| it.id.rsplit(':').next());
    found.extend(unclaimed.map(|transaction_id| ("unclaimed_purchase", transaction_id.to_owned())));
    found.extend(tx.get::<Product>(text)?.map(|product| ("product", product.id)));
    found.extend(tx.get::<Run>(text)?.and_then(|run| Some((run.kind.subject()?, run.id))));
    Ok(found)
}
