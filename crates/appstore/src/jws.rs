//! The compact form of a JSON Web Signature: header, payload and signature, joined by dots.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use p256::ecdsa::Signature;
use serde::Deserialize;
use serde_json::Value;

use crate::{Rejection, fields::Fields, rejection::quoted};

/// Apple's largest notifications are about 19 KB.
const MAX_BYTES: usize = 256 * 1024;

/// A payload whose signature is good.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signed<T> {
    /// The payload exactly as it was signed.
    pub json: String,
    /// An error names what the payload lacks. It is still genuine, so it is worth keeping.
    pub fields: Result<T, String>,
}

#[derive(Deserialize)]
struct Header {
    alg: String,
    #[serde(default)]
    x5c: Vec<String>,
}

/// Decoded, but not yet trusted.
pub(crate) struct Jws<'a> {
    header: Header,
    pub json: String,
    pub payload: Value,
    /// The text that the signature covers.
    pub message: &'a str,
    signature: &'a str,
}

impl<'a> Jws<'a> {
    pub fn decode(text: &'a str) -> Result<Self, Rejection> {
        let malformed = |why: &str| Rejection::Malformed(format!("This is not a signed payload (JWS): {why}."));
        if text.len() > MAX_BYTES {
            return Err(malformed(&format!("it is longer than {MAX_BYTES} bytes")));
        }
        let parts = text.rsplit_once('.').and_then(|(message, signature)| {
            let (header, payload) = message.split_once('.').filter(|(_, payload)| !payload.contains('.'))?;
            Some((message, header, payload, signature))
        });
        let (message, header, payload, signature) =
            parts.ok_or_else(|| malformed("it does not have three parts joined by dots"))?;
        let header = decode_text(header)
            .and_then(|json| serde_json::from_str(&json).ok())
            .ok_or_else(|| malformed("its header is not base64url of a JSON object with an alg"))?;
        let (payload, json) = decode_text(payload)
            .and_then(|json| Some((serde_json::from_str(&json).ok().filter(Value::is_object)?, json)))
            .ok_or_else(|| malformed("its payload is not base64url of a JSON object"))?;
        Ok(Self { header, json, payload, message, signature })
    }

    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.payload)
    }

    /// The leaf, the intermediate and the root, in base64.
    pub fn certificates(&self) -> Result<[&str; 3], Rejection> {
        match self.header.x5c.as_slice() {
            [leaf, intermediate, root] => Ok([leaf, intermediate, root]),
            other => Err(Rejection::InvalidSignature(format!(
                "The header's x5c must hold three certificates, and it holds {}.",
                other.len()
            ))),
        }
    }

    pub fn signature(&self) -> Result<Signature, Rejection> {
        if self.header.alg != "ES256" {
            let alg = quoted(&self.header.alg);
            return Err(Rejection::InvalidSignature(format!("The header's alg is {alg}, and Apple signs with ES256.")));
        }
        let signature = URL_SAFE_NO_PAD.decode(self.signature).ok().and_then(|raw| Signature::from_slice(&raw).ok());
        signature.ok_or_else(|| Rejection::InvalidSignature("The signature is not in the form of ES256.".into()))
    }
}

fn decode_text(part: &str) -> Option<String> {
    String::from_utf8(URL_SAFE_NO_PAD.decode(part).ok()?).ok()
}
