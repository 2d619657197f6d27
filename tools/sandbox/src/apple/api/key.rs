//! A throwaway In-App Purchase key, and Apple's checks on the tokens signed with it.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use p256::{
    ecdsa::{Signature, SigningKey, signature::Verifier},
    elliptic_curve::Generate,
    pkcs8::{EncodePrivateKey, LineEnding},
};
use serde_json::Value;

const ISSUER_ID: &str = "00000000-0000-4000-8000-000000000001";
const KEY_ID: &str = "SANDBOXKEY";
const LONGEST_LIFE_SECONDS: i64 = 60 * 60;

pub(super) struct Key(SigningKey);

impl Key {
    pub fn new() -> Self {
        Self(SigningKey::generate())
    }

    pub fn settings(&self) -> Vec<(String, String)> {
        let p8 = self.0.to_pkcs8_pem(LineEnding::LF).expect("a P-256 key can be written as PKCS #8");
        let settings = [("apple_issuer_id", ISSUER_ID), ("apple_key_id", KEY_ID), ("apple_private_key", p8.as_str())];
        settings.map(|(name, value)| (name.into(), value.into())).into()
    }

    /// The app that an `Authorization` header asks about, if all else in it is in order.
    pub fn bundle_id(&self, authorization: &str, now_ms: i64) -> Option<String> {
        let (message, signature) = authorization.strip_prefix("Bearer ")?.rsplit_once('.')?;
        let signature = Signature::from_slice(&URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        self.0.verifying_key().verify(message.as_bytes(), &signature).ok()?;

        let decode = |part| serde_json::from_slice::<Value>(&URL_SAFE_NO_PAD.decode(part).ok()?).ok();
        let (header, claims) = message.split_once('.')?;
        let (header, claims) = (decode(header)?, decode(claims)?);
        let (issued, expires, now) = (claims["iat"].as_i64()?, claims["exp"].as_i64()?, now_ms / 1000);
        let is_ours = header["alg"] == "ES256"
            && header["typ"] == "JWT"
            && header["kid"] == KEY_ID
            && claims["iss"] == ISSUER_ID
            && claims["aud"] == "appstoreconnect-v1";
        let is_current = now < expires && expires <= issued.min(now).saturating_add(LONGEST_LIFE_SECONDS);
        claims["bid"].as_str().filter(|_| is_ours && is_current).map(str::to_owned)
    }
}
