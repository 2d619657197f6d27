//! Bearer keys.

use http::HeaderMap;
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use crate::{Configured, Problem, Settings};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Open,
    /// The app's key or the admin key.
    App,
    Admin,
}

pub struct ApiKeys {
    // Digests all have one length, so comparing them does not reveal a key's.
    app: Vec<[u8; 32]>,
    admin: Vec<[u8; 32]>,
    first_admin: String,
}

impl Configured for ApiKeys {
    fn load(settings: &Settings) -> Result<Self, Problem> {
        let digests = |name| {
            let keys = settings.list(name);
            if keys.is_empty() {
                return Err(Settings::missing(name, "a long random key"));
            }
            if !keys.iter().all(|key| key.bytes().all(|byte| byte.is_ascii_graphic())) {
                return Err(Settings::malformed(name, "a key is printable ASCII, and commas separate several"));
            }
            Ok(keys.iter().map(|key| Sha256::digest(key).into()).collect::<Vec<[u8; 32]>>())
        };
        let (app, admin) = (digests("api_key")?, digests("admin_key")?);
        Ok(Self { app, admin, first_admin: settings.list("admin_key")[0].into() })
    }
}

impl ApiKeys {
    pub(crate) fn admin(&self) -> &str {
        &self.first_admin
    }

    pub(super) fn check(&self, access: Access, headers: &HeaderMap) -> Result<(), Problem> {
        let header = headers.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
        let Some((_, key)) = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
            return Err(Problem::new(401, "unauthorized", "Send a key in the header `Authorization: Bearer <key>`."));
        };
        let digest = Sha256::digest(key.trim());
        let among = |keys: &[[u8; 32]]| keys.iter().fold(Choice::from(0), |found, key| found | key.ct_eq(&digest));
        match (among(&self.admin).into(), among(&self.app).into()) {
            (true, _) => Ok(()),
            (_, true) if access == Access::App => Ok(()),
            (_, true) => Err(Problem::new(403, "forbidden", "This route needs `admin_key`, not the app's key.")),
            _ => Err(Problem::new(401, "unauthorized", "This key is neither `api_key` nor `admin_key`.")),
        }
    }
}
