//! Coins: bought, spent, held, and refunded after they are gone.

use anyhow::ensure;
use sandbox::purchase;
use serde_json::{Value, json};

use crate::stage::{Stage, heading, say, text};

const WALLET: &str = "customer:player:coins";

pub fn walk(stage: &Stage) -> anyhow::Result<()> {
    stage.admin.put("/v1/admin/products/coins.100", &json!({"credits": {"coins": 100}}))?.with_status(200)?;
    stage.app.put("/v1/accounts/shop", &json!({"asset": "coins"}))?.with_status(201)?;
    let spend = |key: &str, body: &Value| stage.app.key(key).post("/v1/transfers", body);

    heading("Coins");
    let packs = purchase::consumable("coins.100", 3);
    stage.app.post("/v1/receipts", &stage.submission("player", &packs))?.with_status(200)?;
    say("The player buys 3 packs of 100.");
    show_wallet(stage, 300, 0)?;

    let sword = json!({"from": WALLET, "to": "shop", "amount": 250});
    spend("sword", &sword)?.with_status(201)?;
    ensure!(spend("sword", &sword)?.replayed(), "the retry was not answered from the first reply");
    say("They spend 250. The request is sent twice under one key, and the second gets the first one's reply.");
    show_wallet(stage, 50, 0)?;

    let bid = json!({"from": WALLET, "to": "shop", "amount": 40, "hold": {"expires_in_ms": 60_000}});
    let bid = spend("bid", &bid)?.with_status(201)?;
    say("They bid 40, which is held.");
    show_wallet(stage, 50, 40)?;
    stage.app.post(&format!("/v1/transfers/{}/rollback", text(&bid["id"])), &json!({}))?.with_status(200)?;
    say("They are outbid, and it is released.");
    show_wallet(stage, 50, 0)?;

    heading("A refund of coins that are already spent");
    let refunded = purchase::refund(&packs);
    stage.store.record("player", &refunded, None);
    let refund = stage.store.signer().notification("REFUND", None, &refunded, None);
    ensure!(stage.store.deliver(vec![refund]) == [200], "the notification was refused");
    say("Apple refunds the 3 packs, which leaves a debt.");
    show_wallet(stage, -250, 0)?;
    let problem = spend("shield", &json!({"from": WALLET, "to": "shop", "amount": 1}))?.with_status(422)?;
    say(format!("Nothing more can be spent. 422 {}: {}", text(&problem["code"]), text(&problem["detail"])));
    Ok(())
}

fn show_wallet(stage: &Stage, balance: i64, held: i64) -> anyhow::Result<()> {
    let wallet = stage.app.get(&format!("/v1/accounts/{WALLET}"))?.with_status(200)?;
    say(format!("=> balance {}, held {}, available {}", wallet["balance"], wallet["held"], wallet["available"]));
    ensure!(wallet["balance"] == balance && wallet["held"] == held, "the wallet is wrong");
    Ok(())
}
