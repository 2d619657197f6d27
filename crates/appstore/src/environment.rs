//! Where a purchase was made.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Production and Sandbox share one signing key, so only this field tells real money from test money.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Environment {
    Production,
    Sandbox,
    Xcode,
    LocalTesting,
}

impl Environment {
    /// The name as Apple spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Production => "Production",
            Self::Sandbox => "Sandbox",
            Self::Xcode => "Xcode",
            Self::LocalTesting => "LocalTesting",
        }
    }

    /// The inverse of [`Self::as_str`].
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Production, Self::Sandbox, Self::Xcode, Self::LocalTesting].into_iter().find(|it| it.as_str() == name)
    }

    /// Whether its payloads are made on a developer's own machine, where Apple signs nothing.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Xcode | Self::LocalTesting)
    }
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
