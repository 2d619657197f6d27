//! Each bad request gets a 4xx that names its cause, and stores nothing.

use sandbox::{Flaw, purchase};
use serde_json::json;

use crate::world::{World, edited, expect, refused};

const NOTIFICATIONS: &str = "/v1/apple/notifications";

fn assert_nothing_stored(world: &World) {
    for table in ["customers", "purchases", "receipts", "apple_notifications", "apple_chains", "tasks", "journal"] {
        assert_eq!(world.count(table), 0, "{table}");
    }
}

#[test]
fn what_apple_did_not_sign_is_refused_at_every_layer() {
    let world = World::bare(&[]);
    let (honest, transaction) = (world.store.signer(), purchase::subscription("pro"));
    let flaws = [
        (Flaw::OtherRoot, "root"),
        (Flaw::LeafWithoutExtension, "extension"),
        (Flaw::IntermediateWithoutExtension, "extension"),
        (Flaw::AlgNone, "none"),
        (Flaw::ForgedSignature, "signature"),
        (Flaw::AlteredPayload, "signature"),
        (Flaw::ExpiredLeaf, "expired"),
    ];
    for (flaw, word) in flaws {
        let forger = honest.with_flaw(flaw);
        let wrapping = |field: &str, jws: String| {
            let data = json!({"bundleId": sandbox::BUNDLE_ID, "appAppleId": sandbox::APP_APPLE_ID, "environment": "Production"});
            let payload = json!({
                "notificationType": "DID_RENEW", "notificationUUID": "n", "signedDate": sandbox::now_ms(),
                "data": edited(&data, json!({field: jws})),
            });
            world.server.anyone().post(NOTIFICATIONS, &json!({"signedPayload": honest.sign(&payload)}))
        };
        for answer in [
            world
                .app
                .post("/v1/receipts", &json!({"customer_id": "c", "signed_transaction": forger.sign(&transaction)})),
            world.server.anyone().post(NOTIFICATIONS, &forger.notification("SUBSCRIBED", None, &transaction, None)),
            wrapping("signedTransactionInfo", forger.sign(&transaction)),
            wrapping("signedRenewalInfo", forger.sign(&purchase::renewal_info(&transaction, true))),
        ] {
            let detail = refused(answer, 422, "invalid_signature");
            assert!(detail.contains(word), "{flaw:?}: {detail}");
        }
    }
    let foreign = edited(&transaction, json!({"bundleId": "com.other.app"}));
    assert!(refused(world.try_submit("c", &foreign), 422, "wrong_app").contains("com.other.app"));
    refused(world.app.post(NOTIFICATIONS, &honest.notification("SUBSCRIBED", None, &foreign, None)), 422, "wrong_app");
    assert_nothing_stored(&world);
}

#[test]
fn a_malformed_request_names_its_fault() {
    let world = World::bare(&[]);
    let long_id = json!({"customer_id": "x".repeat(129), "receipt": "r"}).to_string();
    let bodies: [(&[u8], &str); 10] = [
        (br#"{"customer_id": "c", "signed_tra"#, "cut off"),
        (b"", "customer_id"),
        (b"customer_id=c", "JSON"),
        (br#"["c", null, "r"]"#, "object"),
        (b"{\"customer_id\": \"\xff\"}", "JSON"),
        (br#"{"customer_id": "c"}"#, "signed_transaction"),
        (br#"{"customer_id": "c", "reciept": "r"}"#, "reciept"),
        (br#"{"customer_id": 7, "receipt": "r"}"#, "customer_id"),
        (br#"{"customer_id": "a\nb", "receipt": "r"}"#, "control"),
        (long_id.as_bytes(), "128"),
    ];
    for (body, word) in bodies {
        let detail = refused(world.app.send("POST", "/v1/receipts", body), 400, "malformed_request");
        assert!(detail.contains(word), "{detail}");
    }
    for query in ["limit=0", "limit=1001", "limit=ten", "after=x", "after=-1", "limt=5"] {
        refused(world.app.get(&format!("/v1/events?{query}")), 400, "malformed_request");
    }
    refused(world.app.put("/v1/customers/c", &json!({"app_account_token": "nope"})), 400, "malformed_request");
    refused(world.admin.send("PUT", "/v1/admin/products/pro", ()), 400, "malformed_request");
    for path in ["/v1/transfers?reference=a%00", "/v1/balances?after=AA"] {
        refused(world.app.get(path), 400, "malformed_request");
    }
    refused(world.app.get("/v1/customers/%FF"), 400, "malformed_request");
    refused(world.app.get("/v1/nothing"), 404, "not_found");
    refused(world.app.get("/v1/receipts"), 405, "method_not_allowed");
    assert_nothing_stored(&world);
}

#[test]
fn an_id_stays_text_wherever_it_goes() {
    let world = World::new();
    let (id, encoded) = ("é/'; DROP TABLE x--\" ?#%", "%C3%A9%2F%27%3B%20DROP%20TABLE%20x--%22%20%3F%23%25");
    world.submit(id, &purchase::subscription("pro"));
    let customer = expect(world.app.get(&format!("/v1/customers/{encoded}")), 200);
    assert_eq!((&customer["id"], &customer["entitlements"]["pro"]["active"]), (&json!(id), &json!(true)));
    assert_eq!(world.events("purchase.")[0]["data"]["customer_id"], id);
}
