//! The holds that a flow makes on the ledger.

use ledger::{AccountId, Amount, Asset, Move, Posting, for_flows};
use serde_json::json;

use crate::books::{act, books};

fn account(id: &str) -> AccountId {
    id.to_owned().try_into().unwrap()
}

fn posting(from: &str, to: &str, units: i128) -> Posting {
    let moves = vec![Move { from: account(from), to: account(to), amount: Amount::new(units).unwrap() }];
    Posting { moves, ..Posting::default() }
}

#[test]
fn what_a_flow_moves_from_or_to_a_bank_cannot_be_reversed_by_a_caller() {
    const BANK: &str = "system:bank:coins";
    books(async |rig| {
        for (from, to) in [(BANK, "mint"), ("mint", BANK)] {
            let made = rig.commit(move |tx| {
                ledger::open_system_account(tx, "bank", &Asset::try_from("coins".to_owned()).unwrap())?;
                let id = for_flows::hold(tx, "flow", posting(from, to, 5), &[]).unwrap();
                for_flows::end(tx, &[id], true).unwrap();
                Ok(json!({"id": id}))
            });
            assert_eq!(act(rig, &made.await, "reverse", json!({})).await["code"], "reserved_account");
        }
    });
}

#[test]
fn a_later_step_that_is_stale_and_also_short_of_funds_is_refused_as_stale() {
    books(async |rig| {
        let refusal = rig.node.read(|tx| {
            let earlier = for_flows::hold(tx, "flow", posting("mint", "till", 5), &[])?;
            let stale = Posting { if_version: [(account("till"), 99)].into(), ..posting("till", "mint", 6) };
            for_flows::hold(tx, "flow", stale, &[earlier])
        });
        assert_eq!(once::Problem::from(refusal.await.unwrap_err()).code, "version_mismatch");
    });
}

#[test]
fn stock_is_read_from_its_account() {
    books(async |rig| {
        rig.ask("POST /v1/stock/mug/adjustments", json!({"quantity": 3})).await;
        assert_eq!(rig.get("/v1/stock/mug").await["available"], 3);
    });
}
