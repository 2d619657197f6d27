//! What a bank's statement should show of a bank transfer, and what it can prove.

use once::{DAY_MS, Fault, Stop, Timestamp, Tx, params};

use crate::{
    call::StepCall,
    course::{Attempt, Decision, Outcome, Phase, Progress, Protocol, Turn},
    flow::{Flow, Purpose, Side, State},
};

once::record! {
    /// A bank has said that it moved a committed transfer's money.
    pub struct BankMove in "bank_moves" {
        bank: String,
        at: Timestamp,
        voucher: String,
    }
}

/// When a transfer ended, and its voucher.
pub type Filed = (Timestamp, String);

/// One side of a transfer, as its bank should book it: a debit at `settle`, or a credit at `remit`.
pub struct Expected {
    pub account: String,
    /// Negative for the payer.
    pub amount: i64,
    pub asset: String,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// The bank was not asked to move the money, or refused to.
    NotMoved,
    /// It was asked, at some time after this, and has not answered.
    Unknown(Timestamp),
    /// It moved the money at some time between these two.
    Moved(Timestamp, Timestamp),
}

/// The step that books money at each of a transfer's banks.
fn booking_calls(flow: &Flow) -> impl Iterator<Item = (usize, &String, Phase, &Turn)> {
    flow.course.steps.iter().enumerate().filter_map(|(position, step)| {
        let remote = step.remote().filter(|remote| remote.protocol.is_bank())?;
        let phase = if remote.protocol == Protocol::PayersBank { Phase::Confirm } else { Phase::Act };
        Some((position, &remote.participant, phase, remote.calls.get(&phase)?))
    })
}

pub(crate) fn expect_bookings(tx: &mut Tx, flow: &Flow) {
    let mut banks: Vec<_> = booking_calls(flow).map(|(_, bank, ..)| bank).collect();
    banks.dedup();
    for bank in banks.into_iter().filter(|_| flow.state == State::Committed) {
        tx.append(BankMove { bank: bank.clone(), at: tx.now(), voucher: flow.id.clone() });
    }
}

/// In order from `after`, every committed transfer at this bank that began before `end`, and some others.
pub fn begun_before(tx: &mut Tx, bank: &str, end: Timestamp, after: Filed, count: usize) -> Result<Vec<Filed>, Fault> {
    let soon = end.plus_ms(DAY_MS);
    let quick = "SELECT at, voucher FROM bank_moves WHERE bank = ?1 AND (at, voucher) > (?2, ?3) AND at < ?4 \
        ORDER BY at, voucher LIMIT ?5";
    let mut rows = tx.query(quick, params![bank.to_owned(), after.0, after.1, soon, count as i64])?;
    if rows.len() < count {
        // Those that ended later took over a day, and have an index of their own.
        let slow = format!(
            "SELECT ended_at, id FROM flows WHERE kind = 'bank_transfer' AND state = 'committed' \
             AND ended_at - created_at > {DAY_MS} AND (ended_at, id) > (?1, ?2) AND created_at < ?3 \
             ORDER BY ended_at, id LIMIT ?4"
        );
        let (at, voucher) = after.max((soon, String::new()));
        rows.extend(tx.query(&slow, params![at, voucher, end, (count - rows.len()) as i64])?);
    }
    rows.into_iter().map(|mut row| Ok((row.take("at")?, row.take("voucher")?))).collect()
}

pub fn want_voucher(tx: &mut Tx, voucher: &String) {
    tx.want_found::<Flow>(voucher);
}

/// None, one or both of the transfer's sides.
pub fn expected_at(tx: &mut Tx, voucher: &String, bank: &str) -> Result<Vec<Expected>, Fault> {
    let Some(flow) = Flow::find(tx, voucher)? else { return Ok(Vec::new()) };
    let Some(Purpose::BankTransfer { from, to, amount, asset }) = &flow.course.purpose else { return Ok(Vec::new()) };
    let expected =
        booking_calls(&flow).filter(|(_, its_bank, ..)| *its_bank == bank).filter_map(|(_, _, phase, turn)| {
            let (side, amount) = if phase == Phase::Confirm { (from, -amount) } else { (to, *amount) };
            let Side::Bank { account, .. } = side else { return None };
            let standing = match turn.progress {
                // An attempt that a crash cut short left no time, so the window opens with the flow.
                Progress::Done => Standing::Moved(flow.created_at, turn.history.last()?.at),
                Progress::Asking | Progress::Idle
                    if turn.attempts > 0 && flow.course.decision != Some(Decision::Rollback) =>
                {
                    Standing::Unknown(flow.created_at)
                }
                _ => Standing::NotMoved,
            };
            Some(Expected { account: account.clone(), amount, asset: asset.clone(), standing })
        });
    Ok(expected.collect())
}

/// Takes a statement's line for the answer that the bank never gave.
pub fn prove(tx: &mut Tx, voucher: &String, side: &Expected, detail: String) -> Result<(), Stop> {
    let mut flow = Flow::named(tx, voucher, None)?;
    let call = booking_calls(&flow).find(|(_, _, phase, _)| (*phase == Phase::Confirm) == (side.amount < 0));
    if let Some(call) = call.map(|(position, bank, phase, _)| StepCall::new(flow.number, position, phase, bank)) {
        flow.hear(
            tx,
            &call,
            Attempt { at: tx.now(), outcome: Outcome::Done, status: None, detail: Some(detail) },
            None,
        )?;
        flow.end_doubt(tx)?;
        flow.advance(tx)?;
    }
    Ok(())
}
