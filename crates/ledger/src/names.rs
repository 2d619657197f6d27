//! What accounts and assets are called.

use std::{fmt, ops::Deref};

use once::Id;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const CUSTOMER: &str = "customer:";
const SYSTEM: &str = "system:";

/// An id with no colon, such as `coins` or `USD`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(!try_from)]
pub struct Asset(#[schemars(length(min = 1, max = once::limits::ID_CHARS), pattern("^[^:]*$"))] String);

impl TryFrom<String> for Asset {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.contains(':') {
            return Err("an asset's name cannot contain a colon".into());
        }
        Ok(Self(Id::try_from(text)?.into()))
    }
}

impl Deref for Asset {
    type Target = String;

    fn deref(&self) -> &String {
        &self.0
    }
}

/// An id of your choosing, or `customer:{id}:{asset}` for a customer's credits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct AccountId(String);

impl AccountId {
    pub fn of_customer(customer_id: &str, asset: &Asset) -> Self {
        Self(format!("{CUSTOMER}{customer_id}:{}", asset.0))
    }

    pub fn of_system(purpose: &str, asset: &Asset) -> Self {
        Self(format!("{SYSTEM}{purpose}:{}", asset.0))
    }

    /// A customer's id may contain colons, but an asset's name does not.
    pub(crate) fn customer_and_asset(&self) -> Option<(&str, &str)> {
        let (customer_id, asset) = self.0.strip_prefix(CUSTOMER)?.rsplit_once(':')?;
        (is_id(customer_id) && is_id(asset)).then_some((customer_id, asset))
    }

    pub fn is_system(&self) -> bool {
        self.0.starts_with(SYSTEM)
    }

    /// It mirrors a bank or a shelf, so only a flow may change it.
    pub(crate) fn is_mirror(&self) -> bool {
        self.0
            .strip_prefix(SYSTEM)
            .and_then(|rest| rest.split(':').next())
            .is_some_and(|it| ["bank", "stock", "supply"].contains(&it))
    }

    pub(crate) fn is_reserved(&self) -> bool {
        self.is_system() || self.0.starts_with(CUSTOMER)
    }
}

fn is_id(text: &str) -> bool {
    Id::try_from(text.to_owned()).is_ok()
}

impl TryFrom<String> for AccountId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let id = Self(text);
        // Our own names are made of ids, and so may be longer than one.
        let is_made_of_ids = || id.0.len() <= 1_024 && id.0.split(':').all(|part| part.is_empty() || is_id(part));
        if id.customer_and_asset().is_some() || (id.is_system() && is_made_of_ids()) {
            return Ok(id);
        }
        Ok(Self(Id::try_from(id.0)?.into()))
    }
}

impl Deref for AccountId {
    type Target = String;

    fn deref(&self) -> &String {
        &self.0
    }
}

impl fmt::Display for AccountId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_system_account_can_be_named_after_any_id() {
        let named = |bank: String| AccountId::try_from(format!("system:bank:{bank}:USD")).is_ok();
        assert!(named(format!("{}::b", "a".repeat(125))));
        assert!(!named("a".repeat(129)));
    }
}
