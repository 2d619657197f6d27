//! Removes what names a customer. Their purchases, entries and events stay under a made-up id, so the books balance.

use std::collections::BTreeSet;

use once::{Json, Problem, Stop, Tx, journal::Entry, keys::Redact, params, store::to_json};
use serde_json::json;

use crate::{
    customer::{AccountToken, Customer, CustomerId, CustomerNumber, ERASED_PREFIX},
    events::{Herald, TimelineEntry},
    history::Period,
    notification::StoredNotification,
    purchase::Purchase,
    receipt::Receipt,
    runs::opening,
};

/// Returns the id that stands in for theirs.
pub fn erase(tx: &mut Tx, number: CustomerNumber) -> Result<String, Stop> {
    let customer: Customer = tx.require(&number)?;
    opening::remember(tx, &customer)?;
    let (mut replacements, mut purchase_ids) = (Vec::new(), customer.holdings.purchases.clone());
    for token in &customer.holdings.tokens {
        tx.delete::<AccountToken>(token.clone());
        replacements.push((to_json(token), "null".into()));
    }
    for member in customer.with_merged() {
        let mut member: Customer = tx.require(&member)?;
        let (old_id, new_id) = (member.id, format!("{ERASED_PREFIX}{}", tx.random_uuid()));
        let shown = |id: &str| format!(r#""id":{},"app_account_token""#, to_json(id));
        replacements.push((shown(&old_id), shown(&new_id)));
        let renamed = ledger::rename_customer(tx, &old_id, &new_id)?;
        replacements.extend(renamed.iter().map(|(old, new)| (to_json(old), to_json(new))));
        forget_words(tx, member.number, &mut purchase_ids)?;
        tx.delete::<CustomerId>(old_id);
        member.holdings.tokens.clear();
        tx.put(Customer { id: new_id, token: None, anonymous: true, ..member });
    }
    purchase_ids.into_iter().try_for_each(|id| forget_tokens(tx, &id, &customer))?;
    Redact::start(tx, replacements)?;
    Herald::default().tell(tx, "customer.erased", number, None, json!({}))?;
    Ok(tx.require::<Customer>(&number)?.id)
}

fn forget_words(tx: &mut Tx, number: CustomerNumber, purchase_ids: &mut BTreeSet<String>) -> Result<(), Stop> {
    for receipt in tx.select::<Receipt>("WHERE customer = ?1", params![number])? {
        if receipt.pending_digest.is_some() {
            let advice = "One of the customer's receipts is still waiting for Apple. Try again when it is final.";
            return Err(Problem::new(409, "receipt_pending", advice).into());
        }
        // Its id is a digest of theirs.
        tx.delete::<Receipt>(receipt.id);
    }
    let timeline = tx.select::<TimelineEntry>("WHERE customer = ?1", params![number])?;
    timeline.iter().for_each(|entry| tx.want::<Entry>(&entry.sequence));
    for entry in timeline {
        // A purchase that has moved to someone else still carries their token.
        let event = tx.require::<Entry>(&entry.sequence)?;
        if event.kind == "purchase.transferred" {
            purchase_ids.extend(event.parse::<serde_json::Value>()?["id"].as_str().map(String::from));
        }
        tx.put(TimelineEntry { reason: None, ..entry });
    }
    purchase_ids.extend(tx.select::<Purchase>("WHERE owner = ?1", params![number])?.into_iter().map(|it| it.id));
    Ok(())
}

/// Many apps use their user's own id as the token.
fn forget_tokens(tx: &mut Tx, id: &String, customer: &Customer) -> Result<(), Stop> {
    let mut purchase: Purchase = tx.require(id)?;
    let Json(history) = &mut purchase.history;
    let carries_token = |period: &Period| period.tokens().any(|token| customer.holdings.tokens.contains(token));
    let is_theirs =
        |period: &Period| customer.with_merged().any(|it| period.owner == Some(it)) || carries_token(period);
    let theirs = history.periods.values_mut().filter(|period| is_theirs(period));
    history.erased_tokens.extend(theirs.flat_map(|period| period.forget_tokens()));
    tx.put(purchase);
    for notification in tx.select::<StoredNotification>("WHERE purchase = ?1", params![*id])? {
        tx.put(StoredNotification { payload: None, ..notification });
    }
    Ok(())
}
