//! What must hold once the faults have stopped and one more reconciliation has run.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    cast::{Cast, DEVICE, OPENING_COINS},
    plan::Life,
};
use crate::message::{Request, items, text};

const RUN_SECONDS: usize = 120;

type Verdict<T = ()> = Result<T, String>;

fn expect(what: &str, actual: Value, expected: Value) -> Verdict {
    if actual == expected { Ok(()) } else { Err(format!("{what}: the product has {actual}, the model {expected}")) }
}

pub async fn reach(cast: &Cast, erased: &str, first_import: &str) -> Verdict {
    ended(cast, first_import).await?;
    for run in items(&cast.ask(Request::get("/v1/admin/reconciliations")).await.body["data"]) {
        ended(cast, &format!("/v1/admin/reconciliations/{}", text(&run["id"]))).await?;
    }
    // The first import may have failed, as may any run that met the faults.
    succeeds(cast, &cast.import().await).await?;
    succeeds(cast, &cast.reconcile().await).await?;
    customers(cast, erased).await?;

    let told = cast.world.history.borrow().feed.len();
    let further = succeeds(cast, &cast.reconcile().await).await?;
    expect("a further reconciliation's differences", further["differences"].clone(), json!([]))?;
    succeeds(cast, &cast.import().await).await?;
    let feed = cast.world.history.borrow().feed.clone();
    let kinds = feed[told..].iter().map(|event| event["type"].clone()).collect();
    expect("the events of a further reconciliation and import", kinds, json!(["reconciliation.done", "import.done"]))?;

    nothing_is_doubled(&feed)?;
    for life in [&cast.ann, &cast.bob, &cast.device, &cast.moved, &cast.eve, &cast.ida] {
        nothing_is_untold(life, &feed, cast.world.now_ms())?;
    }
    for kind in ["customer.merged", "purchase.transferred", "customer.entitlement_granted", "customer.erased"] {
        expect(kind, json!(feed.iter().filter(|event| event["type"] == kind).count()), json!(1))?;
    }
    expect("dead letters", cast.ask(Request::get("/v1/admin/dead-letters")).await.body["data"].clone(), json!([]))
}

async fn ended(cast: &Cast, path: &str) -> Verdict<Value> {
    for _ in 0..RUN_SECONDS / 2 {
        let run = cast.ask(Request::get(path)).await;
        if run.body["status"] != "running" {
            return Ok(run.body.clone());
        }
        cast.world.executor.sleep(2_000).await;
    }
    Err(format!("{path} is left running"))
}

async fn succeeds(cast: &Cast, path: &str) -> Verdict<Value> {
    let run = ended(cast, path).await?;
    if run["status"] == "done" && run["unrepaired"] == 0 { Ok(run) } else { Err(format!("with no fault, {run}")) }
}

async fn customers(cast: &Cast, erased: &str) -> Verdict {
    // An id, the lives that it holds, and the entitlements and coins that it has besides.
    let expected: [(&str, &[&Life], &[&str], i64); _] = [
        ("ann", &[&cast.ann, &cast.device], &[], 0),
        (DEVICE, &[&cast.ann, &cast.device], &[], 0),
        ("bob", &[&cast.bob], &[], 0),
        ("cy", &[&cast.moved], &["vip"], 0),
        ("ida", &[&cast.ida], &[], OPENING_COINS),
        ("eve", &[], &[], 0),
        (erased, &[], &[], cast.eve.coins()),
    ];
    for (id, lives, granted, coins) in expected {
        let shown = &cast.ask(Request::get(format!("/v1/customers/{id}"))).await.body;
        let entitlements = shown["entitlements"].as_object().into_iter().flatten();
        let active: BTreeSet<_> = entitlements.filter(|(_, it)| it["active"] == true).map(|(name, _)| name).collect();
        let bought = lives.iter().flat_map(|life| life.access(cast.world.now_ms()));
        let access: BTreeSet<_> = bought.chain(granted.iter().copied()).collect();
        expect(&format!("the access of {id}"), json!(active), json!(access))?;

        let coins = coins + lives.iter().map(|life| life.coins()).sum::<i64>();
        expect(&format!("the coins of {id}"), json!(shown["balances"]["coins"].as_i64().unwrap_or(0)), json!(coins))?;

        let standing = |it: &Value| (text(&it["transaction_id"]).to_owned(), it["auto_renew"] == true);
        let listed: BTreeSet<_> = items(&shown["subscriptions"]).iter().map(standing).collect();
        let latest = lives.iter().filter_map(|life| Some((life.latest_period()?.id.to_string(), life.renews())));
        expect(&format!("the subscriptions of {id}"), json!(listed), json!(latest.collect::<BTreeSet<_>>()))?;
    }
    Ok(())
}

fn nothing_is_doubled(feed: &[Value]) -> Verdict {
    let mut seen = BTreeSet::new();
    let mut is_new = |event: &Value| {
        let data = &event["data"];
        seen.insert(json!([event["type"], data["id"], data["transaction_id"]]).to_string())
    };
    feed.iter().find(|event| !is_new(event)).map_or(Ok(()), |event| Err(format!("this event came twice: {event}")))
}

/// Which events come depends on what was heard when, but the last word on each payment does not.
fn nothing_is_untold(life: &Life, feed: &[Value], now_ms: i64) -> Verdict {
    let told = |id: usize| {
        let about = feed.iter().filter(move |event| text(&event["data"]["transaction_id"]).parse() == Ok(id));
        about.map(|event| text(&event["type"]).trim_start_matches("purchase."))
    };
    for payment in life.payments() {
        let last_word = told(payment.id).rev().find_map(|kind| match kind {
            "granted" | "renewed" | "refund_reversed" => Some("paid"),
            "refunded" => Some("refunded"),
            _ => None,
        });
        let expected = (!payment.is_old()).then_some(if payment.refunded_share > 0 { "refunded" } else { "paid" });
        expect(&format!("the last word on transaction {}", payment.id), json!(last_word), json!(expected))?;
    }
    match life.latest_period().filter(|period| period.refunded_share == 0) {
        Some(period) => {
            let (expired, is_over) = (told(period.id).any(|kind| kind == "expired"), period.end_ms() < Some(now_ms));
            expect(&format!("whether the expiry of {} was told", period.id), json!(expired), json!(is_over))
        }
        None => Ok(()),
    }
}
