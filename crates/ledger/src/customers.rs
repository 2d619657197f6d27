//! What the ledger does when a customer is merged or erased.

use std::collections::BTreeMap;

use once::{Fault, Problem, Stop, Tx};

use crate::{
    AccountId, Amount, Asset, Authority, Move, Posting,
    account::{Account, AccountName},
    hold, post,
};

once::row! {
    /// After a merge, `customer:{id}:{asset}` names the target's account.
    pub struct Alias in "customer_aliases" {
        id: String,
        target: String,
    }
}

pub fn want_balances(tx: &mut Tx, customer_id: &String) {
    tx.want_found::<Account>(customer_id);
}

/// By asset.
pub fn balances_of_customer(tx: &mut Tx, customer_id: &String) -> Result<BTreeMap<String, i64>, Fault> {
    let accounts = tx.find::<Account>(customer_id)?;
    Ok(accounts.into_iter().map(|account| (account.asset, account.balance)).collect())
}

/// Debts move too.
pub fn move_balances(tx: &mut Tx, from_customer: &String, to_customer: &str) -> Result<(), Stop> {
    hold::expire_due(tx)?;
    for account in tx.find::<Account>(from_customer)? {
        if account.held > 0 || account.incoming > 0 {
            return Err(
                Problem::new(409, "holds_pending", "The customer is in a pending transfer. End it first.").into()
            );
        }
        if account.frozen {
            return Err(Problem::new(422, "account_frozen", "One of the customer's accounts is frozen.").into());
        }
        let Some(amount) = Amount::new(account.balance.abs().into()) else { continue };
        let asset = Asset::try_from(account.asset).map_err(Fault::Unreadable)?;
        let [old, new] = [from_customer, to_customer].map(|id| AccountId::of_customer(id, &asset));
        let (from, to) = if account.balance > 0 { (old, new) } else { (new, old) };
        let (moves, reference) = (vec![Move { from, to, amount }], Some("merge".into()));
        post(tx, &Posting { moves, authority: Authority::System, reference, ..Posting::default() })?;
    }
    Ok(())
}

pub fn alias_customer(tx: &mut Tx, id: &str, target: &str) {
    tx.put(Alias { id: id.into(), target: target.into() });
}

/// Returns each account's old id and its new one. Entries name accounts by number, so they stay as they are.
pub fn rename_customer(tx: &mut Tx, old_id: &String, new_id: &str) -> Result<Vec<(String, String)>, Fault> {
    tx.delete::<Alias>(old_id.clone());
    let accounts = tx.find::<Account>(old_id)?;
    let rename = |account: Account| {
        let id = AccountId::of_customer(new_id, &Asset::try_from(account.asset.clone()).map_err(Fault::Unreadable)?)
            .to_string();
        let names = (account.id.clone(), id.clone());
        tx.delete::<Account>(account.id.clone());
        tx.put(AccountName { number: account.number, id: id.clone(), asset: account.asset.clone() });
        tx.put(Account { id, customer_id: Some(new_id.into()), ..account });
        Ok(names)
    };
    accounts.into_iter().map(rename).collect()
}
