use appstore::{Environment, ProductKind, Rejection::*, Transaction};
use sandbox::{Flaw, purchase};
use serde_json::{Value, json};

use crate::support::*;

fn read(payload: &Value) -> Result<Transaction, String> {
    let signed = submit(&APPLE.sign(payload), &mut Memory::default()).unwrap();
    assert_eq!(signed.json, payload.to_string());
    signed.fields
}

#[test]
fn each_flaw_is_refused_by_name_even_when_the_genuine_chain_is_known() {
    let (payload, mut memory) = (purchase::subscription("pro"), Memory::default());
    submit(&APPLE.sign(&payload), &mut memory).unwrap();
    for (flaw, cause) in [
        (Flaw::OtherRoot, "another root"),
        (Flaw::LeafWithoutExtension, "leaf certificate lacks Apple's extension"),
        (Flaw::IntermediateWithoutExtension, "intermediate certificate lacks Apple's extension"),
        (Flaw::AlgNone, "alg is \"none\""),
        (Flaw::ForgedSignature, "forged"),
        (Flaw::AlteredPayload, "altered"),
        (Flaw::ExpiredLeaf, "expired"),
    ] {
        assert_refused(submit(&APPLE.with_flaw(flaw).sign(&payload), &mut memory), InvalidSignature, cause);
    }
    assert_eq!(memory.admissions, 1, "no flaw should reach the costly checks of a chain");
}

#[test]
fn another_app_is_refused_before_any_chain_is_looked_at() {
    let payload = edited(purchase::subscription("pro"), json!({ "bundleId": "com.other\n".repeat(1000) }));
    let mut memory = Memory::default();
    let result = submit(&APPLE.sign(&payload), &mut memory);
    assert!(result.as_ref().is_err_and(|why| why.to_string().len() < 200 && !why.to_string().contains('\n')));
    assert_refused(result, WrongApp, "com.other");
    assert_eq!(memory.recalls, 0);
}

#[test]
fn local_payloads_need_the_development_setting_which_loosens_nothing_else() {
    let from =
        |environment| unsigned(&[], &edited(purchase::subscription("pro"), json!({ "environment": environment })));
    let lax = |jws: String| trusting(&APPLE, true).transaction(&jws, 0, &mut Memory::default());
    for local in [Environment::Xcode, Environment::LocalTesting] {
        assert_refused(submit(&from(local), &mut Memory::default()), NotSignedByApple, local.as_str());
        assert_eq!(lax(from(local)).unwrap().fields.unwrap().environment, local);
    }
    for real in [Environment::Production, Environment::Sandbox] {
        assert_refused(lax(from(real)), InvalidSignature, "three certificates");
    }
}

#[test]
fn an_oversized_payload_is_not_decoded() {
    assert_refused(submit(&"a".repeat(1 << 20), &mut Memory::default()), Malformed, "longer than");
}

#[test]
fn each_product_type_has_its_kind_and_an_unknown_one_is_accepted() {
    let novel = json!({ "type": "Rental", "transactionReason": "GIFT", "offerType": "NEW", "novelty": [1] });
    for (payload, kind) in [
        (purchase::subscription("a"), ProductKind::AutoRenewing),
        (purchase::non_renewing("a"), ProductKind::NonRenewing),
        (purchase::consumable("a", 3), ProductKind::Consumable),
        (purchase::non_consumable("a"), ProductKind::NonConsumable),
        (edited(purchase::non_consumable("a"), novel), ProductKind::Unknown),
    ] {
        assert_eq!(read(&payload).unwrap().kind, kind);
    }
}

#[test]
fn a_genuine_payload_that_cannot_be_used_names_the_field() {
    for (field, value) in [
        ("transactionId", Value::Null),
        ("expiresDate", Value::Null),
        ("signedDate", Value::Null),
        ("environment", json!("Staging")),
        ("quantity", json!(-1)),
        ("revocationDate", json!("yesterday")),
        ("purchaseDate", json!(i64::MAX)),
    ] {
        let why = read(&edited(purchase::subscription("pro"), json!({ field: value }))).unwrap_err();
        assert!(why.contains(field), "{why}");
    }
}

#[test]
fn a_token_is_lowered_and_an_empty_one_is_none() {
    let token = |token| read(&edited(purchase::subscription("pro"), json!({ "appAccountToken": token }))).unwrap();
    assert_eq!(token("7E3FB20B-4CDB").app_account_token.as_deref(), Some("7e3fb20b-4cdb"));
    assert_eq!(token("").app_account_token, None);
}

#[test]
fn the_stored_form_is_stable_and_skips_what_is_absent() {
    let payload = json!({
        "bundleId": sandbox::BUNDLE_ID, "environment": "Sandbox", "transactionId": "2", "originalTransactionId": "1",
        "productId": "pro", "type": "Non-Consumable", "purchaseDate": 10, "signedDate": 20,
        "offerDiscountType": "FREE_TRIAL",
    });
    let stored = json!({
        "bundle_id": sandbox::BUNDLE_ID, "environment": "Sandbox", "id": "2", "original_id": "1", "product_id": "pro",
        "kind": "non_consumable", "quantity": 1, "purchased_ms": 10, "signed_ms": 20, "free_trial": true,
    });
    let transaction = read(&payload).unwrap();
    assert_eq!(json!(transaction), stored);
    assert_eq!(serde_json::from_value::<Transaction>(stored).unwrap(), transaction);
}
