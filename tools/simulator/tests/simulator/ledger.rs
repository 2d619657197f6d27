//! The ledger's rules at their edges, where drawn amounts seldom fall.

use serde_json::{Value, json};
use simulator::stage::Stage;

use crate::{
    books::{hold, pay},
    scene,
};

const MAX: i64 = (1 << 53) - 1;
const TRANSFERS: &str = "/v1/transfers";
const MERGE: &str = "/v1/customers/new/merge";

/// `mint` and `well` may go negative, and `till` and `safe` may not.
fn ledger_scene(script: impl AsyncFnOnce(&Stage) + 'static) {
    scene("keep", async |stage| {
        for (id, allow_negative) in [("mint", true), ("well", true), ("till", false), ("safe", false)] {
            stage.put(&format!("/v1/accounts/{id}"), json!({"asset": "coins", "allow_negative": allow_negative})).await;
        }
        script(stage).await;
    });
}

/// Returns the transfer's path.
async fn make(stage: &Stage, transfer: Value) -> String {
    stage.start(TRANSFERS, transfer).await
}

async fn balance(stage: &Stage, id: &str) -> Value {
    stage.get(&format!("/v1/accounts/{id}")).await["balance"].take()
}

#[test]
fn a_merge_waits_for_holds_on_either_side_and_for_a_thaw() {
    ledger_scene(async |stage| {
        let (wallet, from) = ("customer:old:coins", json!({"from": "old"}));
        make(stage, pay("mint", wallet, 10)).await;
        for pending in [hold(wallet, "till", 1), hold("mint", wallet, 1)] {
            let path = make(stage, pending).await;
            assert_eq!(stage.refusal(MERGE, from.clone()).await, "holds_pending");
            stage.post(&format!("{path}/rollback"), json!({})).await;
        }
        stage.post(&format!("/v1/accounts/{wallet}/freeze"), json!({})).await;
        assert_eq!(stage.refusal(MERGE, from.clone()).await, "account_frozen");
        stage.post(&format!("/v1/accounts/{wallet}/unfreeze"), json!({})).await;
        stage.post(MERGE, from).await;
        assert_eq!(balance(stage, "customer:new:coins").await, 10);
    });
}

#[test]
fn a_merge_moves_a_debt_and_leaves_one_account_under_both_ids() {
    ledger_scene(async |stage| {
        let (old, new) = ("customer:old:coins", "customer:new:coins");
        let gift = make(stage, pay("mint", old, 10)).await;
        make(stage, pay(old, "till", 7)).await;
        stage.post(&format!("{gift}/reverse"), json!({"allow_debt": true})).await;
        stage.post(MERGE, json!({"from": "old"})).await;
        assert_eq!([balance(stage, old).await, balance(stage, new).await], [-7, -7]);
        assert_eq!(stage.refusal(TRANSFERS, pay(old, new, 1)).await, "same_account");

        let merge = stage.get("/v1/transfers?reference=merge").await["data"][0].take();
        let reversal = format!("{TRANSFERS}/{}/reverse", merge["id"].as_str().unwrap());
        assert_eq!(stage.refusal(&reversal, json!({})).await, "reserved_account");
        make(stage, pay("mint", old, 2)).await;
        assert_eq!(balance(stage, new).await, -5);
    });
}

#[test]
fn room_is_kept_for_a_hold_so_that_its_commit_cannot_overflow() {
    ledger_scene(async |stage| {
        make(stage, pay("mint", "till", 5)).await;
        let path = make(stage, hold("well", "till", MAX - 10)).await;
        assert_eq!(stage.refusal(TRANSFERS, pay("mint", "till", 6)).await, "overflow");
        make(stage, pay("mint", "till", 5)).await;
        assert_eq!(stage.refusal(TRANSFERS, pay("well", "safe", 11)).await, "overflow");
        make(stage, pay("well", "safe", 10)).await;
        stage.post(&format!("{path}/commit"), json!({})).await;
        assert_eq!([balance(stage, "till").await, balance(stage, "well").await], [MAX, -MAX]);
    });
}

#[test]
fn what_is_promised_stays_within_the_limit_whatever_the_balance() {
    ledger_scene(async |stage| {
        make(stage, pay("mint", "well", 100)).await;
        make(stage, hold("well", "till", MAX - 10)).await;
        assert_eq!(stage.refusal(TRANSFERS, hold("well", "safe", 11)).await, "overflow");
        make(stage, hold("well", "safe", 10)).await;

        stage.put("/v1/accounts/spring", json!({"asset": "coins", "allow_negative": true})).await;
        make(stage, hold("spring", "mint", MAX - 10)).await;
        make(stage, pay("mint", "safe", 11)).await;
        assert_eq!(stage.refusal(TRANSFERS, hold("safe", "mint", 11)).await, "overflow");
        make(stage, hold("safe", "mint", 10)).await;
    });
}

#[test]
fn the_legs_on_one_account_are_judged_together_but_a_hold_cannot_spend_its_own_credits() {
    ledger_scene(async |stage| {
        let legs = |out| json!([pay("mint", "till", 10), pay("till", "safe", out)]);
        let held = json!({"legs": legs(10), "hold": {"expires_in_ms": 60_000}});
        assert_eq!(stage.refusal(TRANSFERS, held).await, "insufficient_funds");
        assert_eq!(stage.refusal(TRANSFERS, json!({"legs": legs(11)})).await, "insufficient_funds");
        make(stage, json!({"legs": legs(10)})).await;
        assert_eq!(balance(stage, "safe").await, 10);
    });
}

#[test]
fn reversals_in_parts_add_up_to_the_original_and_no_more() {
    ledger_scene(async |stage| {
        let reversal = make(stage, pay("mint", "till", 10)).await + "/reverse";
        make(stage, pay("mint", "till", 100)).await;
        stage.post(&reversal, json!({"amount": 3})).await;
        stage.post(&reversal, json!({"amount": 2})).await;
        assert_eq!(stage.refusal(&reversal, json!({"amount": 6})).await, "exceeds_original");
        assert_eq!(stage.post(&reversal, json!({})).await["amount"], 5);
        assert_eq!(stage.refusal(&reversal, json!({})).await, "exceeds_original");
        assert_eq!(balance(stage, "till").await, 100);
    });
}

#[test]
fn a_commit_may_take_all_that_is_held_and_be_repeated_but_not_changed() {
    ledger_scene(async |stage| {
        let commit = make(stage, hold("mint", "till", 10)).await + "/commit";
        assert_eq!(stage.refusal(&commit, json!({"amount": 11})).await, "exceeds_hold");
        for _ in 0..2 {
            stage.post(&commit, json!({"amount": 10})).await;
        }
        assert_eq!(stage.refusal(&commit, json!({"amount": 9})).await, "already_committed");
        assert_eq!(balance(stage, "till").await, 10);
    });
}

#[test]
fn a_step_may_spend_what_an_earlier_one_brings_and_no_more() {
    ledger_scene(async |stage| {
        for (amount, status) in [(11, "rolled_back"), (10, "committed")] {
            // The first step's hold raises the version by one.
            let version = stage.get("/v1/accounts/till").await["version"].as_i64().unwrap() + 1;
            let spending = json!({"legs": [pay("till", "safe", amount)], "if_version": {"till": version}});
            let steps = json!([{"transfer": pay("mint", "till", 10)}, {"transfer": spending}]);
            assert_eq!(stage.post("/v1/transactions", json!({"kind": "saga", "steps": steps})).await["status"], status);
        }
        assert_eq!([balance(stage, "till").await, balance(stage, "safe").await], [0, 10]);
    });
}

#[test]
fn a_hold_that_has_ended_says_how() {
    ledger_scene(async |stage| {
        let (released, lapsed) =
            (make(stage, hold("mint", "till", 1)).await, make(stage, hold("mint", "till", 1)).await);
        stage.post(&format!("{released}/rollback"), json!({})).await;
        stage.skip(60_000);
        assert_eq!(stage.refusal(&format!("{released}/commit"), json!({})).await, "already_rolled_back");
        assert_eq!(stage.refusal(&format!("{lapsed}/commit"), json!({})).await, "hold_expired");
    });
}

#[test]
fn a_malformed_reversal_leaves_its_key_free_and_a_sound_one_keeps_its_notes() {
    ledger_scene(async |stage| {
        let reversal = make(stage, pay("mint", "till", 10)).await + "/reverse";
        let malformed = stage.post_with_key("back", &reversal, json!({"amounts": [1, 1]})).await;
        assert_eq!(malformed["code"], "malformed_request");
        let made = stage.post_with_key("back", &reversal, json!({"reference": "r", "metadata": {"why": "late"}})).await;
        assert_eq!([&made["reference"], &made["metadata"]["why"]], ["r", "late"]);
    });
}

#[test]
fn a_batch_cannot_hold_an_item_under_its_own_key() {
    ledger_scene(async |stage| {
        let batch = json!({"transfers": [{"idempotency_key": "both", "legs": [pay("mint", "till", 10)]}]});
        assert_eq!(stage.post_with_key("both", "/v1/transfers/batch", batch).await["code"], "idempotency_key_reused");
        assert_eq!(balance(stage, "till").await, 0);
    });
}

#[test]
fn only_its_flow_can_end_a_flows_hold() {
    ledger_scene(async |stage| {
        stage.put("/v1/admin/participants/away", json!({"url": "http://away.invalid", "paused": true})).await;
        make(stage, pay("mint", "till", 10)).await;
        let (from, to) = (json!({"account": "till"}), json!({"bank": "away", "account": "ann"}));
        stage.post("/v1/bank-transfers", json!({"from": from, "to": to, "amount": 10, "asset": "coins"})).await;
        let held = stage.events().into_iter().rfind(|event| event["type"] == "transfer.pending").unwrap();
        let rollback = format!("{TRANSFERS}/{}/rollback", held["data"]["id"].as_str().unwrap());
        assert_eq!(stage.refusal(&rollback, json!({})).await, "owned_by_flow");
    });
}

#[test]
fn an_erased_customers_account_goes_with_its_money_to_the_stand_in() {
    ledger_scene(async |stage| {
        make(stage, pay("mint", "customer:gone:coins", 10)).await;
        let stand_in = stage.post("/v1/admin/customers/gone/erase", Value::Null).await["id"].take();
        assert_eq!(balance(stage, &format!("customer:{}:coins", stand_in.as_str().unwrap())).await, 10);
        assert_eq!(balance(stage, "customer:gone:coins").await, 0);
    });
}

#[test]
fn what_a_flow_takes_from_stock_cannot_be_reversed_by_a_caller() {
    ledger_scene(async |stage| {
        stage.post("/v1/stock/mug/adjustments", json!({"quantity": 1})).await;
        let order = json!({"lines": [{"sku": "mug", "quantity": 1}], "payment": {"transfer": pay("mint", "till", 5)}});
        stage.post("/v1/orders", order).await;
        let of_stock = |event: &Value| event["type"] == "transfer.committed" && event["data"]["asset"] == "units";
        let taken = stage.events().into_iter().rfind(of_stock).unwrap()["data"].take();
        assert!(taken["flow_id"].is_string(), "{taken}");
        let reversal = format!("{TRANSFERS}/{}/reverse", taken["id"].as_str().unwrap());
        assert_eq!(stage.refusal(&reversal, json!({})).await, "reserved_account");
    });
}

#[test]
fn two_followers_that_wait_for_the_audit_database_copy_each_event_once() {
    ledger_scene(async |stage| {
        let copy = async || stage.post("/v1/admin/audit/snapshots", json!({})).await;
        stage.lock_audit(0);
        copy().await;
        make(stage, pay("mint", "till", 1)).await;
        stage.lock_audit(800);
        let later = async {
            stage.sleep(200).await;
            make(stage, pay("mint", "till", 2)).await;
            copy().await
        };
        futures::future::join(copy(), later).await;
        let id = stage.post("/v1/admin/audit/verify", json!({})).await["id"].take();
        let report = stage.ended(&format!("/v1/admin/audit/verifications/{}", id.as_str().unwrap())).await;
        assert_eq!(report["ok"], true, "{report}");
    });
}
