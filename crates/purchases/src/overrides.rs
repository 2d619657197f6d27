//! Entitlements that an operator has granted or revoked by hand, each until a set time.

use std::{collections::BTreeMap, rc::Rc};

use once::{
    Fault, Node, Stop, Timestamp, Tx,
    outbox::{Next, Setback, Task},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    access::Entitlement,
    customer::{Customer, CustomerNumber},
    events::Herald,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub active: bool,
    pub since: Timestamp,
    pub until: Timestamp,
    /// It is over, and no event is owed for that.
    pub ended: bool,
}

/// A grant adds to what purchases give. A revocation outweighs them.
pub fn apply(overrides: &BTreeMap<String, Override>, entitlements: &mut BTreeMap<String, Entitlement>, now: Timestamp) {
    for (name, Override { active, since, until, .. }) in overrides {
        let (in_force, bought) = (now < *until, entitlements.get_mut(name));
        let granted = Entitlement {
            active: in_force,
            expires_at: Some(*until),
            product_id: None,
            environment: "Manual",
            will_renew: false,
            in_grace_period: false,
        };
        match bought {
            Some(bought) if !active && in_force && bought.active => {
                *bought =
                    Entitlement { active: false, expires_at: Some(*since), in_grace_period: false, ..bought.clone() };
            }
            Some(bought)
                if *active && in_force && !(bought.active && bought.expires_at.is_none_or(|end| end >= *until)) =>
            {
                *bought = granted;
            }
            None if *active => drop(entitlements.insert(name.clone(), granted)),
            _ => {}
        }
    }
}

/// Replaces any earlier override of the entitlement. One that is over already only ends that.
pub fn set(tx: &mut Tx, number: CustomerNumber, name: &str, given: Override, reason: &str) -> Result<(), Fault> {
    let mut customer: Customer = tx.require(&number)?;
    let earlier = customer.holdings.overrides.insert(name.into(), given);
    if earlier.is_some_and(|earlier| (earlier.active, earlier.until) == (given.active, given.until)) {
        return Ok(());
    }
    tx.put(customer);
    watch(tx, number, name, &given)?;
    let mut herald = Herald::with_reason(Some(reason.into()));
    if !given.ended {
        let kind = if given.active { "customer.entitlement_granted" } else { "customer.entitlement_revoked" };
        herald.tell(tx, kind, number, None, json!({"entitlement": name, "until": given.until}))?;
    } else if earlier.is_some_and(|earlier| !earlier.ended) {
        tell_end(tx, &mut herald, number, name)?;
    }
    Ok(())
}

fn tell_end(tx: &mut Tx, herald: &mut Herald, customer: CustomerNumber, name: &str) -> Result<(), Fault> {
    herald.tell(tx, "customer.override_ended", customer, None, json!({"entitlement": name}))
}

pub fn watch(tx: &mut Tx, customer: CustomerNumber, name: &str, given: &Override) -> Result<(), Fault> {
    tx.schedule_again(&EndOverride { customer, entitlement: name.into() }, given.until)
}

#[derive(Serialize, Deserialize)]
pub struct EndOverride {
    customer: CustomerNumber,
    entitlement: String,
}

impl Task for EndOverride {
    const KIND: &'static str = "end_override";
    const MAX_IN_FLIGHT: i64 = 32;
    const MAX_ATTEMPTS: i64 = 20;
    type Outcome = ();

    fn name(&self) -> String {
        format!("{}:{}", self.customer.0, self.entitlement)
    }

    async fn call(&self, _: &Rc<Node>, _: i64) -> Result<(), Setback> {
        Ok(())
    }

    fn settle(&self, (): &(), tx: &mut Tx) -> Result<Next, Stop> {
        let mut customer: Customer = tx.require(&self.customer)?;
        match customer.holdings.overrides.get_mut(&self.entitlement).filter(|given| !given.ended) {
            Some(given) if given.until > tx.now() => return Ok(Next::Again(given.until)),
            Some(given) => given.ended = true,
            None => return Ok(Next::Done),
        }
        tx.put(customer);
        tell_end(tx, &mut Herald::default(), self.customer, &self.entitlement)?;
        Ok(Next::Done)
    }
}
