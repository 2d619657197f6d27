//! What a chain needs to know about one X.509 certificate.

use p256::{ecdsa::signature::hazmat::PrehashVerifier, pkcs8::DecodePublicKey};
use sha2::{Digest, Sha256, Sha384};
use x509_cert::{
    der::{Decode, Encode, oid::ObjectIdentifier},
    ext::pkix::BasicConstraints,
    time::Time,
};

const ECDSA_WITH_SHA256: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.2");
const ECDSA_WITH_SHA384: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.3.3");

#[derive(PartialEq)]
pub(crate) enum PublicKey {
    P256(p256::ecdsa::VerifyingKey),
    P384(p384::ecdsa::VerifyingKey),
}

pub(crate) struct Certificate(x509_cert::Certificate);

impl Certificate {
    /// Accepts one encoding only. Otherwise a genuine certificate could be respelt into any number of valid chains,
    /// each with a fingerprint of its own to store.
    pub fn from_der(der: &[u8]) -> Option<Self> {
        let parsed = x509_cert::Certificate::from_der(der).ok()?;
        let canonical = parsed.to_der().ok()? == der;
        (canonical && parsed.signature_algorithm() == parsed.tbs_certificate().signature()).then_some(Self(parsed))
    }

    pub fn not_before_ms(&self) -> i64 {
        unix_ms(self.0.tbs_certificate().validity().not_before)
    }

    pub fn not_after_ms(&self) -> i64 {
        unix_ms(self.0.tbs_certificate().validity().not_after)
    }

    pub fn has_extension(&self, id: ObjectIdentifier) -> bool {
        self.0.tbs_certificate().extensions().is_some_and(|all| all.iter().any(|extension| extension.extn_id == id))
    }

    pub fn is_authority(&self) -> bool {
        matches!(self.0.tbs_certificate().get_extension::<BasicConstraints>(), Ok(Some((_, limits))) if limits.ca)
    }

    pub fn names_as_issuer(&self, issuer: &Self) -> bool {
        self.0.tbs_certificate().issuer() == issuer.0.tbs_certificate().subject()
    }

    pub fn public_key(&self) -> Option<PublicKey> {
        let der = self.0.tbs_certificate().subject_public_key_info().to_der().ok()?;
        let p256 = DecodePublicKey::from_public_key_der(&der).map(PublicKey::P256);
        p256.or_else(|_| DecodePublicKey::from_public_key_der(&der).map(PublicKey::P384)).ok()
    }

    /// The costly check.
    pub fn is_signed_by(&self, issuer: &Self) -> bool {
        let (Some(digest), Some(der), Some(key)) = (self.digest(), self.0.signature().as_bytes(), issuer.public_key())
        else {
            return false;
        };
        match key {
            PublicKey::P256(key) => {
                p256::ecdsa::Signature::from_der(der).and_then(|it| key.verify_prehash(&digest, &it))
            }
            PublicKey::P384(key) => {
                p384::ecdsa::Signature::from_der(der).and_then(|it| key.verify_prehash(&digest, &it))
            }
        }
        .is_ok()
    }

    /// The curve does not imply the hash: Apple's test chain signs SHA-384 with P-256.
    fn digest(&self) -> Option<Vec<u8>> {
        let signed = self.0.tbs_certificate().to_der().ok()?;
        match self.0.signature_algorithm().oid {
            ECDSA_WITH_SHA256 => Some(Sha256::digest(signed).to_vec()),
            ECDSA_WITH_SHA384 => Some(Sha384::digest(signed).to_vec()),
            _ => None,
        }
    }
}

fn unix_ms(time: Time) -> i64 {
    time.to_unix_duration().as_millis().try_into().unwrap_or(i64::MAX)
}
