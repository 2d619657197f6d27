//! Transfers as they are stored and shown.

use once::{
    Fault, Json, Problem, Stop, Timestamp, Tx,
    store::{Cell, Value},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::account::{AccountName, AccountNumber};

once::surrogate! {
    pub TransferNumber
}

once::row! {
    pub struct Transfer in "transfers" {
        number: TransferNumber,
        created_at: Timestamp,
        status: Status,
        legs: Json<Vec<Leg>>,
        /// The deadline, for as long as the transfer is pending.
        due_at: Option<Timestamp>,
        reference: Option<String>,
        /// None for a plain transfer.
        details: Option<Json<Details>>,
    }
}

/// A pending transfer ends once, as either of the others. No other move exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "TransferStatus")]
pub enum Status {
    Pending = 0,
    Committed = 1,
    RolledBack = 2,
}

impl Cell for Status {
    fn to_value(&self) -> Value {
        Value::Integer(*self as i64)
    }

    fn from_value(value: Value) -> Result<Self, String> {
        let all = [Self::Pending, Self::Committed, Self::RolledBack];
        all.into_iter().find(|status| status.to_value() == value).ok_or_else(|| "not a status".into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leg {
    pub from: AccountNumber,
    pub to: AccountNumber,
    /// What moved, or is held.
    pub amount: i64,
    /// What was first held, if the transfer began as a hold.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub held: i64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reversed: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub expires_at: Option<Timestamp>,
    pub expired: bool,
    /// The original's id.
    pub reverses: Option<Uuid>,
    /// Made by Onceward for a purchase, a refund, a merge, an import, a bank or stock. Callers cannot reverse it.
    pub by_system: bool,
    /// The flow that made it, and alone can end it while it is pending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flow: Option<String>,
    /// JSON, exactly as it was sent.
    pub metadata: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Transfer")]
pub struct TransferView {
    /// A UUIDv7. It is null in a dry run.
    #[schemars(with = "Option<String>")]
    pub id: Option<Uuid>,
    pub status: Status,
    /// A transfer of one leg repeats it here.
    #[serde(flatten)]
    only_leg: Option<LegView>,
    legs: Vec<LegView>,
    created_at: Timestamp,
    /// A hold's deadline.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Timestamp>,
    /// Present if the deadline rolled it back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    expired: bool,
    /// The transfer that this one reverses.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    reverses: Option<Uuid>,
    /// The transaction, order or bank transfer that this is a step of.
    #[serde(skip_serializing_if = "Option::is_none")]
    flow_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    metadata: Option<Box<RawValue>>,
}

#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "TransferLeg")]
struct LegView {
    from: String,
    to: String,
    /// What moved; or what is or was held, if the transfer is not committed.
    amount: i64,
    asset: String,
    /// What was first held, if the transfer began as a hold.
    #[serde(skip_serializing_if = "is_zero")]
    held_amount: i64,
    /// How much has been reversed, if any.
    #[serde(skip_serializing_if = "is_zero")]
    reversed_amount: i64,
}

fn is_zero(amount: &i64) -> bool {
    *amount == 0
}

/// The id's last 62 bits are the transfer's number, and then some bits of the deployment's.
const DEPLOYMENT_BITS: u32 = 14;
const NUMBER_MASK: u64 = (1 << 48) - 1;

impl Transfer {
    /// A UUIDv7 that holds the row's number, so that finding a transfer needs no index.
    pub fn id(&self, tx: &Tx) -> Uuid {
        let high = (self.created_at.ms() as u64) << 16 | 0x7000 | tx.deployment() >> 52;
        let low = (self.number.0 as u64) << DEPLOYMENT_BITS | tx.deployment() & ((1 << DEPLOYMENT_BITS) - 1);
        Uuid::from_u64_pair(high, 1 << 63 | low)
    }

    pub fn number_in(id: Uuid) -> TransferNumber {
        TransferNumber((id.as_u64_pair().1 >> DEPLOYMENT_BITS & NUMBER_MASK) as i64)
    }

    pub fn find(tx: &mut Tx, id: Uuid) -> Result<Option<Self>, Fault> {
        Ok(tx.get::<Self>(&Self::number_in(id))?.filter(|transfer| transfer.id(tx) == id))
    }

    /// As it stands now: a hold past its deadline is rolled back.
    pub fn load(tx: &mut Tx, id: Uuid) -> Result<Self, Stop> {
        let stored = Self::find(tx, id)?.ok_or_else(unknown_transfer)?;
        Ok(crate::hold::expire_if_due(tx, stored)?)
    }

    pub fn details(&self) -> Details {
        self.details.clone().unwrap_or_default().0
    }

    pub fn want_names(&self, tx: &mut Tx) {
        self.legs.iter().flat_map(|leg| [leg.from, leg.to]).for_each(|number| tx.want::<AccountName>(&number));
    }

    pub fn view(&self, tx: &mut Tx) -> Result<TransferView, Fault> {
        self.want_names(tx);
        let id = self.id(tx);
        self.view_with(id, |number| tx.require::<AccountName>(&number).map(|name| (name.id, name.asset)))
    }

    /// `name` gives an account's id and asset.
    pub fn view_with(
        &self,
        id: Uuid,
        mut name: impl FnMut(AccountNumber) -> Result<(String, String), Fault>,
    ) -> Result<TransferView, Fault> {
        let leg_view = |leg: &Leg| {
            let ((from, asset), (to, _)) = (name(leg.from)?, name(leg.to)?);
            Ok(LegView { from, to, amount: leg.amount, asset, held_amount: leg.held, reversed_amount: leg.reversed })
        };
        let legs: Vec<_> = self.legs.iter().map(leg_view).collect::<Result<_, Fault>>()?;
        let Details { expires_at, expired, reverses, flow, metadata, .. } = self.details();
        let metadata = metadata.map(RawValue::from_string).transpose();
        Ok(TransferView {
            id: Some(id),
            status: self.status,
            only_leg: (legs.len() == 1).then(|| legs[0].clone()),
            legs,
            created_at: self.created_at,
            expires_at,
            expired,
            reverses,
            flow_id: flow,
            reference: self.reference.clone(),
            metadata: metadata.map_err(|cause| Fault::Unreadable(format!("the metadata of {id}: {cause}")))?,
        })
    }

    /// One amount a leg, from a request that may leave them out.
    pub fn amounts_or(&self, given: Option<&[i64]>, default: impl Fn(&Leg) -> i64) -> Result<Vec<i64>, Problem> {
        match given {
            None => Ok(self.legs.iter().map(default).collect()),
            Some(given) if given.len() == self.legs.len() => Ok(given.into()),
            Some(_) => Err(Problem::malformed(format!("`amounts` needs one for each of {} legs.", self.legs.len()))),
        }
    }
}

pub fn unknown_transfer() -> Problem {
    Problem::not_found("No transfer has this id.")
}
