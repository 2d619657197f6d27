//! Who has what when a run begins. There is little, so that flows contend for it.

use serde_json::json;

use super::webhooks;
use crate::{message::text, stage::Stage, world::services::DOMAIN};

pub const PARTICIPANTS: [&str; 4] = ["north", "south", "depot", "cards"];
pub const BANKS: [&str; 2] = ["north", "south"];
/// Each has an account at both banks and with `cards`.
pub const PEOPLE: [&str; 2] = ["ann", "bob"];
/// An account at both banks, which refuses all.
pub const CLOSED: &str = "gone";
pub const MINT: &str = "mint";
pub const WALLETS: [&str; 3] = ["shop", "customer:ann:EUR", "customer:bob:EUR"];
pub const SKUS: [&str; 2] = ["mug", "hat"];
pub const FUNDS: i64 = 400;
pub const POCKET_MONEY: i64 = FUNDS / 2;
pub const UNITS: u32 = 8;

/// Each customer's wallet is given `pocket_money`.
pub async fn open(stage: &Stage, pocket_money: i64) {
    if stage.world.has_webhook.get() {
        webhooks::register(stage).await;
    }
    let services = stage.world.services();
    for bank in [&services.north, &services.south] {
        PEOPLE.iter().chain([&CLOSED]).for_each(|name| bank.open_account(name, "EUR", FUNDS));
        bank.close_account(CLOSED);
    }
    PEOPLE.iter().for_each(|name| services.cards.open_account(name, FUNDS));
    for name in PARTICIPANTS {
        let terms = json!({
            "url": format!("http://{name}{DOMAIN}"),
            "timeout_ms": 2_000,
            "max_in_flight": stage.world.random.pick(&[1, 3, 100]),
            "statement_path": BANKS.contains(&name).then_some("/statement"),
        });
        let registered = stage.put(&format!("/v1/admin/participants/{name}"), terms).await;
        services.participant(name).set_secret(text(&registered["secret"])).expect("a registration gives a secret");
    }
    stage.put(&format!("/v1/accounts/{MINT}"), json!({"asset": "EUR", "allow_negative": true})).await;
    stage.put("/v1/accounts/shop", json!({"asset": "EUR"})).await;
    for wallet in &WALLETS[1..] {
        stage.post("/v1/transfers", json!({"from": MINT, "to": wallet, "amount": pocket_money})).await;
    }
    for sku in SKUS {
        services.depot.add(sku, UNITS);
        stage.post(&format!("/v1/stock/{sku}/adjustments"), json!({"quantity": UNITS})).await;
    }
}
