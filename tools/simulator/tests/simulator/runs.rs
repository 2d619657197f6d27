//! Runs against a server API that is obstructive, late or only limited.

use serde_json::{Value, json};
use simulator::{
    load,
    stage::{DAY_MS, IMPORTS, Stage, TEST_NOTIFICATIONS, period},
};

use crate::{each, edited, holdings, scene};

/// The customer has a first period, and only Apple knows of its renewal.
async fn miss_a_renewal(stage: &Stage, customer: &str, id: usize, environment: &str) {
    let periods = [period(id, 0, "pro", -31..-1), period(id, 1, "pro", -1..29)];
    let periods = periods.map(|it| edited(it, json!({"environment": environment})));
    periods.iter().for_each(|it| stage.apple().record(customer, it, None));
    stage.submit(customer, &periods[0]).await;
}

async fn has_pro(stage: &Stage, customer: &str) -> bool {
    holdings(stage, customer).await[0] == json!(["pro"])
}

fn unrepaired(run: &Value) -> Vec<&str> {
    let differences = run["differences"].as_array().unwrap().iter().filter(|it| it["repaired"] == false);
    differences.map(|it| it["kind"].as_str().unwrap()).collect()
}

#[test]
fn an_outage_of_the_sandbox_alone_is_reported_and_production_is_still_repaired() {
    // More than the unanswered accounts that would fail a run in Production.
    const TESTERS: usize = 20;
    scene("keep", async |stage| {
        for number in 1..=TESTERS {
            miss_a_renewal(stage, &format!("tester-{number}"), number * 10, "Sandbox").await;
        }
        miss_a_renewal(stage, "buyer", 1_000, "Production").await;
        stage.tamper(|request, reply| reply.status = if request.sandbox { 503 } else { reply.status });
        let run = stage.reconcile().await;
        assert_eq!((&run["status"], unrepaired(&run)), (&json!("done"), vec!["unanswered"; TESTERS + 1]));
        assert!(has_pro(stage, "buyer").await && !has_pro(stage, "tester-1").await);

        stage.tamper(|_, _| {});
        let run = stage.reconcile().await;
        assert_eq!((&run["repaired"], &run["unrepaired"]), (&json!(TESTERS), &json!(0)));
    });
}

#[test]
fn a_cursor_that_apple_repeats_is_reported_and_the_other_accounts_go_on() {
    scene("keep", async |stage| {
        miss_a_renewal(stage, "stuck", 10, "Production").await;
        miss_a_renewal(stage, "other", 20, "Production").await;
        stage.tamper(|request, reply| {
            if request.path.contains("/history/1") {
                let page = json!({"hasMore": true, "revision": "same", "signedTransactions": []});
                (reply.status, reply.body) = (200, page.to_string().into_bytes());
            }
        });
        let run = stage.reconcile().await;
        assert_eq!((&run["status"], unrepaired(&run)), (&json!("done"), vec!["unreadable_page"]));
        assert!(has_pro(stage, "other").await && !has_pro(stage, "stuck").await);

        stage.tamper(|_, _| {});
        assert_eq!(each(&stage.reconcile().await["differences"], "kind"), json!(["missing_period"]));
    });
}

#[test]
fn a_walk_begins_again_once_if_apple_refuses_its_cursor() {
    scene("keep", async |stage| {
        miss_a_renewal(stage, "c", 10, "Production").await;
        stage.tamper(|request, reply| {
            if request.path.contains("/history/1") {
                let (status, body) = if request.path.contains("revision=") {
                    (400, json!({"errorCode": 4000005}))
                } else {
                    (200, json!({"hasMore": true, "revision": "refused", "signedTransactions": []}))
                };
                (reply.status, reply.body) = (status, body.to_string().into_bytes());
            }
        });
        let run = stage.reconcile().await;
        assert_eq!((&run["status"], unrepaired(&run)), (&json!("done"), vec!["unreadable_page"]));
        // A page of notifications in each environment, and twice the two pages.
        assert_eq!(run["calls_to_apple"], 2 + 2 * 2);

        stage.tamper(|_, _| {});
        assert_eq!(each(&stage.reconcile().await["differences"], "kind"), json!(["missing_period"]));
    });
}

#[test]
fn a_run_that_apple_limits_for_three_days_fails_and_makes_way_for_the_next() {
    scene("keep", async |stage| {
        miss_a_renewal(stage, "c", 10, "Production").await;
        stage.tamper(|_, reply| reply.status = 429);
        let path = stage.start_reconciliation().await;
        stage.skip(3 * DAY_MS - 60_000);
        stage.sleep(30_000).await;
        assert_eq!(stage.get(&path).await["status"], "running");
        let run = stage.ended(&path).await;
        assert!(run["status"] == "failed" && run["error"].as_str().unwrap().contains("three days"), "{run}");
        assert_eq!(stage.events().iter().filter(|event| event["type"] == "reconciliation.failed").count(), 1);

        stage.tamper(|_, _| {});
        assert_eq!(stage.reconcile().await["status"], "done");
        assert!(has_pro(stage, "c").await);
    });
}

#[test]
fn waiting_for_a_test_notification_keeps_to_apples_one_call_a_second() {
    scene("keep", async |stage| {
        stage.tamper(|request, reply| {
            assert_ne!(reply.status, 429);
            reply.status = if request.method == "GET" { 500 } else { reply.status };
        });
        let run = stage.ended(&stage.start(TEST_NOTIFICATIONS, json!({})).await).await;
        assert_eq!((&run["status"], &run["calls_to_apple"]), (&json!("failed"), &json!(8)));
    });
}

#[test]
fn a_reconciliation_makes_two_calls_a_subscriber_and_none_is_over_apples_limits() {
    let phases = load::measure(150).unwrap();
    assert_eq!(phases.iter().map(|phase| phase.refused).collect::<Vec<_>>(), [0; 3]);
    // The live customer has an account too, and each environment has a page of notifications.
    let run = &phases[2].run;
    assert_eq!((&run["calls_to_apple"], &run["repaired"]), (&json!(2 * 151 + 2), &json!(5)));
}

#[test]
fn a_sandbox_purchase_that_a_reconciliation_confirms_outweighs_an_older_refund_and_is_not_prolonged() {
    scene("keep", async |stage| {
        let bought = edited(period(10, 0, "pro", -1..29), json!({"environment": "Sandbox"}));
        let signed_ms = bought["signedDate"].as_i64().unwrap();
        stage.apple().record("c", &bought, None);
        stage.submit("c", &bought).await;
        stage.skip(6 * DAY_MS);
        stage.reconcile().await;
        let reversed_since = edited(bought, json!({"revocationDate": signed_ms, "signedDate": signed_ms + 1}));
        stage.notify("REFUND", &reversed_since).await;
        assert!(has_pro(stage, "c").await);
        stage.skip(2 * DAY_MS);
        assert!(!has_pro(stage, "c").await);
    });
}

#[test]
fn an_import_makes_fewer_queries_than_it_has_rows() {
    const ROWS: usize = 600;
    scene("keep", async |stage| {
        let rows: String = (0..ROWS).map(|index| format!("c{index},1,2,3,4,5\n")).collect();
        let file = format!("customer_id,balance:coins,balance:b,balance:c,balance:d,balance:e\n{rows}");
        for customers in ["new", "known"] {
            let before = stage.statements_run();
            let run = stage.import(&file).await;
            let statements = stage.statements_run() - before;
            assert!(statements < ROWS, "{statements} for {customers} customers");
            assert_eq!((&run["checked"], &run["unrepaired"]), (&json!(ROWS), &json!(0)));
            assert_eq!(stage.get("/v1/accounts/system:opening:e").await["balance"], -5 * ROWS as i64);
        }
    });
}

#[test]
fn an_import_with_an_unknown_query_is_refused_and_pays_nothing() {
    scene("keep", async |stage| {
        let file = json!("customer_id,balance:coins\nc,5\n");
        assert_eq!(stage.refusal(&format!("{IMPORTS}?dry_run=true"), file).await, "malformed_request");
        stage.sleep(5_000).await;
        assert_eq!(holdings(stage, "c").await[1], 0);
    });
}
