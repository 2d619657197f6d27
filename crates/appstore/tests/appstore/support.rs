//! What the tests share.

use std::{collections::HashMap, fmt::Debug, sync::LazyLock};

use appstore::{App, Chain, Chains, Notification, Rejection, Root, Signed, Transaction, Verifier};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use sandbox::{APP_APPLE_ID, BUNDLE_ID, Signer, now_ms};
use serde_json::{Value, json};

pub static APPLE: LazyLock<Signer> = LazyLock::new(Signer::new);

/// Remembers chains, and counts what it is asked.
#[derive(Default)]
pub struct Memory {
    pub chains: HashMap<String, Chain>,
    pub recalls: usize,
    pub admissions: usize,
    pub refuse_unknown: bool,
}

impl Chains for Memory {
    fn recall(&mut self, fingerprint: &str) -> Option<Chain> {
        self.recalls += 1;
        self.chains.get(fingerprint).cloned()
    }

    fn admit_unknown(&mut self) -> bool {
        self.admissions += 1;
        !self.refuse_unknown
    }

    fn learn(&mut self, chain: Chain) {
        self.chains.insert(chain.fingerprint.clone(), chain);
    }
}

pub fn trusting(signer: &Signer, allow_xcode: bool) -> Verifier {
    let root = Root::from_der(&STANDARD.decode(signer.root_base64()).unwrap()).unwrap();
    Verifier::new(root, vec![App { bundle_id: BUNDLE_ID.into(), apple_id: Some(APP_APPLE_ID) }], allow_xcode)
}

pub fn submit(jws: &str, memory: &mut Memory) -> Result<Signed<Transaction>, Rejection> {
    trusting(&APPLE, false).transaction(jws, now_ms(), memory)
}

pub fn notify(payload: &Value) -> Result<Notification, Rejection> {
    trusting(&APPLE, false).notification(&APPLE.sign(payload), now_ms(), &mut Memory::default())
}

pub fn edited(mut payload: Value, changes: Value) -> Value {
    payload.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    payload
}

pub fn x5c(jws: &str) -> Vec<String> {
    let header = URL_SAFE_NO_PAD.decode(jws.split('.').next().unwrap()).unwrap();
    serde_json::from_value(serde_json::from_slice::<Value>(&header).unwrap()["x5c"].take()).unwrap()
}

/// A JWS whose signature is well formed and wrong.
pub fn unsigned(x5c: &[String], payload: &Value) -> String {
    let header = json!({ "alg": "ES256", "x5c": x5c });
    [header.to_string().as_bytes(), payload.to_string().as_bytes(), &[1; 64]]
        .map(|it| URL_SAFE_NO_PAD.encode(it))
        .join(".")
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T, Rejection>, variant: fn(String) -> Rejection, cause: &str) {
    let rejection = result.unwrap_err();
    assert_eq!(rejection, variant(rejection.to_string()));
    assert!(rejection.to_string().contains(cause), "{rejection:?} does not mention {cause:?}");
}
