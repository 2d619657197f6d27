//! Undoes a committed transfer, in full or in part, with a linked opposite one.

use once::{Problem, Stop, Tx};

use crate::{
    Amount, Move, Posting,
    account::account_id,
    post,
    transfer::{Status, Transfer, TransferView},
};

/// `posting` brings all but the moves. `amounts` defaults to all that is left.
pub fn reverse(
    tx: &mut Tx,
    mut original: Transfer,
    amounts: Option<&[i64]>,
    mut posting: Posting,
) -> Result<TransferView, Stop> {
    let amounts = original.amounts_or(amounts, |leg| leg.amount - leg.reversed)?;
    if original.status != Status::Committed {
        let cause = "Only a committed transfer can be reversed. A hold is rolled back instead.";
        return Err(Problem::new(409, "not_committed", cause).into());
    }
    if original.details().by_system {
        let cause = "Onceward made this transfer for a purchase, a merge, an import, a bank or stock. Make a new one.";
        return Err(Problem::new(422, "reserved_account", cause).into());
    }
    original.want_names(tx);
    for (leg, units) in original.legs.iter_mut().zip(amounts) {
        if units > leg.amount - leg.reversed {
            let cause = format!("Only {} of {} is left to reverse.", leg.amount - leg.reversed, leg.amount);
            return Err(Problem::new(422, "exceeds_original", cause).into());
        }
        leg.reversed += units;
        if let Some(amount) = Amount::new(units.into()) {
            posting.moves.push(Move { from: account_id(tx, leg.to)?, to: account_id(tx, leg.from)?, amount });
        }
    }
    if posting.moves.is_empty() {
        return Err(Problem::new(422, "exceeds_original", "The transfer has been reversed in full.").into());
    }
    posting.reverses = Some(original.id(tx));
    posting.prefetch(tx);
    tx.put(original);
    post(tx, &posting)
}
