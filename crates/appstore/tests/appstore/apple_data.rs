//! The test data of Apple's server library, and two payloads that Apple really signed.
//!
//! The data lives beside the workspace, in `../shared/data`; without it these tests say so and pass.
//! A verifier here serves every environment, so where Apple's refuses the wrong one, ours must name the right one.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use appstore::{App, Chain, Environment, ProductKind, Rejection, Rejection::*, Renewal, Root, Transaction, Verifier};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::support::*;

const NOW_MS: i64 = 1_761_962_975_000;
const YEAR_2042_MS: i64 = 2_280_946_846_000;
const XCODE_APP: &str = "com.example.naturelab.backyardbirds.example";
const TEST_CHAIN: [&str; 3] = ["test/leaf", "test/intermediate", "test/testCA"];

pub struct Data(PathBuf);

impl Data {
    pub fn find() -> Option<Self> {
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
        if !directory.join("apple").is_dir() {
            // Written directly, because the harness hides what a passing test prints.
            let _ = writeln!(std::io::stderr(), "skipped: Apple's test data is absent from {}", directory.display());
            return None;
        }
        Some(Self(directory))
    }

    fn text(&self, path: &str) -> String {
        std::fs::read_to_string(self.0.join(path)).unwrap()
    }

    pub fn model(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(&format!("apple/models/{name}.json"))).unwrap()
    }

    fn der(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.join(format!("apple/certs/{name}.der"))).unwrap()
    }

    fn x5c(&self, names: &[&str]) -> Vec<String> {
        names.iter().map(|name| STANDARD.encode(self.der(name))).collect()
    }

    fn test_root(&self) -> Root {
        Root::from_der(&self.der("test/testCA")).unwrap()
    }
}

fn verifier(root: Root, bundle_id: &str, allow_xcode: bool) -> Verifier {
    Verifier::new(root, vec![App { bundle_id: bundle_id.into(), apple_id: Some(1234) }], allow_xcode)
}

/// The data has no private keys, so a chain shows that it is good by being learnt.
fn check_chain(root: Root, x5c: &[String], at_ms: i64) -> Result<Chain, Rejection> {
    let jws = unsigned(x5c, &json!({ "bundleId": "com.example", "signedDate": at_ms }));
    let mut memory = Memory::default();
    let rejection = verifier(root, "com.example", false).transaction(&jws, 0, &mut memory).unwrap_err();
    memory.chains.into_values().next().ok_or(rejection)
}

/// Reads renewal info as it comes inside a notification.
fn read_renewal(jws: &str, environment: &str) -> Renewal {
    let data = json!({ "bundleId": "com.example", "environment": environment, "signedRenewalInfo": jws });
    let outer = unsigned(&[], &json!({ "notificationType": "TEST", "notificationUUID": "1", "data": data }));
    let read = verifier(Root::apple(), "com.example", true).notification(&outer, NOW_MS, &mut Memory::default());
    read.unwrap().renewal.unwrap().fields.unwrap()
}

#[test]
fn mock_notifications() {
    let Some(data) = Data::find() else { return };
    let mock = |name| data.text(&format!("apple/mock_signed_data/{name}"));
    let read = |jws: &str, app, now_ms| {
        verifier(data.test_root(), app, false).notification(jws, now_ms, &mut Memory::default())
    };

    let test = read(&mock("testNotification"), "com.example", NOW_MS).unwrap();
    assert_eq!((test.kind.as_str(), test.environment), ("TEST", Some(Environment::Sandbox)));
    assert_refused(read(&mock("wrongBundleId"), "com.examplex", NOW_MS), WrongApp, "com.example.wrong");
    assert_refused(read(&mock("missingX5CHeaderClaim"), "com.example", NOW_MS), InvalidSignature, "x5c");
    assert_refused(read("a.b.c.d", "com.example", NOW_MS), Malformed, "three parts");
    assert_refused(read("a.b.c", "com.example", NOW_MS), Malformed, "header");

    // This one has no signedDate, so its certificates are judged now.
    assert_eq!(read(&mock("wrongBundleId"), "com.example.wrong", NOW_MS).unwrap().signed_ms, NOW_MS);
    assert_refused(read(&mock("wrongBundleId"), "com.example.wrong", YEAR_2042_MS), InvalidSignature, "expired");
}

#[test]
fn a_mock_transaction_verifies_although_it_lacks_fields() {
    let Some(data) = Data::find() else { return };
    let jws = data.text("apple/mock_signed_data/transactionInfo");
    let read = |app| verifier(data.test_root(), app, false).transaction(&jws, NOW_MS, &mut Memory::default());
    let signed = read("com.example").unwrap();
    assert!(signed.json.contains(r#""environment":"Sandbox""#));
    assert_eq!(signed.fields, Err("The payload has no transactionId.".into()));
    assert_refused(read("com.example.x"), WrongApp, "com.example");
}

#[test]
fn sound_chains_yield_the_leafs_key() {
    let Some(data) = Data::find() else { return };
    let real = ["real/receipt-signing-leaf-2025", "real/AppleWWDRCA-G6", "real/AppleRootCA-G3"];
    for (root, names) in [(data.test_root(), TEST_CHAIN), (Root::apple(), real)] {
        let chain = check_chain(root, &data.x5c(&names), NOW_MS).unwrap();
        assert_eq!(chain.leaf_key.len(), 130);
        assert!(hex::encode(data.der(names[0])).contains(&chain.leaf_key));
    }
}

#[test]
fn unsound_chains_are_refused() {
    let Some(data) = Data::find() else { return };
    let sound = data.x5c(&TEST_CHAIN);
    assert_refused(check_chain(data.test_root(), &sound, YEAR_2042_MS), InvalidSignature, "expired");
    assert_refused(check_chain(Root::apple(), &sound, NOW_MS), InvalidSignature, "another root");
    assert!(Root::from_der(b"abc").is_err());

    let wrong_intermediate = ["test/leaf-under-wrong-oid-intermediate", "test/intermediate-wrong-oid", "test/testCA"];
    for (x5c, cause) in [
        (data.x5c(&["test/leaf-wrong-oid", "test/intermediate", "test/testCA"]), "leaf certificate lacks"),
        (data.x5c(&wrong_intermediate), "intermediate certificate lacks"),
        (sound[1..].to_vec(), "it holds 2"),
        ([&["abc".to_owned()], &sound[1..]].concat(), "not base64 of an X.509 certificate"),
        ([&[STANDARD.encode("abc")], &sound[1..]].concat(), "not base64 of an X.509 certificate"),
    ] {
        assert_refused(check_chain(data.test_root(), &x5c, NOW_MS), InvalidSignature, cause);
    }
}

#[test]
fn xcode_payloads() {
    let Some(data) = Data::find() else { return };
    let xcode = |name| data.text(&format!("apple/xcode/xcode-signed-{name}"));
    let read = |name, allow| {
        verifier(Root::apple(), XCODE_APP, allow).transaction(&xcode(name), NOW_MS, &mut Memory::default())
    };

    let it = read("transaction", true).unwrap().fields.unwrap();
    assert_eq!((it.id.as_str(), it.original_id.as_str(), it.web_order_line_item_id.as_deref()), ("0", "0", Some("0")));
    assert_eq!((it.product_id.as_str(), it.offer_type, it.quantity), ("pass.premium", Some(1), 1));
    assert_eq!((it.purchased_ms, it.expires_ms, it.signed_ms), (1697679936049, Some(1700358336049), 1697679936056));
    assert_refused(read("transaction", false), NotSignedByApple, "Xcode");

    let renewal = read_renewal(&xcode("renewal-info"), "Xcode");
    assert_eq!((renewal.auto_renew, renewal.signed_ms), (true, 1697679936711));

    // An app transaction records a download, so it is no purchase whatever the setting.
    assert_refused(read("app-transaction", false), InvalidSignature, "it holds 1");
    assert_refused(read("app-transaction", true), InvalidSignature, "it holds 1");
}

#[test]
fn transaction_and_renewal_models() {
    let Some(data) = Data::find() else { return };
    let verifier = verifier(Root::apple(), "com.example", true);
    let read = |name| verifier.transaction(&APPLE.sign(&data.model(name)), 0, &mut Memory::default()).unwrap().fields;
    let expected = Transaction {
        bundle_id: "com.example".into(),
        environment: Environment::LocalTesting,
        id: "23456".into(),
        original_id: "12345".into(),
        web_order_line_item_id: Some("34343".into()),
        product_id: "com.example.product".into(),
        kind: ProductKind::AutoRenewing,
        quantity: 1,
        app_account_token: Some("7e3fb20b-4cdb-47cc-936d-99d65f608138".into()),
        purchased_ms: 1698148900000,
        expires_ms: Some(1698149000000),
        signed_ms: 1698148900000,
        revoked_ms: Some(1698148950000),
        revocation_percentage: None,
        is_renewal: Some(false),
        ownership: Some("PURCHASED".into()),
        offer_type: Some(1),
        offer_id: Some("abc.123".into()),
        free_trial: false,
        price: Some(10990),
        currency: Some("USD".into()),
    };
    assert_eq!(read("signedTransaction"), Ok(expected.clone()));
    assert_eq!(
        read("signedTransactionWithRevocation"),
        Ok(Transaction { revocation_percentage: Some(50000), ..expected })
    );

    let expected = Renewal {
        original_id: "12345".into(),
        signed_ms: 1698148800000,
        auto_renew: true,
        auto_renew_product_id: Some("com.example.product.2".into()),
        in_billing_retry: true,
        grace_until_ms: Some(1698148900000),
    };
    assert_eq!(read_renewal(&APPLE.sign(&data.model("signedRenewalInfo")), "LocalTesting"), expected);
}

#[test]
fn notification_models() {
    use Environment::*;
    let Some(data) = Data::find() else { return };
    let root = Root::from_der(&STANDARD.decode(APPLE.root_base64()).unwrap()).unwrap();
    let verifier = Verifier::new(root, vec![App { bundle_id: "com.example".into(), apple_id: Some(55555) }], true);
    for (name, kind, subtype, environment) in [
        ("", "SUBSCRIBED", Some("INITIAL_BUY"), LocalTesting),
        ("ConsumptionRequest", "CONSUMPTION_REQUEST", None, LocalTesting),
        ("Summary", "RENEWAL_EXTENSION", Some("SUMMARY"), LocalTesting),
        ("RescindConsent", "RESCIND_CONSENT", None, LocalTesting),
        ("ExternalPurchaseToken", "EXTERNAL_PURCHASE_TOKEN", Some("UNREPORTED"), Production),
        ("ExternalPurchaseTokenSandbox", "EXTERNAL_PURCHASE_TOKEN", Some("UNREPORTED"), Sandbox),
    ] {
        let mut model = data.model(&format!("signed{name}Notification"));
        // The nested payloads are placeholders, which would rightly be refused.
        if let Some(section) = model.get_mut("data").and_then(Value::as_object_mut) {
            section.retain(|name, _| !name.starts_with("signed"));
        }
        let read = verifier.notification(&APPLE.sign(&model), 0, &mut Memory::default()).unwrap();
        assert_eq!((read.kind.as_str(), read.subtype.as_deref(), read.environment), (kind, subtype, Some(environment)));
        assert_eq!((read.uuid.as_str(), read.signed_ms), ("002e14d5-51f5-4503-b5a8-c3a1af68eb20", 1698148900000));
        assert_eq!(serde_json::from_str::<Value>(&read.json).unwrap(), model);
    }
}

#[test]
fn what_apple_really_signed_verifies_under_the_pinned_root_after_its_leaf_expired() {
    let Some(data) = Data::find() else { return };
    let notification = data.text("apple-signed/01-test-notification-2022.jws");
    let transaction = data.text("apple-signed/03-transaction-intro-offer-2022.jws");
    let apps =
        ["com.Abilities", "Com.VoiceRecording.Telephone"].map(|id| App { bundle_id: id.into(), apple_id: Some(1) });
    let (verifier, mut memory) = (Verifier::new(Root::apple(), apps.into(), false), Memory::default());
    // Often enough to cover a leaf both when it is new and when it is in steady use.
    for _ in 0..5 {
        let read = verifier.notification(&notification, NOW_MS, &mut memory).unwrap();
        assert_eq!((read.kind.as_str(), read.environment), ("TEST", Some(Environment::Sandbox)));
        let read = verifier.transaction(&transaction, NOW_MS, &mut memory).unwrap().fields.unwrap();
        assert_eq!(
            (read.kind, read.offer_type, read.expires_ms),
            (ProductKind::AutoRenewing, Some(1), Some(1666615993000))
        );
    }
    assert_eq!(memory.admissions, 1);
    assert!(memory.chains.values().all(|chain| chain.not_after_ms < NOW_MS));
}

#[test]
fn apples_mock_renewal_info_is_authentic() {
    let Some(data) = Data::find() else { return };
    let jws = data.text("apple/mock_signed_data/renewalInfo");
    let signed = verifier(data.test_root(), "com.example", false).renewal(&jws, 0, &mut Memory::default()).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&signed.json).unwrap()["environment"], "Sandbox");
}
