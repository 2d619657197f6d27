//! Decides whether three certificates lead from the trusted root to a key that may sign purchases.
//!
//! Anyone can post a chain and checking one costs milliseconds, so the order is: the root's fingerprint, the caller's
//! memory, everything that can be read off the certificates, the caller's rate limit, and only then the signatures.

use base64::{Engine, engine::general_purpose::STANDARD};
use p256::ecdsa::VerifyingKey;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use x509_cert::der::oid::ObjectIdentifier;

use crate::{
    Rejection,
    certificate::{Certificate, PublicKey},
};

const APPLE_ROOT_CA_G3_SHA256: &str = "63343abfb89a6a03ebb57e9b3f5fa7be7c4f5c756f3017b3a8c488c3653e9179";

// Every Apple developer holds a certificate under the same root. Only these marks set the App Store's apart.
const INTERMEDIATE_MARK: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113635.100.6.2.1");
const LEAF_MARK: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113635.100.6.11.1");

/// Apple's longest is about 1,400 characters of base64.
const MAX_CERTIFICATE_CHARS: usize = 8 * 1024;

/// The one source of trust. Each payload carries its root, so a fingerprint is enough to pin it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Root {
    sha256: String,
    der: Option<Vec<u8>>,
}

impl Root {
    /// Apple Root CA G3.
    pub fn apple() -> Self {
        Self { sha256: APPLE_ROOT_CA_G3_SHA256.into(), der: None }
    }

    /// Another root, in place of Apple's.
    pub fn from_der(der: &[u8]) -> Result<Self, String> {
        let certificate = Certificate::from_der(der).ok_or("The root is not an X.509 certificate in DER.")?;
        certificate.public_key().ok_or("The root's key is on neither P-256 nor P-384.")?;
        Ok(Self { sha256: hex::encode(Sha256::digest(der)), der: Some(der.to_vec()) })
    }

    /// This root's own DER, if `claimed` is this root. The claim itself never becomes a source of trust.
    fn recognise(&self, claimed: &str) -> Option<Vec<u8>> {
        let claimed = decode(claimed)?;
        if hex::encode(Sha256::digest(&claimed)) == self.sha256 {
            return Some(claimed);
        }
        // A root can be issued again over the same key, as Apple's test root was.
        let key = |der| Certificate::from_der(der)?.public_key();
        let own = self.der.as_ref()?;
        (key(&claimed)? == key(own)?).then(|| own.clone())
    }

    /// Includes this root, so that a chain verified under one root is a stranger under another.
    fn fingerprint(&self, leaf: &str, intermediate: &str) -> String {
        let parts = Sha256::new_with_prefix(&self.sha256).chain_update(Sha256::digest(leaf));
        hex::encode(parts.chain_update(intermediate).finalize())
    }
}

/// A chain whose signatures have been verified.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chain {
    /// A SHA-256, in hex, over the trusted root and the certificates under it.
    pub fingerprint: String,
    /// The P-256 key that signs payloads: an uncompressed SEC1 point, in hex.
    pub leaf_key: String,
    /// The start of the time in which all three certificates are valid.
    pub not_before_ms: i64,
    /// Its end, inclusive.
    pub not_after_ms: i64,
}

/// The caller's memory of verified chains. Whatever it recalls is trusted.
pub trait Chains {
    fn recall(&mut self, fingerprint: &str) -> Option<Chain>;
    /// Asked just before the costly checks of a chain that was not recalled. This is the place for a rate limit.
    fn admit_unknown(&mut self) -> bool;
    fn learn(&mut self, chain: Chain);
}

impl Chain {
    fn key(&self) -> Option<VerifyingKey> {
        VerifyingKey::from_sec1_bytes(&hex::decode(&self.leaf_key).ok()?).ok()
    }

    fn check_dates(&self, at_ms: i64) -> Result<(), Rejection> {
        if at_ms < self.not_before_ms {
            return Err(invalid("A certificate was not yet valid at the date when the payload was signed."));
        }
        if at_ms > self.not_after_ms {
            return Err(invalid("A certificate had expired by the date when the payload was signed."));
        }
        Ok(())
    }
}

/// Finds the signing key of each layer of one payload.
pub(crate) struct Trust<'a> {
    root: &'a Root,
    chains: &'a mut dyn Chains,
    /// A notification's layers share a chain, and the caller's memory may be a database.
    last: Option<Chain>,
}

impl<'a> Trust<'a> {
    pub fn new(root: &'a Root, chains: &'a mut dyn Chains) -> Self {
        Self { root, chains, last: None }
    }

    pub fn leaf_key(&mut self, [leaf, intermediate, root]: [&str; 3], at_ms: i64) -> Result<VerifyingKey, Rejection> {
        let Some(root) = self.root.recognise(root) else {
            return Err(invalid("The certificate chain ends in another root than the trusted one."));
        };
        let fingerprint = self.root.fingerprint(leaf, intermediate);
        let last = self.last.take().filter(|chain| chain.fingerprint == fingerprint);
        // A recalled chain with a damaged key counts as unknown, and so is learnt again.
        let known = last.or_else(|| self.chains.recall(&fingerprint)).and_then(|chain| Some((chain.key()?, chain)));
        let (key, chain) = match known {
            Some((key, chain)) => chain.check_dates(at_ms).map(|()| (key, chain))?,
            None => self.verify(fingerprint, [leaf, intermediate], &root, at_ms)?,
        };
        self.last = Some(chain);
        Ok(key)
    }

    fn verify(
        &mut self,
        fingerprint: String,
        [leaf, intermediate]: [&str; 2],
        root: &[u8],
        at_ms: i64,
    ) -> Result<(VerifyingKey, Chain), Rejection> {
        let all = [
            parse("leaf", decode(leaf).as_deref())?,
            parse("intermediate", decode(intermediate).as_deref())?,
            parse("root", Some(root))?,
        ];
        let [leaf, intermediate, root] = &all;
        if !leaf.has_extension(LEAF_MARK) {
            return Err(invalid(format!("The leaf certificate lacks Apple's extension {LEAF_MARK}.")));
        }
        if !intermediate.has_extension(INTERMEDIATE_MARK) {
            return Err(invalid(format!("The intermediate certificate lacks Apple's extension {INTERMEDIATE_MARK}.")));
        }
        if !intermediate.is_authority() {
            return Err(invalid("The intermediate certificate is not a certificate authority."));
        }
        if !leaf.names_as_issuer(intermediate) || !intermediate.names_as_issuer(root) {
            return Err(invalid("A certificate names another issuer than the next one in the chain."));
        }
        let Some(PublicKey::P256(key)) = leaf.public_key() else {
            return Err(invalid("The leaf certificate's key is not on P-256."));
        };
        let chain = Chain {
            fingerprint,
            leaf_key: hex::encode(key.to_sec1_point(false)),
            not_before_ms: all.iter().map(Certificate::not_before_ms).fold(i64::MIN, i64::max),
            not_after_ms: all.iter().map(Certificate::not_after_ms).fold(i64::MAX, i64::min),
        };
        chain.check_dates(at_ms)?;

        if !self.chains.admit_unknown() {
            return Err(Rejection::TooManyNewChains);
        }
        if !intermediate.is_signed_by(root) {
            return Err(invalid("The intermediate certificate was not signed by the trusted root."));
        }
        if !leaf.is_signed_by(intermediate) {
            return Err(invalid("The leaf certificate was not signed by the intermediate."));
        }
        // Learnt even if the payload proves forged, or replaying Apple's chain would drain the rate limit.
        self.chains.learn(chain.clone());
        Ok((key, chain))
    }
}

fn decode(base64: &str) -> Option<Vec<u8>> {
    (base64.len() <= MAX_CERTIFICATE_CHARS).then(|| STANDARD.decode(base64).ok())?
}

fn parse(role: &str, der: Option<&[u8]>) -> Result<Certificate, Rejection> {
    let certificate = der.and_then(Certificate::from_der);
    certificate.ok_or_else(|| invalid(format!("The {role} in x5c is not base64 of an X.509 certificate.")))
}

fn invalid(sentence: impl Into<String>) -> Rejection {
    Rejection::InvalidSignature(sentence.into())
}
