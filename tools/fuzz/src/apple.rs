//! What Apple signs and answers.

use std::sync::LazyLock;

use appstore::{
    App, Chain, Chains, Root, Verifier,
    api::Query,
    legacy::{self, Verdict},
};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use sandbox::{APP_APPLE_ID, BUNDLE_ID, Signer, purchase};
use serde_json::{Value, json};

use crate::stories::{self, NOW_MS};

/// Each level of nesting makes a payload a third longer.
const MAX_SEALS: usize = 6;

pub static SIGNER: LazyLock<Signer> = LazyLock::new(Signer::new);
static GENUINE: LazyLock<String> = LazyLock::new(|| SIGNER.sign(&purchase::subscription("pro")));
/// The leaf, the intermediate and the root, in base64.
static X5C: LazyLock<Vec<String>> = LazyLock::new(|| {
    let header = URL_SAFE_NO_PAD.decode(GENUINE.split('.').next().unwrap()).unwrap();
    serde_json::from_value(serde_json::from_slice::<Value>(&header).unwrap()["x5c"].take()).unwrap()
});
static VERIFIER: LazyLock<Verifier> = LazyLock::new(|| {
    let root = Root::from_der(&STANDARD.decode(SIGNER.root_base64()).unwrap()).unwrap();
    Verifier::new(root, vec![App { bundle_id: BUNDLE_ID.into(), apple_id: Some(APP_APPLE_ID) }], true)
});
static KNOWN: LazyLock<Memory> = LazyLock::new(|| {
    let mut memory = Memory::default();
    VERIFIER.transaction(&GENUINE, NOW_MS, &mut memory).unwrap();
    memory
});

#[derive(Clone, Default)]
struct Memory(Vec<Chain>);

impl Chains for Memory {
    fn recall(&mut self, fingerprint: &str) -> Option<Chain> {
        self.0.iter().find(|chain| chain.fingerprint == fingerprint).cloned()
    }

    fn admit_unknown(&mut self) -> bool {
        true
    }

    fn learn(&mut self, chain: Chain) {
        self.0.push(chain);
    }
}

/// Makes a JWS of each `<<payload>>`, innermost first, so that damage gets past the signature. One from Xcode needs
/// none, which is many times quicker.
pub fn seal(text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..MAX_SEALS {
        let Some(start) = text.rfind("<<") else { break };
        let Some((payload, _)) = text[start + 2..].split_once(">>") else { break };
        let jws = match serde_json::from_str(payload) {
            Ok(json) if !payload.contains("Xcode") => SIGNER.sign(&json),
            _ => forged(&[], payload),
        };
        text.replace_range(start..start + payload.len() + 4, &jws);
    }
    text
}

fn forged(x5c: &[String], payload: &str) -> String {
    let header = json!({"alg": "ES256", "x5c": x5c}).to_string();
    [header.as_bytes(), payload.as_bytes(), &[1; 64]].map(|part| URL_SAFE_NO_PAD.encode(part)).join(".")
}

pub fn jws_seeds() -> Vec<Vec<u8>> {
    let payload = |body: Vec<u8>| {
        let body = String::from_utf8(body).ok()?;
        Some(body[body.find("<<")?..body.rfind(">>")? + 2].into())
    };
    let bodies = ["/receipts", "/apple/notifications"].into_iter().flat_map(|path| stories::bodies("POST", path));
    bodies.filter_map(payload).chain([GENUINE.clone().into()]).collect()
}

pub fn jws(input: &[u8]) -> bool {
    let (jws, memory) = (seal(&String::from_utf8_lossy(input)), &mut KNOWN.clone());
    let transaction = VERIFIER.transaction(&jws, NOW_MS, memory);
    let apps = [
        transaction.map(|signed| signed.fields.ok().map(|transaction| transaction.bundle_id)),
        VERIFIER.notification(&jws, NOW_MS, memory).map(|notification| Some(notification.bundle_id)),
        VERIFIER.renewal(&jws, NOW_MS, memory).map(|_| None),
    ];
    for app in &apps {
        match app {
            Ok(app) => assert!(app.as_ref().is_none_or(|app| app == BUNDLE_ID), "{app:?} passed for our app"),
            Err(rejection) => assert!(rejection.to_string().ends_with('.'), "{rejection}"),
        }
    }
    apps.iter().any(Result::is_ok)
}

pub fn certificate_seeds() -> Vec<Vec<u8>> {
    X5C.iter().map(|certificate| STANDARD.decode(certificate).unwrap()).collect()
}

/// Tries it in each place of a chain, and as the setting `apple_root`.
pub fn certificate(der: &[u8]) -> bool {
    for place in 0..X5C.len() {
        let (mut x5c, mut memory) = (X5C.clone(), KNOWN.clone());
        x5c[place] = STANDARD.encode(der);
        let jws = forged(&x5c, &json!({"bundleId": BUNDLE_ID}).to_string());
        assert!(VERIFIER.transaction(&jws, NOW_MS, &mut memory).is_err(), "a forged signature passed");
        assert_eq!(memory.0, KNOWN.0, "a damaged chain was learnt");
    }
    Root::from_der(der).is_ok()
}

pub fn reply_seeds() -> Vec<Vec<u8>> {
    stories::bodies("ANSWER", "apple").iter().map(|body| seal(&String::from_utf8_lossy(body)).into()).collect()
}

pub fn reply(body: &[u8]) -> bool {
    let verdict = legacy::read_reply(body, NOW_MS);
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    if json["status"] == 0 && json.pointer("/receipt/bid").is_none() {
        assert!(matches!(verdict, Verdict::Valid(_) | Verdict::Retry(_)), "an odd purchase was a final refusal");
    }
    let queries = [
        Query::History { transaction_id: "1".into(), revision: None },
        Query::Statuses { transaction_id: "1".into() },
        Query::Notifications { start_ms: 0, end_ms: 1, page_token: None },
        Query::Order { order_id: "1".into() },
        Query::SendTest,
        Query::TestStatus { token: "1".into() },
    ];
    for status in [400, 429, 500] {
        assert!(queries[0].read(status, str::from_utf8(body).ok(), body, NOW_MS).is_err());
    }
    let answers: Vec<_> = queries.iter().filter_map(|query| query.read(200, None, body, NOW_MS).ok()).collect();
    assert!(answers.iter().all(|answer| answer.cursor.is_some() || !answer.has_more), "paging would never end");
    matches!(verdict, Verdict::Valid(_)) || !answers.is_empty()
}
