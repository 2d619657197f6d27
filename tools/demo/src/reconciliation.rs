//! A refund that Apple never told us of.

use anyhow::ensure;
use sandbox::purchase;
use serde_json::json;

use crate::{
    purchases::PRODUCT,
    stage::{Stage, heading, say, text},
};

pub fn walk(stage: &Stage) -> anyhow::Result<()> {
    heading("A refund whose notification is lost");
    let subscription = purchase::subscription(PRODUCT);
    stage.app.post("/v1/receipts", &stage.submission("refunded", &subscription))?.with_status(200)?;
    stage.store.record("refunded", &purchase::refund(&subscription), None);
    say("A customer subscribes, and Apple refunds them. No notification arrives.");
    stage.show_access("refunded", true)?;

    let waiting = stage.admin.with("prefer", "wait=60");
    let run = waiting.post("/v1/admin/reconciliations", &json!({"kind": "apple"}))?.with_status(200)?;
    say(format!("A reconciliation, which also runs daily, checks {} Apple Accounts.", run["checked"]));
    for difference in run["differences"].as_array().into_iter().flatten() {
        say(format!(
            "{} for {}, repaired: {}",
            text(&difference["kind"]),
            text(&difference["customer_id"]),
            difference["repaired"]
        ));
    }
    ensure!(run["repaired"] == 1 && run["unrepaired"] == 0, "it did not find just the refund: {run}");
    stage.show_access("refunded", false)
}
