//! Signs payloads as the App Store does, or with one chosen flaw.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use p256::{
    ecdsa::{Signature, signature::Signer as _},
    elliptic_curve::Generate,
};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    APP_APPLE_ID, BUNDLE_ID,
    certificates::{Authority, EXPIRED_YEARS, INTERMEDIATE_MARK, LEAF_MARK, Leaf, VALID_YEARS},
};
use crate::now_ms;

/// One reason to refuse a payload that is otherwise in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    /// A sound chain with the same names, under a root of its own.
    OtherRoot,
    LeafWithoutExtension,
    IntermediateWithoutExtension,
    /// `alg` is `none` and the signature is empty.
    AlgNone,
    /// The genuine chain, with a signature by another key.
    ForgedSignature,
    /// The payload gains a field after it is signed.
    AlteredPayload,
    /// The leaf was valid only in 2020, so a payload dated in that year is still good.
    ExpiredLeaf,
}

#[derive(Clone)]
pub struct Signer {
    root: Authority,
    intermediate: Authority,
    leaf: Leaf,
    flaw: Option<Flaw>,
}

impl Default for Signer {
    fn default() -> Self {
        Self::new()
    }
}

impl Signer {
    /// A fresh chain, whose keys never leave memory.
    pub fn new() -> Self {
        let root = Authority::root();
        let intermediate = root.intermediate(Some(INTERMEDIATE_MARK));
        Self { leaf: intermediate.leaf(Some(LEAF_MARK), VALID_YEARS), intermediate, root, flaw: None }
    }

    /// The root certificate's DER, for a verifier to trust.
    pub fn root_base64(&self) -> String {
        self.root.base64.clone()
    }

    /// The same root and intermediate over another leaf, as when Apple replaces its signing key.
    pub fn with_new_leaf(&self) -> Self {
        Self { leaf: self.intermediate.leaf(Some(LEAF_MARK), VALID_YEARS), ..self.clone() }
    }

    pub fn with_flaw(&self, flaw: Flaw) -> Self {
        let mut signer = Self { flaw: Some(flaw), ..self.clone() };
        match flaw {
            Flaw::OtherRoot => signer = Self::new(),
            Flaw::LeafWithoutExtension => signer.leaf = self.intermediate.leaf(None, VALID_YEARS),
            Flaw::IntermediateWithoutExtension => {
                signer.intermediate = self.root.intermediate(None);
                signer = signer.with_new_leaf();
            }
            Flaw::ForgedSignature => signer.leaf.key = Generate::generate(),
            Flaw::ExpiredLeaf => signer.leaf = self.intermediate.leaf(Some(LEAF_MARK), EXPIRED_YEARS),
            Flaw::AlgNone | Flaw::AlteredPayload => {}
        }
        signer
    }

    /// A compact JWS. As with Apple, about half of the signatures are high-S.
    pub fn sign(&self, payload: &Value) -> String {
        let encode = |json: &Value| URL_SAFE_NO_PAD.encode(json.to_string());
        let x5c = [&self.leaf.base64, &self.intermediate.base64, &self.root.base64];
        if self.flaw == Some(Flaw::AlgNone) {
            return format!("{}.{}.", encode(&json!({ "alg": "none", "x5c": x5c })), encode(payload));
        }
        let header = encode(&json!({ "alg": "ES256", "x5c": x5c }));
        let mut message = format!("{header}.{}", encode(payload));
        let signature: Signature = self.leaf.key.sign(message.as_bytes());
        if self.flaw == Some(Flaw::AlteredPayload) {
            let mut altered = payload.as_object().cloned().unwrap_or_default();
            altered.insert("addedAfterSigning".into(), true.into());
            message = format!("{header}.{}", encode(&altered.into()));
        }
        format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature.to_bytes()))
    }

    /// The body that Apple posts, with a fresh UUID, for the transaction's app and environment.
    /// A null `transaction` is left out, as in a TEST notification.
    pub fn notification(
        &self,
        kind: &str,
        subtype: Option<&str>,
        transaction: &Value,
        renewal: Option<&Value>,
    ) -> Value {
        json!({ "signedPayload": self.sign(&self.notification_payload(kind, subtype, transaction, renewal)) })
    }

    /// The same before its outer signature, to be edited or handed to another signer.
    pub fn notification_payload(
        &self,
        kind: &str,
        subtype: Option<&str>,
        transaction: &Value,
        renewal: Option<&Value>,
    ) -> Value {
        let mut payload = json!({
            "notificationType": kind,
            "notificationUUID": Uuid::new_v4(),
            "version": "2.0",
            "signedDate": now_ms().max(transaction["signedDate"].as_i64().unwrap_or(0)),
            "data": {
                "appAppleId": APP_APPLE_ID,
                "bundleId": transaction["bundleId"].as_str().unwrap_or(BUNDLE_ID),
                "bundleVersion": "1",
                "environment": transaction["environment"].as_str().unwrap_or("Production"),
            },
        });
        if let Some(subtype) = subtype {
            payload["subtype"] = subtype.into();
        }
        if !transaction.is_null() {
            payload["data"]["signedTransactionInfo"] = self.sign(transaction).into();
        }
        if let Some(renewal) = renewal {
            payload["data"]["signedRenewalInfo"] = self.sign(renewal).into();
        }
        payload
    }
}
