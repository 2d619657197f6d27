//! A customer's submission of a proof of purchase, and what came of it.

use once::{Fault, Json, Problem, Timestamp, Tx};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{
    customer::CustomerNumber,
    view::{self, CustomerView},
};

once::row! {
    pub struct Receipt in "receipts" [pending_digest] {
        id: String,
        customer: CustomerNumber,
        state: Json<State>,
        /// A signed transaction's payload, or a legacy receipt until Apple has confirmed it.
        proof: Option<String>,
        /// Lets copies of a legacy receipt share one question to Apple.
        pending_digest: Option<String>,
        created_at: Timestamp,
    }
}

/// A pending receipt moves once, to either of the others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum State {
    Pending,
    Confirmed,
    Rejected {
        /// `invalid_receipt`, `wrong_app` or `owned_by_another_customer`.
        code: String,
        detail: String,
    },
}

impl From<Problem> for State {
    fn from(problem: Problem) -> Self {
        Self::Rejected { code: problem.code.into(), detail: problem.detail }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Receipt")]
pub struct ReceiptView {
    id: String,
    #[serde(flatten)]
    pub state: State,
    /// Once it is confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    customer: Option<CustomerView>,
}

impl Receipt {
    pub fn view(self, tx: &mut Tx) -> Result<ReceiptView, Fault> {
        let customer = (*self.state == State::Confirmed).then(|| view::customer(tx, self.customer)).transpose()?;
        Ok(ReceiptView { id: self.id, state: self.state.0, customer })
    }
}

/// The same parts always give the same id.
pub fn digest(parts: &[&str]) -> String {
    let digest = Sha256::digest(once::store::to_json(parts));
    let id: Uuid = uuid::Builder::from_custom_bytes(std::array::from_fn(|index| digest[index])).into_uuid();
    id.to_string()
}

pub fn owned_by_another() -> Problem {
    let advice = "This purchase belongs to another customer. Have the user sign in to the account that bought it.";
    Problem::new(409, "owned_by_another_customer", advice)
}
