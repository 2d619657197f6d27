//! Bearer keys.

use http::HeaderMap;
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use crate::{Configured, Problem, Settings};

/// Each opens all that those before it do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Open,
    /// Any bearer key gets as far as the handler, which must hold it against a participant's secret.
    Participant,
    /// `public_key` too. The handler must keep a device to its own anonymous customer.
    Device,
    /// The app's key or the admin key.
    App,
    Admin,
}

pub struct ApiKeys {
    // Digests all have one length, so comparing them does not reveal a key's.
    app: Vec<[u8; 32]>,
    admin: Vec<[u8; 32]>,
    public: Vec<[u8; 32]>,
    first_admin: String,
}

impl Configured for ApiKeys {
    fn load(settings: &Settings) -> Result<Self, Problem> {
        let digests = |name| {
            let keys = settings.list(name);
            if keys.is_empty() && name != "public_key" {
                return Err(Settings::missing(name, "a long random key"));
            }
            if !keys.iter().all(|key| key.bytes().all(|byte| byte.is_ascii_graphic())) {
                return Err(Settings::malformed(name, "a key is printable ASCII, and commas separate several"));
            }
            Ok(keys.iter().map(|key| Sha256::digest(key).into()).collect::<Vec<[u8; 32]>>())
        };
        let (app, admin, public) = (digests("api_key")?, digests("admin_key")?, digests("public_key")?);
        if public.iter().any(|key| app.contains(key) || admin.contains(key)) {
            return Err(Settings::malformed(
                "public_key",
                "it ships inside the app, so it must differ from the other keys",
            ));
        }
        Ok(Self { app, admin, public, first_admin: settings.list("admin_key")[0].into() })
    }
}

impl ApiKeys {
    pub(crate) fn admin(&self) -> &str {
        &self.first_admin
    }

    /// Returns what the caller's key opens.
    pub(super) fn check(&self, access: Access, headers: &HeaderMap) -> Result<Access, Problem> {
        let digest = Sha256::digest(bearer(headers)?);
        let among = |keys: &[[u8; 32]]| keys.iter().fold(Choice::from(0), |found, key| found | key.ct_eq(&digest));
        let kinds = [(Access::Admin, &self.admin), (Access::App, &self.app), (Access::Device, &self.public)];
        match kinds.map(|(opens, keys)| bool::from(among(keys)).then_some(opens)).into_iter().flatten().next() {
            Some(opens) if opens >= access => Ok(opens),
            Some(_) if access == Access::Admin => Err(Problem::new(403, "forbidden", "This route needs `admin_key`.")),
            Some(_) => Err(Problem::new(403, "forbidden", "This route needs `api_key`, so call it from your backend.")),
            None => Err(Problem::new(401, "unauthorized", "This key is not one that the settings name.")),
        }
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Result<&str, Problem> {
    let header = headers.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
    let key = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let advice = "Send a key in the header `Authorization: Bearer <key>`.";
    key.map(|(_, key)| key.trim()).ok_or_else(|| Problem::new(401, "unauthorized", advice))
}
