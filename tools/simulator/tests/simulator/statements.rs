//! Banks' statements.

use serde_json::json;

use crate::scene;

#[test]
fn more_copies_of_a_stray_line_than_one_step_takes_are_each_reported_once() {
    scene("keep", async |stage| {
        stage.put("/v1/admin/participants/bank", json!({"url": "http://bank.invalid"})).await;
        for (fees, new) in [(700, 703), (1_100, 400)] {
            let rows = "2020-01-01,bob,-3.00,EUR,Fee\n".repeat(fees) + &"2020-01-02,bob,1.00,EUR,Interest\n".repeat(3);
            let file = format!("date,account,amount,currency,description\n{rows}");
            let id = stage.post("/v1/admin/participants/bank/statements", json!(file)).await["id"].take();
            let report = stage.ended(&format!("/v1/admin/statements/{}", id.as_str().unwrap())).await;
            assert_eq!([&report["checked"], &report["unrepaired"], &report["new"]], [fees + 3, fees + 3, new]);
        }
    });
}
