//! The ledger's rows as the audit reads and repairs them, when they are damaged.

use ledger::for_audit::{self, Account, TransferNumber};
use once::{journal, params};
use serde_json::json;

use crate::{
    books::{act, books, hold, make, pay},
    each,
    rig::Rig,
};

#[test]
fn an_event_whose_transfer_did_not_end_as_it_says_has_no_effects() {
    books(async |rig| {
        act(rig, &make(rig, hold("mint", "till", 5)).await, "commit", json!({"amount": 3})).await;
        act(rig, &make(rig, hold("mint", "till", 7)).await, "rollback", json!({})).await;
        let effects =
            async || json!(rig.read(|tx| journal::after(tx, 1, 9).map(|it| for_audit::effects(tx, &it))).await);
        assert_eq!(effects().await, json!([[], [[1, 2, 0, 5]], [[1, 2, 3, -5]], [[1, 2, 0, 7]], [[1, 2, 0, -7]]]));
        rig.execute("UPDATE transfers SET status = 3 - status");
        assert_eq!(effects().await, json!([[], [[1, 2, 0, 5]], null, [[1, 2, 0, 7]], null]));
    });
}

#[test]
fn a_hold_is_open_only_while_its_status_deadline_and_amounts_are_untouched() {
    for damage in ["status = 1", "due_at = NULL", r#"legs = replace(legs, '"amount":5', '"amount":6')"#] {
        books(async |rig| {
            make(rig, hold("mint", "till", 5)).await;
            let number: TransferNumber =
                rig.read(|tx| tx.scalar("SELECT number FROM transfers", params![])).await.unwrap();
            assert!(rig.read(|tx| Ok(for_audit::is_open_hold(tx, number))).await);
            rig.execute(&format!("UPDATE transfers SET {damage}"));
            assert!(!rig.read(|tx| Ok(for_audit::is_open_hold(tx, number))).await, "{damage}");
        });
    }
}

async fn till(rig: &Rig) -> Account {
    rig.read(|tx| tx.require(&"till".to_owned())).await
}

#[test]
fn entries_are_summed_even_past_the_databases_integers() {
    books(async |rig| {
        make(rig, json!({"legs": [pay("mint", "till", 1), pay("mint", "till", 1)]})).await;
        rig.execute(&format!("UPDATE entries SET amount = {}", i64::MAX));
        let number = till(rig).await.number;
        assert_eq!(rig.read(|tx| for_audit::sum_of_entries(tx, number)).await, 2 * i128::from(i64::MAX));
    });
}

#[test]
fn a_correction_mends_the_account_and_also_its_statement_if_the_entries_are_sound() {
    for (entries_are_sound, balances) in [(true, [5, 6]), (false, [5, 106])] {
        books(async |rig| {
            make(rig, pay("mint", "till", 5)).await;
            rig.execute("UPDATE accounts SET balance = 105, held = 20, incoming = 3 WHERE id = 'till'");
            make(rig, pay("mint", "till", 1)).await;
            rig.commit(move |tx| for_audit::correct(tx, &"till".into(), [100, 20, 3], entries_are_sound)).await;
            let Account { balance, held, incoming, version, .. } = till(rig).await;
            assert_eq!([balance, held, incoming, version], [6, 0, 0, 3]);
            assert_eq!(each(&rig.get("/v1/accounts/till/entries").await["data"], "balance"), json!(balances));
        });
    }
}
