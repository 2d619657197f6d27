//! What a flow does on the ledger. Its steps are holds that end with its decision, so undoing one can never fail.

use once::{Fault, Problem, Stop, Tx};
use uuid::Uuid;

use crate::{AccountId, AccountNumber, Asset, Authority, Posting, hold, post, transfer::Transfer};

/// Returns the transfer's id. It may spend what the flow's `earlier` holds will bring, since all end together.
pub fn hold(tx: &mut Tx, flow: &str, mut posting: Posting, earlier: &[Uuid]) -> Result<Uuid, Stop> {
    posting.flow = Some(flow.into());
    posting.irreversible = posting.moves.iter().any(|it| it.from.is_system() || it.to.is_system());
    posting.prefetch(tx);
    let view = match post(tx, &posting) {
        Err(Stop::Refuse(problem)) if problem.code == "insufficient_funds" && !earlier.is_empty() => {
            let unguarded = Posting { if_version: Default::default(), ..posting.clone() };
            tx.rehearse(|tx| end(tx, earlier, true).and_then(|()| post(tx, &unguarded)))?;
            post(tx, &Posting { authority: Authority::CallerAllowingDebt, ..posting })?
        }
        posted => posted?,
    };
    Ok(view.id.ok_or_else(|| Fault::Unreadable("a transfer has no id".into()))?)
}

/// Commits these holds in order, or releases them.
pub fn end(tx: &mut Tx, holds: &[Uuid], commit: bool) -> Result<(), Stop> {
    for id in holds {
        let transfer = Transfer::load(tx, *id)?;
        if commit { hold::commit(tx, transfer, None) } else { hold::roll_back(tx, transfer) }?;
    }
    Ok(())
}

/// The number that stands for an account of this asset, so that a flow need not keep an id that may name a person.
pub fn account_number(tx: &mut Tx, id: &AccountId, asset: &Asset) -> Result<AccountNumber, Stop> {
    let mut account = crate::post::require(tx, id)?;
    if account.asset != **asset {
        let cause = format!("{:?} holds {:?}, not {:?}.", account.id, account.asset, **asset);
        return Err(Problem::new(422, "asset_mismatch", cause).into());
    }
    account.ensure_open(tx);
    let number = account.number;
    tx.put(account);
    Ok(number)
}
