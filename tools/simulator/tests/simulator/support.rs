//! Erasing, and entitlements that are set by hand.

use serde_json::{Value, json};
use simulator::stage::{Stage, period};

use crate::{each, edited, holdings, scene};

async fn erase(stage: &Stage, id: &str) -> String {
    stage.post(&format!("/v1/admin/customers/{id}/erase"), Value::Null).await["id"].as_str().unwrap().into()
}

async fn timeline(stage: &Stage, id: &str) -> Value {
    stage.get(&format!("/v1/admin/customers/{id}/timeline")).await["data"].take()
}

#[test]
fn importing_an_erased_customer_again_pays_nothing_and_reports_their_lines() {
    scene("keep", async |stage| {
        stage.apple().record("family", &period(10, 0, "pro", -1..29), None);
        stage.apple().record("family", &period(20, 0, "basic", -1..29), None);
        let file = "customer_id,transaction_id,balance:coins\ngone,10,250\nalias,,5\nstays,20,40\n";
        stage.import(file).await;
        stage.post("/v1/customers/gone/merge", json!({"from": "alias"})).await;
        let stand_in = erase(stage, "gone").await;

        let again = stage.import(file).await;
        assert_eq!(stage.get("/v1/accounts/system:opening:coins").await["balance"], -295);
        assert_eq!(each(&again["differences"], "kind"), json!(["erased_customer", "erased_customer"]));
        assert_eq!(each(&again["differences"], "line"), json!([2, 3]));
        assert_eq!(holdings(stage, &stand_in).await[1], 355);
        assert_eq!(holdings(stage, "stays").await, json!([["basic"], 140]));
    });
}

#[test]
fn the_id_that_stands_in_for_an_erased_customer_shows_their_timeline_and_purchases() {
    scene("keep", async |stage| {
        stage.submit("gone", &period(10, 0, "pro", -1..29)).await;
        let stand_in = erase(stage, "gone").await;
        assert_eq!(each(&timeline(stage, &stand_in).await, "type"), json!(["purchase.granted", "customer.erased"]));
        let owned = stage.get(&format!("/v1/admin/purchases?customer_id={stand_in}")).await;
        assert_eq!(each(&owned["data"], "transaction_id"), json!(["10"]));
        assert_eq!(timeline(stage, "gone").await, json!([]));
    });
}

#[test]
fn erasing_the_stand_in_is_refused_and_a_refund_still_finds_the_credits() {
    scene("keep", async |stage| {
        let bought = period(10, 0, "pro", -1..29);
        stage.submit("gone", &bought).await;
        let stand_in = erase(stage, "gone").await;
        assert_eq!(stage.refusal(&format!("/v1/admin/customers/{stand_in}/erase"), Value::Null).await, "not_found");
        let later_ms = bought["signedDate"].as_i64().unwrap() + 1;
        stage.notify("REFUND", &edited(bought, json!({"revocationDate": later_ms, "signedDate": later_ms}))).await;
        assert_eq!(stage.customer(&stand_in).await["balances"], json!({"coins": 0}));
    });
}

#[test]
fn a_transaction_id_that_both_environments_have_is_listed_a_page_at_a_time() {
    scene("keep", async |stage| {
        for environment in ["Production", "Sandbox"] {
            stage.submit("c", &edited(period(10, 0, "pro", -1..29), json!({"environment": environment}))).await;
        }
        let path = "/v1/admin/purchases?transaction_id=10&limit=1";
        let first = stage.get(path).await;
        let second = stage.get(&format!("{path}&after={}", first["next"].as_str().unwrap())).await;
        assert_eq!([&first, &second].map(|page| &page["data"][0]["environment"]), ["Production", "Sandbox"]);
        assert!(second["next"].is_null());
    });
}

#[test]
fn ending_a_grant_early_tells_of_its_end_once_and_of_no_new_grant() {
    scene("keep", async |stage| {
        for (year, reason) in [(2001, "none to end"), (2040, "goodwill"), (2001, "a mistake"), (2002, "again")] {
            let body = json!({"active": true, "until": format!("{year}-01-01T00:00:00Z"), "reason": reason});
            stage.put("/v1/admin/customers/c/entitlements/pro", body).await;
            stage.sleep(20_000).await;
        }
        let told = timeline(stage, "c").await;
        assert_eq!(each(&told, "type"), json!(["customer.entitlement_granted", "customer.override_ended"]));
        assert_eq!(each(&told, "reason"), json!(["goodwill", "a mistake"]));
        assert_eq!(told[1]["data"]["entitlements"]["pro"]["active"], false);
    });
}
