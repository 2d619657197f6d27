//! ECDSA over P-256 with SHA-256.

use p256::ecdsa::{Signature, VerifyingKey, signature::Verifier};

pub(crate) fn verify(key: &VerifyingKey, message: &[u8], signature: &Signature) -> bool {
    key.verify(message, signature).is_ok()
}
