use appstore::{Environment, Rejection::*};
use sandbox::{BUNDLE_ID, Flaw, Signer, now_ms, purchase};
use serde_json::{Value, json};

use crate::support::*;

fn subscribed(signer: &Signer, transaction: &Value) -> Value {
    let renewal = purchase::renewal_info(transaction, true);
    signer.notification_payload("SUBSCRIBED", Some("INITIAL_BUY"), transaction, Some(&renewal))
}

#[test]
fn three_layers_are_decoded_with_one_look_at_the_memory() {
    let transaction = purchase::renewal(&purchase::subscription("pro"));
    let renewal = purchase::renewal_info(&transaction, true);
    let body = APPLE.notification("DID_RENEW", None, &transaction, Some(&renewal));
    let mut memory = Memory::default();
    let read = trusting(&APPLE, false).notification(body["signedPayload"].as_str().unwrap(), 0, &mut memory).unwrap();

    assert_eq!((memory.recalls, memory.admissions), (1, 1));
    assert_eq!(
        (read.kind.as_str(), read.subtype, read.environment),
        ("DID_RENEW", None, Some(Environment::Production))
    );
    assert_eq!(read.transaction.unwrap().fields.unwrap().is_renewal, Some(true));
    assert!(read.renewal.unwrap().fields.unwrap().auto_renew);
    let data = &serde_json::from_str::<Value>(&read.json).unwrap()["data"];
    assert_eq!((&data["signedTransactionInfo"], &data["signedRenewalInfo"]), (&transaction, &renewal));
}

#[test]
fn a_flaw_in_any_one_layer_refuses_the_whole() {
    let transaction = purchase::subscription("pro");
    let sound = subscribed(&APPLE, &transaction);
    for (flaw, cause) in [(Flaw::ForgedSignature, "forged"), (Flaw::OtherRoot, "root"), (Flaw::ExpiredLeaf, "expired")]
    {
        let flawed = APPLE.with_flaw(flaw);
        let outer = trusting(&APPLE, false).notification(&flawed.sign(&sound), now_ms(), &mut Memory::default());
        assert_refused(outer, InvalidSignature, cause);
        for layer in ["signedTransactionInfo", "signedRenewalInfo"] {
            let mut payload = sound.clone();
            payload["data"][layer] = subscribed(&flawed, &transaction)["data"][layer].take();
            assert_refused(notify(&payload), InvalidSignature, cause);
        }
    }
}

#[test]
fn the_layers_may_have_different_leaves() {
    let read = notify(&subscribed(&APPLE.with_new_leaf(), &purchase::subscription("pro"))).unwrap();
    assert_eq!(read.transaction.unwrap().fields.unwrap().product_id, "pro");
}

#[test]
fn the_apple_id_must_be_ours_in_production_only() {
    for apple_id in [json!(1235), Value::Null] {
        let from = |environment: &str| {
            let mut payload = APPLE.notification_payload("TEST", None, &Value::Null, None);
            payload["data"] = json!({ "bundleId": BUNDLE_ID, "environment": environment, "appAppleId": apple_id });
            notify(&payload)
        };
        assert_refused(from("Production"), WrongApp, "appAppleId");
        assert_eq!(from("Sandbox").unwrap().environment, Some(Environment::Sandbox));
    }
}

#[test]
fn a_nested_transaction_must_be_for_the_same_app() {
    let mut payload = subscribed(&APPLE, &edited(purchase::subscription("pro"), json!({ "bundleId": "com.other" })));
    payload["data"]["bundleId"] = BUNDLE_ID.into();
    assert_refused(notify(&payload), WrongApp, "com.other");
}

#[test]
fn an_xcode_notification_cannot_speak_for_a_real_purchase() {
    let mut payload = subscribed(&APPLE, &purchase::subscription("pro"));
    payload["data"]["environment"] = "Xcode".into();
    let result = trusting(&APPLE, true).notification(&unsigned(&[], &payload), now_ms(), &mut Memory::default());
    assert_refused(result, Malformed, "is from Production");
}

#[test]
fn unknown_types_sections_and_environments_are_accepted() {
    for section in ["unclaimInfo", "somethingNew"] {
        let signed = APPLE.sign(&purchase::consumable("coins", 2));
        let payload = json!({
            "notificationType": "NOVEL", "subtype": "NEWER", "notificationUUID": "1", "signedDate": 5,
            section: { "bundleId": BUNDLE_ID, "environment": "Staging", "signedTransactionInfo": signed },
        });
        let read = notify(&payload).unwrap();
        assert_eq!((read.kind.as_str(), read.subtype.as_deref(), read.environment), ("NOVEL", Some("NEWER"), None));
        assert_eq!(read.transaction.unwrap().fields.unwrap().quantity, 2);
    }
}

#[test]
fn a_transaction_and_a_notification_cannot_pass_for_each_other() {
    let transaction = purchase::subscription("pro");
    assert_refused(notify(&transaction), Malformed, "notificationUUID");
    assert_refused(
        submit(&APPLE.sign(&subscribed(&APPLE, &transaction)), &mut Memory::default()),
        Malformed,
        "bundleId",
    );
}
