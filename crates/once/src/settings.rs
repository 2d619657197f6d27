//! Settings are read and checked once an instance. A missing or malformed one is named in a 503.

use std::{collections::BTreeMap, fmt::Display, str::FromStr};

use crate::Problem;

/// A checked group of settings, which [`crate::Node::configured`] loads on first use.
pub trait Configured: Sized + 'static {
    fn load(settings: &Settings) -> Result<Self, Problem>;
}

pub struct Settings(pub(crate) BTreeMap<String, String>);

impl Settings {
    /// An empty value counts as unset, since Spin has no optional variables.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn list(&self, name: &str) -> Vec<&str> {
        self.get(name).unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty()).collect()
    }

    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Problem> {
        self.get(name).map(str::parse).transpose().map_err(|cause| Self::malformed(name, cause))
    }

    pub fn url(&self, name: &str, default: &'static str) -> Result<http::Uri, Problem> {
        let url = self.parse(name)?.unwrap_or_else(|| http::Uri::from_static(default));
        match url.scheme_str() {
            Some("http" | "https") => Ok(url),
            _ => Err(Self::malformed(name, "it must start with http:// or https://")),
        }
    }

    pub fn missing(name: &str, purpose: &str) -> Problem {
        let variable = name.to_uppercase();
        Problem::new(503, "setting_missing", format!("Set `{name}` (SPIN_VARIABLE_{variable}) to {purpose}."))
    }

    /// The cause must not quote the value, which may be a secret.
    pub fn malformed(name: &str, cause: impl Display) -> Problem {
        Problem::new(503, "setting_malformed", format!("The setting `{name}` is malformed: {cause}."))
    }
}
