//! Events as the archive holds them. Erasing a customer cannot reach it, so it is given no customer's id.

use std::collections::BTreeSet;

use ledger::{
    AccountNumber,
    for_audit::{AccountName, Effect, Transfer, effects},
};
use once::{Fault, Tx, journal::Entry, store::to_json};
use serde::Serialize;
use serde_json::json;

#[derive(Serialize)]
struct Row<'a> {
    deployment: &'a str,
    sequence: i64,
    at: i64,
    at_ms: i64,
    #[serde(rename = "type")]
    kind: &'a str,
    request_id: &'a str,
    trace_id: &'a str,
    accounts: BTreeSet<String>,
    data: String,
}

pub fn archived_name(number: AccountNumber, id: Option<String>) -> String {
    id.filter(|id| !id.starts_with("customer:")).unwrap_or_else(|| format!("customer:#{}", number.0))
}

fn name(tx: &mut Tx, number: AccountNumber) -> Result<(String, String), Fault> {
    let (id, asset) = tx.get::<AccountName>(&number)?.map(|name| (name.id, name.asset)).unzip();
    Ok((archived_name(number, id), asset.unwrap_or_default()))
}

pub fn lines(tx: &mut Tx, entries: &[Entry]) -> Result<String, Fault> {
    let (effects, deployment, mut lines) = (effects(tx, entries), format!("{:016x}", tx.deployment()), String::new());
    effects.iter().flatten().flatten().flat_map(|it| [it.0, it.1]).for_each(|number| tx.want::<AccountName>(&number));
    let account_of = |entry: &Entry| entry.kind.starts_with("account.").then(|| entry.parse::<AccountNumber>().ok())?;
    entries.iter().filter_map(account_of).for_each(|number| tx.want::<AccountName>(&number));
    for (entry, effects) in entries.iter().zip(effects) {
        let (mut accounts, mut legs, mut data) = (BTreeSet::new(), Vec::new(), entry.data.clone());
        for Effect(from, to, amount, held) in effects.unwrap_or_default() {
            let ((from, asset), (to, _)) = (name(tx, from)?, name(tx, to)?);
            legs.push(json!({"from": from, "to": to, "asset": asset, "amount": amount, "held": held}));
            accounts.extend([from, to]);
        }
        if !legs.is_empty() {
            data = json!({"id": tx.require::<Transfer>(&entry.parse()?)?.id(tx), "legs": legs}).to_string();
        } else if let Some(number) = account_of(entry) {
            let (id, asset) = name(tx, number)?;
            data = json!({"id": id, "asset": asset}).to_string();
            accounts.insert(id);
        }
        let (request_id, trace_id) = entry.trace.as_ref().map_or(("", ""), |trace| (trace.request_id(), trace.id()));
        let (sequence, at_ms, kind, deployment) = (entry.sequence, entry.at.ms(), &*entry.kind, &*deployment);
        let row = Row { deployment, sequence, at: at_ms / 1_000, at_ms, kind, request_id, trace_id, accounts, data };
        lines.extend([&to_json(&row), "\n"]);
    }
    Ok(lines)
}
