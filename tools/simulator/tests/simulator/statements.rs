//! Banks' statements.

use serde_json::{Value, json};
use simulator::stage::{DAY_MS, Stage};

use crate::{
    each,
    rig::{START_MS, request, rig},
    scene,
};

const BANK: &str = "/v1/admin/participants/bank";

/// Returns the path of its report.
async fn upload(stage: &Stage, query: &str, rows: &str) -> String {
    let file = format!("date,account,amount,currency,description\n{rows}");
    let id = stage.post(&format!("{BANK}/statements?{query}"), json!(file)).await["id"].take();
    format!("/v1/admin/statements/{}", id.as_str().unwrap())
}

/// Reconciles a statement of one day that has no lines.
async fn cover(stage: &Stage, day: &str) -> Value {
    stage.ended(&upload(stage, &format!("from={day}&to={day}"), "").await).await
}

#[test]
fn more_copies_of_a_stray_line_than_one_step_takes_are_each_reported_once() {
    scene("keep", async |stage| {
        stage.put(BANK, json!({"url": "http://bank.invalid"})).await;
        for (fees, new) in [(700, 703), (1_100, 400)] {
            let rows = "2020-01-01,bob,-3.00,EUR,Fee\n".repeat(fees) + &"2020-01-02,bob,1.00,EUR,Interest\n".repeat(3);
            let report = stage.ended(&upload(stage, "", &rows).await).await;
            assert_eq!([&report["checked"], &report["unrepaired"], &report["new"]], [fees + 3, fees + 3, new]);
        }
    });
}

/// From ann to bob. It begins on 1 January 2030, and the bank answers for each side this many days later.
async fn transfer(stage: &Stage, days_to_remit: i64, days_to_settle: i64) {
    stage.put(BANK, json!({"url": "http://bank.invalid", "paused": true, "booking_delay_ms": 0})).await;
    let [from, to] = ["ann", "bob"].map(|account| json!({"bank": "bank", "account": account}));
    let transfer = json!({"from": from, "to": to, "amount": 1, "asset": "EUR"});
    let id = stage.post("/v1/bank-transfers", transfer).await["id"].take();
    let calls = [(days_to_remit, "01", "freeze"), (0, "02", "remit"), (days_to_settle - days_to_remit, "01", "settle")];
    for (days, branch, op) in calls {
        stage.skip(days * DAY_MS);
        let answer = json!({"branch_id": branch, "op": op, "outcome": "done", "reason": "Seen"});
        stage.post(&format!("/v1/admin/flows/{}/settle", id.as_str().unwrap()), answer).await;
    }
    stage.skip(DAY_MS);
}

#[test]
fn a_transfer_over_several_days_is_missing_whichever_statement_comes_last() {
    for days in [[1, 2, 3], [3, 1, 2], [2, 3, 1]] {
        scene("keep", async move |stage| {
            transfer(stage, 2, 2).await;
            for (day, kinds) in days.into_iter().zip([0, 0, 2].map(|count| json!(vec!["missing_at_bank"; count]))) {
                assert_eq!(each(&cover(stage, &format!("2030-01-0{day}")).await["differences"], "kind"), kinds);
            }
        });
    }
}

#[test]
fn one_side_of_a_slow_transfer_is_missing_once_its_own_days_are_covered_in_any_way() {
    for (days_to_remit, later_days) in
        [(0, "from=2030-01-06&to=2030-01-06"), (3, "from=2030-01-02&to=2030-01-06&account=bob")]
    {
        scene("keep", async move |stage| {
            transfer(stage, days_to_remit, 5).await;
            assert_eq!(stage.ended(&upload(stage, later_days, "").await).await["new"], 0);
            assert_eq!(each(&cover(stage, "2030-01-01").await["differences"], "account"), json!(["bob"]));
        });
    }
}

#[test]
fn a_file_that_spells_its_one_account_in_several_ways_covers_that_account_alone() {
    scene("keep", async |stage| {
        stage.put(BANK, json!({"url": "http://bank.invalid"})).await;
        let rows = "2020-01-01,DE89 3704,-3.00,EUR,Fee\n2020-01-02,de893704,-3.00,EUR,Fee\n";
        assert_eq!(stage.ended(&upload(stage, "", rows).await).await["account"], "DE89 3704");
    });
}

#[test]
fn the_daily_fetch_starts_at_the_first_gap_of_the_last_month() {
    let cases: [(&[&str], _); 5] = [
        (&[], "2029-12-31"),
        (&["2029-11-01"], "2029-12-01"),
        (&["2029-12-10", "2029-12-30"], "2029-12-11"),
        (&["2029-11-01", "2029-12-01"], "2029-12-02"),
        (&["2029-11-01", "2029-12-30"], "2029-12-01"),
    ];
    for (covered, from) in cases {
        scene("keep", async move |stage| {
            // Only the days that are asked for matter, so any host that the simulator answers for will do.
            let url = "http://bank.storekit.invalid";
            stage.put(BANK, json!({"url": url})).await;
            for day in covered {
                cover(stage, day).await;
            }
            stage.put(BANK, json!({"url": url, "statement_path": "/statement"})).await;
            stage.post("/v1/drain", Value::Null).await;
            stage.sleep(1_000).await;
            let fetched = &stage.get("/v1/admin/statements").await["data"][0];
            assert_eq!([&fetched["from"], &fetched["to"]], [from, "2029-12-31"], "{covered:?}");
        });
    }
}

#[test]
fn a_correction_stands_though_it_overtakes_the_file_that_it_corrects() {
    scene("keep", async |stage| {
        stage.put(BANK, json!({"url": "http://bank.invalid"})).await;
        let line = |day, amount, voucher| format!("2020-01-0{day},bob,{amount}.00,EUR,ow{voucher:032x}\n");
        let wrong = upload(stage, "", &(0..=3_000).map(|voucher| line(1, 1, voucher)).collect::<String>()).await;
        let corrected = upload(stage, "", &line(1, 2, 3_000)).await;
        let (wrong, corrected) = (stage.ended(&wrong).await, stage.ended(&corrected).await);
        assert!(corrected["finished_at"].as_str() < wrong["finished_at"].as_str());
        let next_day = stage.ended(&upload(stage, "", &line(2, 10, 3_000)).await).await;
        assert_eq!(each(&next_day["differences"], "booked"), json!([1_200]));
    });
}

#[test]
fn statements_that_come_newest_first_do_not_each_look_through_all_later_transfers() {
    rig(async |rig| {
        rig.ask(&format!("PUT {BANK}"), json!({"url": "http://bank.invalid"})).await;
        // Three steps' worth, at noon on the last day.
        let moves: Vec<_> = (0..1_100).map(|n| format!("('bank', {}, 'v{n}')", START_MS - DAY_MS / 2)).collect();
        rig.execute(&format!("INSERT INTO bank_moves VALUES {}", moves.join(",")));
        for (day, steps) in [(31, 3), (30, 3), (29, 1), (28, 1)] {
            let before = rig.statements("SELECT at, voucher");
            let target = format!("POST {BANK}/statements?from=2029-12-{day}&to=2029-12-{day}");
            rig.send(request(&target, &[], "date,account,amount,currency,description\n")).await;
            rig.ask("POST /v1/drain", json!({})).await;
            assert_eq!(rig.statements("SELECT at, voucher") - before, steps, "{day}");
        }
        let statements = rig.host.database.statements.take();
        let slow = statements.iter().find(|statement| statement.starts_with("SELECT ended_at, id")).unwrap();
        let plan = format!("EXPLAIN QUERY PLAN {slow}");
        let plan = rig.host.database.raw.query_row(&plan, [0; 4], |row| row.get::<_, String>(3)).unwrap();
        assert!(plan.contains("slow_bank_transfers"), "{plan}");
    });
}
