//! At sign-in, one customer becomes part of another, and its id an alias.

use once::{Id, Json, Problem, Stop, Tx};
use serde_json::json;

use crate::{
    customer::{self, AccountToken, Customer, CustomerId, CustomerNumber, Holdings},
    events::Herald,
    overrides,
    purchase::Purchase,
    record::Recording,
    settings::Rules,
};

/// Each alias is rewritten at the next merge, so their number is bounded.
const MAX_MERGED: usize = 500;

/// Returns the customer that remains. A repeat changes nothing.
pub fn merge(tx: &mut Tx, into_id: &Id, from_id: &Id, rules: &Rules) -> Result<CustomerNumber, Stop> {
    let (into, from) = (customer::adopt(tx, into_id)?, customer::adopt(tx, from_id)?);
    if into == from {
        return Ok(into);
    }
    let (mut into, from): (Customer, Customer) = (tx.require(&into)?, tx.require(&from)?);
    if from.id != **from_id {
        // Following the alias would hand a second user everything that the first one has.
        let advice = "That id was merged into another customer already. Give the device a new id at sign-out.";
        return Err(Problem::new(409, "already_merged", advice).into());
    }
    into.holdings.merged.extend(from.with_merged());
    if into.holdings.merged.len() > MAX_MERGED {
        return Err(
            Problem::new(422, "too_many_merges", format!("A customer takes in at most {MAX_MERGED} others.")).into()
        );
    }
    ledger::move_balances(tx, &from.id, &into.id)?;
    move_holdings(tx, &from, &mut into)?;
    for number in from.with_merged() {
        let merged: Customer = tx.require(&number)?;
        ledger::alias_customer(tx, &merged.id, &into.id);
        tx.put(CustomerId { id: merged.id.clone(), customer: into.number });
        tx.put(Customer { merged_into: Some(into.number), token: None, holdings: Json::default(), ..merged });
    }
    let number = into.number;
    tx.put(Customer { token: into.token.or(from.token), ..into });
    Herald::default().tell(tx, "customer.merged", number, Some(from.number), json!({}))?;
    // Credits may have been waiting while their owner was anonymous.
    for id in &from.holdings.purchases {
        Recording::open(tx, id.clone(), rules)?.save(tx)?;
    }
    Ok(number)
}

/// Packs keep the old number until they are next changed, since there may be thousands.
fn move_holdings(tx: &mut Tx, from: &Customer, into: &mut Customer) -> Result<(), Stop> {
    let Holdings { purchases, recent_packs, overrides, tokens, .. } = from.holdings.0.clone();
    let renamed = |number| if number == from.number { into.number } else { number };
    for id in &purchases {
        let mut purchase: Purchase = tx.require(id)?;
        purchase.history.rename_customers(|number| Ok(renamed(number)))?;
        tx.put(Purchase { owner: purchase.owner.map(renamed), ..purchase });
    }
    for token in &tokens {
        let row = AccountToken::load(tx, token)?;
        tx.put(AccountToken { customer: Some(into.number), ..row });
    }
    for (name, given) in overrides {
        if into
            .holdings
            .overrides
            .get(&name)
            .is_none_or(|own| own.until <= tx.now() || (own.active == given.active && own.until < given.until))
        {
            overrides::watch(tx, into.number, &name, &given)?;
            into.holdings.overrides.insert(name, given);
        }
    }
    recent_packs.iter().for_each(|id| into.holdings.add_pack(id));
    into.holdings.purchases.extend(purchases);
    into.holdings.tokens.extend(tokens);
    Ok(())
}
