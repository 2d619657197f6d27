//! Drawn seeds, and written scenes of what a seed would seldom reach. Some scenes run on the bare `rig`.

mod audit_reads;
mod books;
mod clock;
mod commits;
mod costs;
mod deadlines;
mod destinations;
mod errand;
mod floods;
mod flow_holds;
mod flows;
mod http_rules;
mod ids;
mod journal;
mod lanes;
mod ledger;
mod line;
mod locks;
mod outbox;
mod ownership;
mod redaction;
mod reports;
mod rig;
mod runs;
mod scheduling;
mod seeds;
mod statements;
mod storage;
mod support;
mod tokens;
mod transfer_rules;
mod waiting;

use serde_json::{Value, json};
use simulator::stage::{self, Stage};

/// With the products `basic` and `pro`, each an entitlement and 100 coins a period.
fn scene(restore_policy: &'static str, script: impl AsyncFnOnce(&Stage) + 'static) {
    let report = stage::scene(restore_policy, async |stage| {
        for name in ["basic", "pro"] {
            let terms = json!({"entitlements": [name], "credits": {"coins": 100}});
            stage.put(&format!("/v1/admin/products/{name}"), terms).await;
        }
        script(stage).await;
    });
    assert!(report.failure.is_none(), "{report}");
}

/// A customer's active entitlements and coins.
async fn holdings(stage: &Stage, id: &str) -> Value {
    let customer = stage.customer(id).await;
    let active = customer["entitlements"].as_object().unwrap().iter().filter(|(_, it)| it["active"] == true);
    json!([active.map(|(name, _)| name).collect::<Vec<_>>(), customer["balances"]["coins"].as_i64().unwrap_or(0)])
}

fn edited(mut transaction: Value, changes: Value) -> Value {
    transaction.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    transaction
}

/// One field of each item of a list.
fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
