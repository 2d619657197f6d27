//! Throwaway certificates shaped like Apple's: a P-384 root and intermediate over a P-256 leaf, all with SHA-384.

use std::ops::Range;

use base64::{Engine, engine::general_purpose::STANDARD};
use p256::{elliptic_curve::Generate, pkcs8::EncodePublicKey};
use uuid::Uuid;
use x509_cert::{
    TbsCertificate,
    builder::{self, Builder, CertificateBuilder, profile::BuilderProfile},
    der::{DateTime, Encode, asn1::Null, oid::ObjectIdentifier},
    ext::{
        Extension,
        pkix::{BasicConstraints, KeyUsage, KeyUsages},
    },
    name::Name,
    serial_number::SerialNumber,
    spki::{SubjectPublicKeyInfoOwned, SubjectPublicKeyInfoRef},
    time::Validity,
};

pub const INTERMEDIATE_MARK: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113635.100.6.2.1");
pub const LEAF_MARK: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113635.100.6.11.1");

/// Wide, so that a test may date a payload as it likes.
pub const VALID_YEARS: Range<u16> = 1970..2200;
pub const EXPIRED_YEARS: Range<u16> = 2020..2021;

/// A root or an intermediate.
#[derive(Clone)]
pub struct Authority {
    name: &'static str,
    key: p384::ecdsa::SigningKey,
    pub base64: String,
}

#[derive(Clone)]
pub struct Leaf {
    pub key: p256::ecdsa::SigningKey,
    pub base64: String,
}

impl Authority {
    pub fn root() -> Self {
        let mut root = Self { name: "CN=Onceward Sandbox Root", key: Generate::generate(), base64: String::new() };
        root.base64 = root.certify(root.name, root.key.verifying_key(), true, None, VALID_YEARS);
        root
    }

    pub fn intermediate(&self, mark: Option<ObjectIdentifier>) -> Self {
        let (name, key) = ("CN=Onceward Sandbox Intermediate", p384::ecdsa::SigningKey::generate());
        Self { name, base64: self.certify(name, key.verifying_key(), true, mark, VALID_YEARS), key }
    }

    pub fn leaf(&self, mark: Option<ObjectIdentifier>, years: Range<u16>) -> Leaf {
        let key = p256::ecdsa::SigningKey::generate();
        Leaf { base64: self.certify("CN=Onceward Sandbox Signing", key.verifying_key(), false, mark, years), key }
    }

    fn certify(
        &self,
        subject: &str,
        key: &impl EncodePublicKey,
        is_authority: bool,
        mark: Option<ObjectIdentifier>,
        years: Range<u16>,
    ) -> String {
        let build = || -> anyhow::Result<Vec<u8>> {
            let new_year = |year| DateTime::new(year, 1, 1, 0, 0, 0);
            let mut builder = CertificateBuilder::new(
                Names { subject: subject.parse()?, issuer: self.name.parse()? },
                SerialNumber::new(Uuid::new_v4().as_bytes())?,
                Validity::new(new_year(years.start)?.into(), new_year(years.end)?.into()),
                SubjectPublicKeyInfoOwned::from_key(key)?,
            )?;
            let usage = if is_authority { KeyUsages::KeyCertSign } else { KeyUsages::DigitalSignature };
            builder.add_extension(&BasicConstraints { ca: is_authority, path_len_constraint: None })?;
            builder.add_extension(&KeyUsage(usage.into()))?;
            if let Some(mark) = mark {
                builder.add_extension((mark, false, &Null))?;
            }
            Ok(builder.build::<_, p384::ecdsa::DerSignature>(&self.key)?.to_der()?)
        };
        STANDARD.encode(build().expect("a certificate can be built from these constants"))
    }
}

/// The library's own profiles are for the web's certificates, so this one adds nothing.
struct Names {
    subject: Name,
    issuer: Name,
}

impl BuilderProfile for Names {
    fn get_issuer(&self, _subject: &Name) -> Name {
        self.issuer.clone()
    }

    fn get_subject(&self) -> Name {
        self.subject.clone()
    }

    fn build_extensions(
        &self,
        _key: SubjectPublicKeyInfoRef<'_>,
        _issuer_key: SubjectPublicKeyInfoRef<'_>,
        _certificate: &TbsCertificate,
    ) -> builder::Result<Vec<Extension>> {
        Ok(Vec::new())
    }
}
