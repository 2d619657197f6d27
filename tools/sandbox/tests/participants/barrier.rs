use sandbox::participants::{Funds, Payments};
use serde_json::json;

use crate::caller::{NEW_YEAR_MS, ask, call, payment, secret, signed};

fn payments() -> Payments {
    let payments = Payments::new();
    payments.open_account("ann", 100);
    payments
}

#[test]
fn every_order_of_five_arrivals_matches_a_model() {
    for order in 0..3_usize.pow(5) {
        let payments = payments();
        let (mut tried, mut confirmed, mut cancelled) = (false, false, false);
        let paths: Vec<_> = (0..5).map(|at| ["authorize", "capture", "void"][order / 3_usize.pow(at) % 3]).collect();
        for &path in &paths {
            let (done, allowed) = match path {
                "authorize" => (&mut tried, !cancelled),
                "capture" => (&mut confirmed, tried && !cancelled),
                _ => (&mut cancelled, !confirmed),
            };
            *done |= allowed;
            let expected = if *done { 200 } else { 409 };
            assert_eq!(ask(&payments, call(path, "g", &payment(30))).0, expected, "{path} in {paths:?}");
            let frozen = if tried && !confirmed && !cancelled { 30 } else { 0 };
            assert_eq!(payments.funds("ann"), Funds { balance: if confirmed { 70 } else { 100 }, frozen }, "{paths:?}");
        }
        assert_eq!(payments.calls().len(), 5);
    }
}

#[test]
fn a_refund_before_its_charge_gives_nothing_and_turns_the_charge_away() {
    let payments = payments();
    assert_eq!(ask(&payments, call("refund", "g", &payment(30))).0, 200);
    assert_eq!(ask(&payments, call("charge", "g", &payment(30))), (409, json!({"error": "already_undone"})));
    assert_eq!(payments.funds("ann").balance, 100);
    assert_eq!(payments.ops("g"), ["compensate", "action"]);
}

#[test]
fn a_refusal_outlives_its_cause_and_leaves_nothing_to_undo() {
    let payments = payments();
    let charged = ask(&payments, call("charge", "first", &payment(80)));
    assert_eq!(charged, (200, json!({"charge_id": "ch_first_01", "amount": 80})));
    let refused = ask(&payments, call("charge", "second", &payment(80)));
    assert_eq!(refused, (409, json!({"error": "insufficient_funds"})));
    assert_eq!(ask(&payments, call("refund", "first", &payment(80))).0, 200);

    assert_eq!(ask(&payments, call("charge", "first", &payment(80))), charged);
    assert_eq!(ask(&payments, call("charge", "second", &payment(80))), refused);
    assert_eq!(ask(&payments, call("refund", "second", &payment(80))).0, 200);
    assert_eq!(payments.funds("ann").balance, 100);
}

#[test]
fn a_bad_body_is_refused_and_can_be_cancelled() {
    let payments = payments();
    for (index, body) in
        [payment(0), payment(-1), json!({"account": "ann", "amount": 1.5}), json!(null)].iter().enumerate()
    {
        assert_eq!(ask(&payments, call("authorize", &index.to_string(), body)).0, 409, "{body}");
        assert_eq!(ask(&payments, call("void", &index.to_string(), body)).0, 200, "{body}");
    }
    assert_eq!(payments.funds("ann"), Funds { balance: 100, frozen: 0 });
}

#[test]
fn a_marker_in_a_file_survives_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Payments::open(&folder.path().join("payments.db")).unwrap();
    open().open_account("ann", 100);
    assert_eq!(ask(&open(), call("void", "g", &payment(30))).0, 200);
    assert_eq!(ask(&open(), call("authorize", "g", &payment(30))), (409, json!({"error": "already_undone"})));
}

#[test]
fn only_a_call_signed_for_this_purpose_reaches_the_barrier() {
    let payments = payments();
    payments.set_secret(&secret("right")).unwrap();
    let charge = || call("charge", "g", &payment(30));
    let good = || signed(charge(), "right", NEW_YEAR_MS);
    let mut redirected = good();
    *redirected.uri_mut() = call("refund", "g", &payment(30)).uri().clone();
    for (bad, reason) in [
        (charge(), "unsigned"),
        (signed(charge(), "wrong", NEW_YEAR_MS), "bad_signature"),
        (good().map(|_| payment(1).to_string().into()), "bad_signature"),
        (signed(charge(), "right", NEW_YEAR_MS - 301_000), "stale_signature"),
        (redirected, "signed_for_another_call"),
    ] {
        assert_eq!(ask(&payments, bad), (401, json!({"error": reason})));
    }
    assert_eq!(ask(&payments, good()).0, 200);
    assert_eq!(payments.funds("ann").balance, 70);
}
