//! The stand-in over HTTP. Its signatures are checked by the tests of the crate that reads them.

use std::{net::TcpListener, sync::mpsc, thread};

use axum::{Json, Router, http::StatusCode, routing::post};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use p256::{
    ecdsa::{Signature, SigningKey, signature::Signer},
    pkcs8::DecodePrivateKey,
};
use sandbox::{AppStore, BUNDLE_ID, Behaviour, SHARED_SECRET, now_ms, purchase};
use serde_json::{Value, json};

fn token(store: &AppStore, audience: &str) -> String {
    let key = Value::from_iter(store.api_key_settings());
    let now = now_ms() / 1000;
    let header = json!({ "alg": "ES256", "typ": "JWT", "kid": key["apple_key_id"] });
    let claims =
        json!({ "iss": key["apple_issuer_id"], "iat": now, "exp": now + 600, "aud": audience, "bid": BUNDLE_ID });
    let message = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let key = SigningKey::from_pkcs8_pem(key["apple_private_key"].as_str().unwrap()).unwrap();
    let signature: Signature = key.sign(message.as_bytes());
    format!("Bearer {message}.{}", URL_SAFE_NO_PAD.encode(signature.to_bytes()))
}

fn call(store: &AppStore, method: &str, path: &str, body: Value) -> (u16, Value) {
    let mut response = send(store, "appstoreconnect-v1", method, path, body);
    (response.status().as_u16(), response.body_mut().read_json().unwrap_or_default())
}

fn send(store: &AppStore, audience: &str, method: &str, path: &str, body: Value) -> ureq::http::Response<ureq::Body> {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
    let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", store.url()));
    agent.run(request.header("authorization", token(store, audience)).body(body.to_string()).unwrap()).unwrap()
}

fn verify(store: &AppStore, receipt: &str) -> (u16, Value) {
    call(store, "POST", "/verifyReceipt", json!({ "receipt-data": receipt, "password": SHARED_SECRET }))
}

fn payload(jws: &Value) -> Value {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(jws.as_str().unwrap().split('.').nth(1).unwrap()).unwrap()).unwrap()
}

/// Points the store at a webhook that reports each body, and refuses the body `"bad"`.
fn listen(store: &AppStore) -> mpsc::Receiver<Value> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    store.deliver_to(format!("http://{}/hook", listener.local_addr().unwrap()));
    let (sender, received) = mpsc::channel();
    let hook = post(move |Json(body): Json<Value>| async move {
        let status = if body == "bad" { StatusCode::BAD_REQUEST } else { StatusCode::OK };
        sender.send(body).unwrap();
        status
    });
    thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(listener)?, Router::new().route("/hook", hook)).await
        })
    });
    received
}

#[test]
fn verify_receipt_gives_apples_statuses() {
    let store = AppStore::start().unwrap();
    let mut in_sandbox = purchase::subscription("pro");
    in_sandbox["environment"] = "Sandbox".into();
    let [real, test, coins] = [purchase::subscription("pro"), in_sandbox, purchase::consumable("coins", 1)]
        .map(|transaction| store.legacy_receipt(&[transaction]));
    let secret = Some(SHARED_SECRET);
    let cases = [
        ("", real.as_str(), secret, 0),
        ("/sandbox", &test, secret, 0),
        ("", &coins, None, 0),
        ("", &test, secret, 21007),
        ("/sandbox", &real, secret, 21008),
        ("", &real, Some("wrong"), 21004),
        ("", &real, None, 21004),
        ("", "bWFkZSB1cA==", secret, 21003),
        ("", "not base64", secret, 21002),
    ];
    for (host, receipt, secret, status) in cases {
        let body = json!({ "receipt-data": receipt, "password": secret });
        let (http_status, reply) = call(&store, "POST", &format!("{host}/verifyReceipt"), body);
        assert_eq!((http_status, &reply["status"]), (200, &json!(status)));
    }
    assert_eq!(store.receipt_calls(), cases.len());
}

#[test]
fn behaviour_can_be_set_over_http() {
    let store = AppStore::start().unwrap();
    let receipt = store.legacy_receipt(&[]);
    assert_eq!(call(&store, "PUT", "/behaviour", json!({ "down": true })).0, 200);
    assert_eq!(verify(&store, &receipt).0, 503);
    call(&store, "PUT", "/behaviour", json!({ "receipt_status": 21005, "delay_ms": 1 }));
    assert_eq!(verify(&store, &receipt), (200, json!({ "status": 21005 })));
    assert_eq!(call(&store, "PUT", "/behaviour", json!({ "dwon": true })).0, 400);
}

#[test]
fn a_held_call_is_counted_and_answers_as_things_stand_when_it_is_released() {
    let store = AppStore::start().unwrap();
    store.set_behaviour(Behaviour { hold: true, ..Behaviour::default() });
    thread::scope(|scope| {
        let held = scope.spawn(|| verify(&store, "AAAA"));
        while store.receipt_calls() == 0 && !held.is_finished() {
            thread::yield_now();
        }
        // The server has one thread, so once this is answered the held call has read the first behaviour.
        assert_eq!(call(&store, "GET", "/settings", Value::Null).0, 200);
        store.set_behaviour(Behaviour { receipt_status: Some(21009), ..Behaviour::default() });
        assert_eq!(held.join().unwrap().1["status"], 21009);
    });
}

#[test]
fn deliveries_are_repeated_and_reordered_as_told() {
    let store = AppStore::start().unwrap();
    let received = listen(&store);
    assert_eq!(store.deliver(vec![json!("good"), json!("bad")]), [200, 400]);
    store.set_behaviour(Behaviour { repeat: 2, reorder: true, ..Behaviour::default() });
    assert_eq!(store.deliver(vec![json!("good"), json!("bad")]), [400, 200, 400, 200]);
    assert_eq!(received.try_iter().collect::<Vec<_>>(), ["good", "bad", "bad", "good", "bad", "good"]);
}

#[test]
fn a_purchase_answers_with_the_body_for_onceward() {
    let store = AppStore::start().unwrap();
    let token = "7e3fb20b-4cdb-47cc-936d-99d65f608138";
    let order = json!({ "customer_id": "ada", "product_id": "pro", "app_account_token": token, "notify": true });
    assert_eq!(call(&store, "POST", "/purchases", order.clone()).0, 409);

    let received = listen(&store);
    let (_, body) = call(&store, "POST", "/purchases", order);
    let transaction = payload(&body["signed_transaction"]);
    assert_eq!((&body["customer_id"], &transaction["appAccountToken"]), (&json!("ada"), &json!(token)));
    let notification = payload(&received.try_recv().unwrap()["signedPayload"]);
    assert_eq!(notification["notificationType"], "SUBSCRIBED");
    assert_eq!(payload(&notification["data"]["signedTransactionInfo"]), transaction);

    let order = json!({ "customer_id": "ada", "product_id": "coins", "type": "consumable", "legacy": true });
    let (_, body) = call(&store, "POST", "/purchases", order);
    assert_eq!(verify(&store, body["receipt"].as_str().unwrap()).1["receipt"]["in_app"][0]["product_id"], "coins");
}

#[test]
fn the_settings_are_the_same_over_http() {
    let store = AppStore::start().unwrap();
    assert_eq!(call(&store, "GET", "/settings", Value::Null), (200, Value::from_iter(store.settings())));
}

#[test]
fn a_renewal_is_the_next_period_and_inherits_no_offer_or_refund() {
    let first = purchase::offer_code("pro");
    let refunded = purchase::refund(&first);
    let next = purchase::renewal(&refunded);
    assert_eq!(refunded["transactionId"], first["transactionId"]);
    assert_eq!(next["originalTransactionId"], first["transactionId"]);
    assert_ne!(next["transactionId"], first["transactionId"]);
    assert_ne!(next["webOrderLineItemId"], first["webOrderLineItemId"]);
    assert_eq!(next["purchaseDate"], first["expiresDate"]);
    assert_eq!((next.get("offerType"), next.get("revocationDate")), (None, None));

    let (on, off) = (purchase::renewal_info(&next, true), purchase::renewal_info(&next, false));
    assert!([first, refunded, next, on, off].is_sorted_by(|a, b| a["signedDate"].as_i64() < b["signedDate"].as_i64()));
}

#[test]
fn the_server_api_knows_a_purchase_in_its_own_environment() {
    let store = AppStore::start().unwrap();
    let (_, body) = call(&store, "POST", "/purchases", json!({ "customer_id": "ada", "product_id": "pro" }));
    let id = payload(&body["signed_transaction"])["transactionId"].take();
    let path = format!("/inApps/v1/subscriptions/{}", id.as_str().unwrap());
    let latest = call(&store, "GET", &path, Value::Null).1["data"][0]["lastTransactions"][0].take();
    assert_eq!((&latest["status"], &payload(&latest["signedRenewalInfo"])["originalTransactionId"]), (&json!(1), &id));
    assert_eq!(call(&store, "GET", &format!("/sandbox{path}"), Value::Null).1["errorCode"], 4040010);
    assert_eq!(send(&store, "another audience", "GET", &path, Value::Null).status(), 401);

    store.set_behaviour(Behaviour { api_rate_limit_every: 1, ..Behaviour::default() });
    let before_ms = now_ms();
    let limited = send(&store, "appstoreconnect-v1", "GET", &path, Value::Null);
    let until_ms: i64 = limited.headers()["retry-after"].to_str().unwrap().parse().unwrap();
    assert!((before_ms..=now_ms()).contains(&(until_ms - 100)));
    assert_eq!(store.api_calls(), 4);
}

#[test]
fn a_test_notification_is_delivered_and_its_status_served() {
    let store = AppStore::start().unwrap();
    let path = "/sandbox/inApps/v1/notifications/test";
    assert_eq!(call(&store, "POST", path, Value::Null).1["errorCode"], 4040007);
    let received = listen(&store);
    let token = call(&store, "POST", path, Value::Null).1["testNotificationToken"].take();
    let path = format!("{path}/{}", token.as_str().unwrap());
    let mut replies = (0..10_000).map(|_| call(&store, "GET", &path, Value::Null).1);
    let status = replies.find(|reply| reply["errorCode"] != 4040008).unwrap();
    assert_eq!(status["sendAttempts"][0]["sendAttemptResult"], "SUCCESS");
    assert_eq!(status["signedPayload"], received.try_recv().unwrap()["signedPayload"]);
    assert_eq!(payload(&status["signedPayload"])["data"]["environment"], "Sandbox");
}
