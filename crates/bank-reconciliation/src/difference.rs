//! A difference has an id made from what it says, so finding it again changes nothing.

use jiff::civil::Date;
use once::{Fault, Json, Timestamp, Tx, store::to_json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

once::row! {
    pub struct Difference in "bank_differences" {
        id: String,
        number: i64,
        bank: String,
        status: Status,
        finding: Json<Finding>,
        found_at: Timestamp,
        closed_at: Option<Timestamp>,
        reason: Option<String>,
    }
}

once::words! {
    #[schemars(rename = "BankDifferenceStatus")]
    pub enum Status {
        Open = "open",
        Closed = "closed",
    }
}

once::words! {
    #[schemars(rename = "BankDifferenceKind")]
    pub enum Kind {
        /// The bank booked money that none of our transfers moved.
        MissingHere = "missing_here",
        /// The bank said that it moved the money, and its statements do not show it.
        MissingAtBank = "missing_at_bank",
        Repeated = "repeated",
        AmountDiffers = "amount_differs",
        AccountDiffers = "account_differs",
        Returned = "returned",
        /// The line stood in for an answer that never came, and the transfer went on.
        Unanswered = "unanswered",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BankFinding")]
pub struct Finding {
    pub kind: Kind,
    pub voucher: Option<String>,
    pub account: Option<String>,
    /// What we moved. Money into the account is positive.
    pub expected: Option<i64>,
    /// The sum of the lines in question.
    pub booked: Option<i64>,
    pub asset: String,
    #[schemars(with = "Option<String>")]
    pub booked_on: Option<Date>,
    pub detail: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "BankDifference")]
pub struct DifferenceView {
    id: String,
    bank: String,
    status: Status,
    /// Whether reconciling put it right.
    repaired: bool,
    #[serde(flatten)]
    finding: Finding,
    found_at: Timestamp,
    closed_at: Option<Timestamp>,
    /// Why it was closed.
    reason: Option<String>,
}

impl Finding {
    /// `copy` tells apart lines that are the same in every way.
    pub fn id(&self, bank: &str, copy: i64) -> String {
        let Self { kind, voucher, expected, booked, booked_on, .. } = self;
        let stray = voucher.is_none().then_some((&self.account, &self.asset, &self.detail));
        let digest = Sha256::digest(to_json(&(bank, kind, voucher, expected, booked, booked_on, stray, copy)));
        format!("{:032x}", u128::from_be_bytes(std::array::from_fn(|index| digest[index])))
    }
}

impl Difference {
    pub fn close(self, tx: &mut Tx, reason: &str) -> Self {
        if self.status == Status::Closed {
            return self;
        }
        let closed = Self { status: Status::Closed, closed_at: Some(tx.now()), reason: Some(reason.into()), ..self };
        tx.put(closed.clone());
        closed
    }

    pub fn view(self) -> DifferenceView {
        let Self { id, bank, status, finding: Json(finding), found_at, closed_at, reason, .. } = self;
        DifferenceView {
            id,
            bank,
            status,
            repaired: finding.kind == Kind::Unanswered,
            finding,
            found_at,
            closed_at,
            reason,
        }
    }
}

pub fn count_open(tx: &mut Tx) -> Result<i64, Fault> {
    Ok(tx.scalar("SELECT count(*) FROM bank_differences WHERE status = 'open'", vec![])?.unwrap_or(0))
}
