//! Payloads that Apple signed, and Apple's own test files, over HTTP. They are read from `../shared/data`.

use std::{fs, io::Write, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use harness::Answer;
use serde_json::json;

use crate::world::{World, expect, refused};

fn data_dir() -> Option<PathBuf> {
    let folder = harness::project_dir().join("../shared/data");
    if !folder.is_dir() {
        // Straight to the terminal, since the test harness hides what a passing test prints.
        let _ = writeln!(std::io::stderr(), "SKIPPED: Apple's test data is not in {}", folder.display());
    }
    folder.is_dir().then_some(folder)
}

fn submit(world: &World, file: PathBuf) -> anyhow::Result<Answer> {
    world.app.post("/v1/receipts", &json!({"customer_id": "c", "signed_transaction": fs::read_to_string(file)?}))
}

fn notify(world: &World, file: PathBuf) -> anyhow::Result<Answer> {
    world.server.anyone().post("/v1/apple/notifications", &json!({"signedPayload": fs::read_to_string(file)?}))
}

#[test]
fn the_default_root_accepts_what_apple_really_signed_and_nothing_else() {
    let Some(data) = data_dir() else { return };
    let apps = "com.Abilities, Com.VoiceRecording.Telephone, com.example";
    let world = World::bare(&[("apple_root", ""), ("bundle_id", apps), ("app_apple_id", "1,2,1234")]);
    expect(notify(&world, data.join("apple-signed/01-test-notification-2022.jws")), 200);
    assert_eq!(world.count("apple_notifications WHERE kind = 'TEST'"), 1);

    expect(submit(&world, data.join("apple-signed/03-transaction-intro-offer-2022.jws")), 200);
    world.define(
        world.events("purchase.granted")[0]["data"]["product_id"].as_str().unwrap(),
        json!({"entitlements": ["pro"]}),
    );
    let pro = world.entitlement("c", "pro");
    assert_eq!((&pro["active"], &pro["environment"]), (&json!(false), &json!("Sandbox")));
    assert!(pro["expires_at"].as_str().unwrap().starts_with("2022-10-24"), "{pro}");

    refused(notify(&world, data.join("apple/mock_signed_data/testNotification")), 422, "invalid_signature");
}

#[test]
fn apples_signed_test_files_give_apples_results() {
    let Some(data) = data_dir() else { return };
    let root = BASE64_STANDARD.encode(fs::read(data.join("apple/certs/test/testCA.der")).unwrap());
    let world = World::bare(&[("apple_root", &root), ("bundle_id", "com.example"), ("app_apple_id", "1234")]);
    let file = |name| data.join("apple/mock_signed_data").join(name);
    expect(notify(&world, file("testNotification")), 200);
    refused(notify(&world, file("wrongBundleId")), 422, "wrong_app");
    refused(notify(&world, file("missingX5CHeaderClaim")), 422, "invalid_signature");
    // Its signature is good, but it names no product or transaction.
    refused(submit(&world, file("transactionInfo")), 422, "incomplete_transaction");
    for jws in ["a.b.c.d", "a.b.c"] {
        refused(world.app.post("/v1/apple/notifications", &json!({"signedPayload": jws})), 422, "invalid_signature");
    }
}

#[test]
fn an_xcode_purchase_counts_only_with_the_development_setting() {
    let Some(data) = data_dir() else { return };
    let mut world = World::bare(&[("bundle_id", "com.example.naturelab.backyardbirds.example")]);
    let file = data.join("apple/xcode/xcode-signed-transaction");
    assert!(refused(submit(&world, file.clone()), 422, "invalid_signature").contains("Xcode"));

    world.server.settings.insert("apple_allow_xcode".into(), "true".into());
    world.restart();
    world.define("pass.premium", json!({"entitlements": ["pro"]}));
    assert_eq!(expect(submit(&world, file), 200)["customer"]["entitlements"]["pro"]["environment"], "Xcode");
}
