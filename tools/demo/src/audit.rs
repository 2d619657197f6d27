//! A row that someone has edited behind the app's back.

use std::{path::Path, time::Duration};

use anyhow::ensure;
use serde_json::json;

use crate::stage::{Stage, heading, say, text};

pub fn walk(stage: &Stage, state_dir: &Path) -> anyhow::Result<()> {
    heading("A tampered row");
    let run = |what| {
        stage.admin.with("prefer", "wait=60").post(&format!("/v1/admin/audit/{what}"), &json!({}))?.with_status(200)
    };
    let database = rusqlite::Connection::open(state_dir.join("sqlite_db.db"))?;
    database.busy_timeout(Duration::from_secs(60))?;
    database.pragma_update(None, "wal_autocheckpoint", 0)?;
    database.execute("UPDATE accounts SET balance = balance + 1000000 WHERE id = 'shop'", [])?;
    say("Someone adds a million coins to the shop's row, directly in the database file.");
    let report = run("verify")?;
    let problem = &report["problems"][0];
    say(format!("=> Verifying names {}: {}", text(&problem["account"]), text(&problem["detail"])));
    ensure!(report["ok"] == false && problem["account"] == "shop", "it was not caught: {report}");
    let (rebuilt, report) = (run("rebuild")?, run("verify")?);
    say(format!(
        "=> A rebuild from the journal repairs {} account, and the books verify: {}",
        rebuilt["repaired"], report["ok"]
    ));
    ensure!(report["ok"] == true, "it was not repaired: {report}");
    Ok(())
}
