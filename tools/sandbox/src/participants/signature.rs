//! Checks a Standard Webhooks signature.

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::Call;

const TOLERANCE_SECONDS: u64 = 5 * 60;

#[derive(Clone)]
pub(super) struct Secret {
    pub text: String,
    key: Vec<u8>,
}

impl Secret {
    pub fn new(text: &str) -> anyhow::Result<Self> {
        let key = text.strip_prefix("whsec_").and_then(|key| BASE64_STANDARD.decode(key).ok());
        Ok(Self { text: text.into(), key: key.context("a secret is whsec_ followed by base64")? })
    }

    pub fn verify(&self, call: &Call) -> Result<(), &'static str> {
        let header = |name| call.header(name).ok_or("unsigned");
        let (id, timestamp) = (header("webhook-id")?, header("webhook-timestamp")?);
        // The query is not signed. Without this, a signed try could be sent again as a cancel.
        if call.method == http::Method::POST && id != format!("{}_{}_{}", call.gid, call.branch_id, call.op) {
            return Err("signed_for_another_call");
        }
        if !timestamp.parse().is_ok_and(|seconds: i64| seconds.abs_diff(call.at_ms / 1000) <= TOLERANCE_SECONDS) {
            return Err("stale_signature");
        }
        let mac = Hmac::<Sha256>::new_from_slice(&self.key).expect("a key of any length will do");
        let mac = mac.chain_update(format!("{id}.{timestamp}.")).chain_update(&call.body);
        let mut signatures = header("webhook-signature")?
            .split(' ')
            .filter_map(|signature| BASE64_STANDARD.decode(signature.strip_prefix("v1,")?).ok());
        if signatures.any(|signature| mac.clone().verify_slice(&signature).is_ok()) {
            Ok(())
        } else {
            Err("bad_signature")
        }
    }
}
