//! What a new deployment still lacks.

use once::{Fault, Node, Tx};
use schemars::JsonSchema;
use serde::Serialize;

use crate::overview::Snapshot;

const TICK_OVERDUE_MS: i64 = 120_000;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ChecklistItem")]
pub struct Item {
    /// Stable.
    id: &'static str,
    title: &'static str,
    done: bool,
    /// What to do, if it is not done.
    advice: Option<String>,
}

pub fn items(node: &Node, tx: &mut Tx, snapshot: &Snapshot) -> Result<Vec<Item>, Fault> {
    let standing = purchases::overview::standing(tx)?;
    let [apple, api] =
        purchases::check_settings(node).unwrap_or_else(|problem| [problem.detail.clone(), problem.detail]);
    let is_ticking = snapshot.ticked_at.is_some_and(|at| snapshot.now.ms_since(at) < TICK_OVERDUE_MS);
    let products_advice = match standing.undefined_products {
        0 => "Say what each product gives.".to_owned(),
        count => format!("Customers have bought {count} that give nothing yet. Define them, and they take effect."),
    };
    let item = |id, title, done: bool, advice: &str| Item { id, title, done, advice: (!done).then(|| advice.into()) };
    Ok(vec![
        item(
            "tick",
            "The drainer is ticking",
            is_ticking,
            "Install Spin's cron plugin, or have a scheduler call POST /v1/drain.",
        ),
        item("app", "The app is named", apple == "ready", &apple),
        item(
            "products",
            "Products are defined",
            standing.has_products && standing.undefined_products == 0,
            &products_advice,
        ),
        item(
            "purchase",
            "A purchase has arrived",
            standing.has_purchases,
            "Send a signed transaction to POST /v1/receipts.",
        ),
        item(
            "notifications",
            "Apple's notifications arrive",
            standing.has_notifications,
            "In App Store Connect, point version 2 server notifications at /v1/apple/notifications, and ask for a test.",
        ),
        item(
            "audit",
            "The audit ledger is following",
            snapshot.audit.error.is_none(),
            snapshot.audit.error.as_deref().unwrap_or_default(),
        ),
        item("reconciliation", "Daily reconciliation is on", api == "ready", &api),
        item(
            "webhook",
            "A webhook has received an event",
            snapshot.webhooks.iter().any(|webhook| webhook.delivered > 0),
            "Register your backend as a webhook, and send it a test.",
        ),
    ])
}
