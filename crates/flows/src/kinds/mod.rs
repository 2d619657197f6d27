//! Each kind of flow, as a request and the steps that it stands for.

pub mod bank_transfer;
pub mod order;
pub mod stock;
pub mod transaction;

use ledger::{Amount, Move, Posting, TransferRequest};
use once::{DAY_MS, Fault, Problem, Stop, Tx, web::parse_json};

use crate::{
    course::{Course, Plan, Step},
    flow::Kind,
    references,
};

const TIMEOUT_MS: i64 = 15 * 60_000;
const MAX_TIMEOUT_MS: i64 = 30 * DAY_MS;

/// A request that has passed every check that needs no stored state.
pub trait Recipe: 'static {
    fn prefetch(&self, tx: &mut Tx);
    fn draft(&self, tx: &mut Tx, id: &str) -> Result<Draft, Stop>;
}

#[derive(Clone)]
pub struct Draft {
    pub kind: Kind,
    pub course: Course,
    pub timeout_ms: Option<i64>,
}

impl Recipe for Draft {
    fn prefetch(&self, tx: &mut Tx) {
        self.course.remotes().for_each(|remote| tx.want::<crate::participant::Participant>(&remote.participant));
    }

    fn draft(&self, _: &mut Tx, _: &str) -> Result<Draft, Stop> {
        Ok(self.clone())
    }
}

fn check_timeout(timeout_ms: i64) -> Result<i64, Problem> {
    let rule = || Problem::malformed(format!("`timeout_ms` must be from 1 to {MAX_TIMEOUT_MS}."));
    Some(timeout_ms).filter(|ms| (1..=MAX_TIMEOUT_MS).contains(ms)).ok_or_else(rule)
}

fn check_transfer(json: &str) -> Result<Posting, Problem> {
    parse_json::<TransferRequest>(json.as_bytes())?.check_as_step()
}

/// What a step on our own ledger holds.
pub fn posting(tx: &mut Tx, plan: &Plan, earlier: &[Step]) -> Result<Posting, Stop> {
    let moves = match plan {
        Plan::Transfer(text) => return Ok(check_transfer(&references::fill(tx, text, earlier)?)?),
        Plan::Stock(units) => {
            units.iter().map(|(sku, units)| Ok(stock::removal(sku, amount(*units)?))).collect::<Result<_, Fault>>()?
        }
        Plan::Move { from, to, amount: units } => {
            vec![Move {
                from: ledger::account_id(tx, *from)?,
                to: ledger::account_id(tx, *to)?,
                amount: amount(*units)?,
            }]
        }
    };
    Ok(Posting { moves, ..Posting::default() })
}

/// The ledger's refusal, in the words of what was asked for.
pub fn explain(plan: &Plan, stop: Stop) -> Stop {
    if matches!(plan, Plan::Stock(_)) { stock::explain(stop) } else { stop }
}

fn amount(units: i64) -> Result<Amount, Fault> {
    Amount::new(units.into()).ok_or_else(|| Fault::Unreadable(format!("a flow has the amount {units}")))
}
