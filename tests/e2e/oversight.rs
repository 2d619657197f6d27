//! Metrics, traces, the overview and search.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use harness::eventually;
use sandbox::{
    participants::{Fault, Misbehaviour},
    purchase,
};
use serde_json::{Value, json};

use crate::{
    services::{Town, alice_to_bob, charge, saga},
    world::{World, edited, expect, skipped, text},
};

fn sample(metrics: &str, series: &str) -> Option<f64> {
    metrics.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

#[test]
fn metrics_show_traffic_flows_and_locks_and_pass_promtool() {
    let town = Town::new();
    town.fund("a", 0);
    let body = json!({"from": "mint", "to": "a", "amount": 1});
    (0..3).for_each(|_| drop(expect(town.app.key("same").post("/v1/transfers", &body), 201)));
    expect(town.app.key("other").post("/v1/transfers", &json!({"from": "a", "to": "mint", "amount": 2})), 422);
    town.run("transactions", &edited(&saga(&[charge(1)]), json!({"locks": ["l"]})));
    town.south.served.misbehave(Misbehaviour::always(Fault::Status(500)));
    town.stuck(&town.begin("bank-transfers", &alice_to_bob(1)));
    expect(
        town.admin.put("/v1/admin/webhooks/a%22b%5C", &json!({"url": town.cards.served.url(), "paused": true})),
        200,
    );

    let expected = [
        (r#"onceward_requests_total{method="POST",route="/v1/transfers",status="201"}"#, 3.0),
        ("onceward_replays_total", 2.0),
        (r#"onceward_refusals_total{code="insufficient_funds"}"#, 1.0),
        (r#"onceward_events_total{type="transfer.committed"}"#, 1.0),
        (r#"onceward_flows{state="committed"}"#, 1.0),
        (r#"onceward_flows{state="stuck"}"#, 1.0),
        (r#"onceward_outbox_depth{lane="flow_call/south"}"#, 1.0),
        ("onceward_lock_wait_seconds_count", 1.0),
        (r#"onceward_lock_hold_seconds_bucket{le="+Inf"}"#, 1.0),
        (r#"onceward_webhook_lag_seconds{webhook="a\"b\\"}"#, 0.0),
    ];
    // A tick moves the count of events into storage, and must change none of it.
    expect(town.admin.with("prefer", "respond-async").post("/v1/drain", &json!({})), 202);
    let metrics = town.admin.get("/metrics").unwrap().text;
    for (series, value) in expected {
        assert_eq!(sample(&metrics, series), Some(value), "{series} in\n{metrics}");
    }
    assert!(sample(&metrics, "onceward_last_tick_timestamp_seconds") > Some(1e9));

    let Ok(mut promtool) = Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn() else {
        return skipped("`promtool check metrics`, which needs Prometheus");
    };
    promtool.stdin.take().unwrap().write_all(metrics.as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success());
    let folder = harness::project_dir().join("deploy/prometheus");
    assert!(
        Command::new("promtool")
            .args(["test", "rules", "alerts.test.yml"])
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );
    let rules = std::fs::read_to_string(folder.join("alerts.yml")).unwrap();
    for name in rules.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| word.starts_with("onceward_"))
    {
        assert!(metrics.contains(&format!("# TYPE {name} ")), "the rules name {name}");
    }
}

#[test]
fn a_request_id_follows_work_through_the_outbox_into_the_log_and_outside_calls() {
    let town = Town::new();
    town.cards.served.misbehave(Misbehaviour::next(1, Fault::Status(500)));
    let caller =
        town.app.key("k").with("prefer", "wait=60").with("x-request-id", "r\"1").with("traceparent", "malformed");
    assert_eq!(caller.post("/v1/transactions", &saga(&[charge(1)])).unwrap().header("x-request-id"), Some("r\"1"));
    let lines = || town.server.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect::<Vec<Value>>();
    let its_own = || {
        Some(lines().into_iter().filter(|line| line["request_id"] == "r\"1").collect::<Vec<_>>())
            .filter(|it| it.len() == 2)
    };
    let logged = eventually("the log", its_own).unwrap();
    assert_eq!((&logged[0]["event"], &logged[0]["trace_id"]), (&json!("task_failed"), &logged[1]["trace_id"]));
    let retry = &town.cards.calls()[1];
    assert_eq!(
        (retry.header("x-request-id"), &retry.header("traceparent").unwrap()[3..35]),
        (Some("r\"1"), text(&logged[0]["trace_id"]))
    );
    assert_eq!(town.app.get("/v1/absent").unwrap().header("x-request-id").map(str::len), Some(32));
}

#[test]
fn the_overview_counts_each_event_once_and_says_what_is_missing() {
    let world = World::new();
    let missing = |overview: &Value| {
        let items = overview["checklist"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|item| item["done"] == false && item["id"] != "tick");
        items.map(|item| text(&item["id"]).to_owned()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        missing(&expect(world.admin.get("/v1/admin/overview"), 200)),
        "purchase notifications reconciliation webhook"
    );
    for (customer, product) in [("a", "pro"), ("b", "undefined")] {
        expect(world.admin.post("/v1/drain", &json!({})), 200);
        world.submit(customer, &purchase::subscription(product));
    }
    for (span, length) in [("hour", 60), ("day", 48), ("month", 30)] {
        let overview = expect(world.admin.get(&format!("/v1/admin/overview?span={span}")), 200);
        let buckets = overview["activity"].as_array().unwrap();
        let granted: i64 = buckets.iter().filter_map(|bucket| bucket["events"]["purchase.granted"].as_i64()).sum();
        assert_eq!(
            (buckets.len(), granted, &*missing(&overview)),
            (length, 2, "products notifications reconciliation webhook")
        );
    }
}

#[test]
fn one_search_finds_any_id() {
    let town = Town::new();
    town.fund("till", 0);
    let (token, transaction) = (town.sign_up("ann"), purchase::subscription("pro"));
    let receipt = town.submit("ann", &transaction);
    let unclaimed = purchase::subscription("pro");
    town.notify(&unclaimed, None);
    let body = json!({"from": "mint", "to": "till", "amount": 1, "reference": "invoice-9"});
    let (transfer, flow) =
        (expect(town.app.key("pay-9").post("/v1/transfers", &body), 201), town.run("bank-transfers", &alice_to_bob(1)));
    let (transfer, voucher) = (text(&transfer["id"]), text(&flow["id"]));
    let event = town.events("").remove(0);
    let cases = [
        ("%20ann%20", "customer", "ann"),
        (text(&token), "customer", "ann"),
        (text(&receipt["id"]), "customer", "ann"),
        (text(&transaction["transactionId"]), "customer", "ann"),
        (text(&unclaimed["transactionId"]), "unclaimed_purchase", text(&unclaimed["transactionId"])),
        ("till", "account", "till"),
        (transfer, "transfer", transfer),
        ("pay-9", "transfer", transfer),
        ("invoice-9", "transfer", transfer),
        (&voucher.to_uppercase(), "flow", voucher),
        (text(&event["id"]), "event", "1"),
    ];
    let search = |q: &str| expect(town.admin.get(&format!("/v1/admin/search?q={q}")), 200)["data"].take();
    for (q, kind, id) in cases {
        assert_eq!(search(q), json!([{"type": kind, "id": id}]), "{q}");
    }
    assert_eq!([search("%27%20OR%201"), search("")], [json!([]), json!([])]);
}
