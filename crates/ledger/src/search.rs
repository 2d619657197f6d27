//! What in the ledger a piece of text names.

use once::{Stop, Tx, params};

use crate::{account::Account, transfer::Transfer};

const BY_REFERENCE: i64 = 20;

/// Each as its type and id.
pub fn search(tx: &mut Tx, text: &String) -> Result<Vec<(&'static str, String)>, Stop> {
    let mut transfers =
        tx.select::<Transfer>("WHERE reference = ?1 ORDER BY number DESC LIMIT ?2", params![*text, BY_REFERENCE])?;
    if let Ok(id) = text.parse() {
        transfers.extend(Transfer::find(tx, id)?);
    }
    let account = tx.get::<Account>(text)?.map(|account| ("account", account.id));
    let owner = tx.find::<Account>(text)?.first().map(|_| ("customer", text.clone()));
    Ok(owner
        .into_iter()
        .chain(account)
        .chain(transfers.iter().map(|transfer| ("transfer", transfer.id(tx).to_string())))
        .collect())
}
