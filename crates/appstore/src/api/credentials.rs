//! The In-App Purchase key, and the bearer tokens that it signs.

use std::fmt;

use base64::{
    Engine,
    engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD},
};
use p256::{
    ecdsa::{Signature, SigningKey, signature::Signer},
    pkcs8::DecodePrivateKey,
};
use serde_json::{Value, json};

/// Well inside Apple's limit of an hour, so that a clock which runs fast does no harm.
const LIFETIME_SECONDS: i64 = 20 * 60;

#[derive(Clone)]
pub struct Credentials {
    issuer_id: String,
    key_id: String,
    key: SigningKey,
}

impl Credentials {
    /// `p8` is the text of the key's file, with or without its header, and with its line breaks real, escaped or turned
    /// into spaces. An error quotes no argument, since the key may have been put in the wrong one.
    pub fn new(issuer_id: &str, key_id: &str, p8: &str) -> Result<Self, String> {
        let base64 = bare_base64(p8);
        let (issuer_id, key_id) = (issuer_id.trim(), key_id.trim());
        for (name, text) in [("issuer id", issuer_id), ("key id", key_id), ("private key", &base64)] {
            if text.is_empty() {
                return Err(format!("the {name} is empty"));
            }
        }
        let der = STANDARD_NO_PAD
            .decode(base64.trim_end_matches('='))
            .map_err(|_| "the private key is not the text of a .p8 file: its body is not base64")?;
        let key = SigningKey::from_pkcs8_der(&der)
            .map_err(|_| "the private key is not the whole text of a .p8 file: it holds no P-256 key in PKCS #8")?;
        Ok(Self { issuer_id: issuer_id.into(), key_id: key_id.into(), key })
    }

    /// The JWT that follows `Bearer`, good for 20 minutes in either environment.
    pub fn token(&self, bundle_id: &str, now_ms: i64) -> String {
        let encode = |json: Value| URL_SAFE_NO_PAD.encode(json.to_string());
        let now = now_ms / 1000;
        let header = encode(json!({ "alg": "ES256", "kid": self.key_id, "typ": "JWT" }));
        let claims = encode(json!({
            "iss": self.issuer_id,
            "iat": now,
            "exp": now + LIFETIME_SECONDS,
            "aud": "appstoreconnect-v1",
            "bid": bundle_id,
        }));
        let message = format!("{header}.{claims}");
        // Signing fails about once in 2^256 tries, and then Apple refuses the unsigned token.
        let signature =
            self.key.try_sign(message.as_bytes()).map(|it: Signature| URL_SAFE_NO_PAD.encode(it.to_bytes()));
        format!("{message}.{}", signature.unwrap_or_default())
    }
}

/// Leaves the key out, so that it cannot reach a log.
impl fmt::Debug for Credentials {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Credentials").finish_non_exhaustive()
    }
}

/// Base64 has no dashes, quotes or backslashes, so each of them belongs to the wrapping.
fn bare_base64(p8: &str) -> String {
    let text = p8.replace("\\n", " ").replace("\\r", " ");
    let is_wrapping = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '\\' | '\u{feff}');
    let body = text.split('-').filter(|part| !part.starts_with("BEGIN ") && !part.starts_with("END "));
    body.flat_map(str::chars).filter(|c| !is_wrapping(*c)).collect()
}
