use std::mem::discriminant;

use appstore::{
    ProductKind, Transaction,
    legacy::{Receipt, Verdict, read_reply, request_body},
};
use sandbox::{AppStore, SHARED_SECRET, purchase};
use serde_json::{Value, json};

use crate::support::*;

fn verdict(reply: Value) -> Verdict {
    read_reply(reply.to_string().as_bytes(), 99)
}

fn valid(verdict: Verdict) -> Receipt {
    let Verdict::Valid(receipt) = verdict else { panic!("{verdict:?}") };
    receipt
}

/// One purchase as each of the two lists shows it.
fn listed(in_app: Value, latest: Value) -> Verdict {
    let entry =
        json!({ "transaction_id": "2", "original_transaction_id": "1", "product_id": "a", "purchase_date_ms": "5" });
    verdict(json!({
        "status": 0, "environment": "Production",
        "receipt": { "bundle_id": "com.example", "in_app": [edited(entry.clone(), in_app)] },
        "latest_receipt_info": [edited(entry, latest)],
    }))
}

#[test]
fn a_receipt_tells_the_same_story_as_the_signed_transactions() {
    let store = AppStore::start().unwrap();
    let first = edited(purchase::offer_code("pro"), json!({ "appAccountToken": "AB-12" }));
    let payloads = [purchase::refund(&first), purchase::consumable("coins", 3), purchase::renewal(&first)];
    let retrying = json!({ "isInBillingRetryPeriod": true, "gracePeriodExpiresDate": 77 });
    let info = edited(purchase::renewal_info(&first, false), retrying);
    let body = request_body(&store.legacy_receipt(&[&payloads[..], &[info]].concat()), Some(SHARED_SECRET));
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let reply = agent.post(format!("{}/verifyReceipt", store.url())).send(&body).unwrap().into_body().read_to_vec();
    let receipt = valid(read_reply(&reply.unwrap(), 0));

    assert_eq!(receipt.transactions.len(), payloads.len());
    for (legacy, payload) in receipt.transactions.iter().zip(&payloads) {
        let signed = submit(&APPLE.sign(payload), &mut Memory::default()).unwrap().fields.unwrap();
        assert!(legacy.signed_ms >= signed.signed_ms);
        let kind = if signed.expires_ms.is_some() { ProductKind::AutoRenewing } else { ProductKind::Unknown };
        let (signed_ms, revocation_percentage, is_renewal) = (legacy.signed_ms, None, None);
        let expected =
            Transaction { kind, signed_ms, revocation_percentage, is_renewal, price: None, currency: None, ..signed };
        assert_eq!(legacy, &expected);
    }
    let [renewal] = &receipt.renewals[..] else { panic!("{:?}", receipt.renewals) };
    assert_eq!((renewal.auto_renew, renewal.in_billing_retry, renewal.grace_until_ms), (false, true, Some(77)));
}

#[test]
fn only_a_known_refusal_is_final() {
    let (retry, invalid) = (Verdict::Retry(String::new()), Verdict::Invalid(String::new()));
    for (reply, expected) in [
        (json!({ "status": 21002 }), &Verdict::Unreadable(String::new())),
        (json!({ "status": 21004 }), &Verdict::WrongSecret),
        (json!({ "status": 21007 }), &Verdict::AskSandbox),
        (json!({ "status": 21008 }), &Verdict::AskProduction),
        (json!({ "status": 21003 }), &invalid),
        (json!({ "status": 21010 }), &invalid),
        (json!({ "status": 21100, "is-retryable": 0 }), &invalid),
        (json!({ "status": 21199, "is_retryable": false }), &invalid),
        (json!({ "status": 0, "receipt": { "bid": "com.example" } }), &invalid),
        (json!({ "status": 21199, "is_retryable": true }), &retry),
        (json!({ "status": 21100 }), &retry),
        (json!({ "status": 21005 }), &retry),
        (json!({ "status": 21009 }), &retry),
        (json!({ "status": 29999 }), &retry),
        (json!({ "status": 0 }), &retry),
        (json!("<html>"), &retry),
    ] {
        assert_eq!(discriminant(&verdict(reply.clone())), discriminant(expected), "{reply}");
    }
}

#[test]
fn the_latest_list_wins_but_clears_no_revocation() {
    let stale = json!({ "expires_date_ms": "10", "cancellation_date_ms": "7" });
    let receipt = valid(listed(stale, json!({ "expires_date_ms": "20" })));
    let [only] = &receipt.transactions[..] else { panic!("{receipt:?}") };
    assert_eq!((only.expires_ms, only.revoked_ms, only.signed_ms), (Some(20), Some(7), 99));
}

#[test]
fn an_upgrade_is_not_a_refund() {
    let revoked_ms = |latest| valid(listed(json!({}), latest)).transactions[0].revoked_ms;
    let upgraded = json!({ "is_upgraded": "true", "cancellation_date_ms": "7" });
    assert_eq!(revoked_ms(upgraded.clone()), None);
    assert_eq!(revoked_ms(edited(upgraded, json!({ "cancellation_reason": "0" }))), Some(7));
}

#[test]
fn an_unreadable_purchase_is_not_dropped_in_silence() {
    let verdict = listed(json!({}), json!({ "product_id": null }));
    assert!(matches!(&verdict, Verdict::Retry(why) if why.contains("product_id")), "{verdict:?}");
}

#[test]
fn a_request_without_a_secret_has_no_password() {
    assert_eq!(request_body("a\"b", None), br#"{"receipt-data":"a\"b"}"#);
}
