//! A bank transfer: freeze at the payer's, remit at the payee's, then settle; or unfreeze if the payee's bank refuses.
//!
//! A side on our own ledger is a hold against `system:bank:{bank}:{asset}`, which stands for the other side's bank.

use ledger::{AccountId, Amount, Asset, for_flows::account_number};
use once::{Id, Problem, Stop, Tx, store::to_json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Draft, Recipe, check_timeout};
use crate::{
    course::{Course, Decision, Ledger, Phase, Plan, Protocol, Remote, Step},
    flow::{Flow, Kind, Purpose, Side, State},
    participant::Participant,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBankTransfer {
    from: NewSide,
    to: NewSide,
    amount: Amount,
    asset: Asset,
    /// It rolls back if the payee's bank has not been asked by then. By default it waits for ever.
    timeout_ms: Option<i64>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewSide {
    /// A participant. Without it, `account` is an account of our ledger.
    bank: Option<Id>,
    account: AccountId,
}

once::words! {
    #[schemars(rename = "BankTransferStage")]
    pub enum Stage {
        Created = "created",
        Frozen = "frozen",
        Remitted = "remitted",
        Settled = "settled",
        Unfrozen = "unfrozen",
    }
}

impl NewBankTransfer {
    pub fn check(self) -> Result<Self, Problem> {
        self.timeout_ms.map(check_timeout).transpose()?;
        if self.from == self.to {
            return Err(Problem::new(422, "same_account", "`from` and `to` are one account."));
        }
        if [&self.from, &self.to].iter().any(|side| side.bank.is_none() && side.account.is_system()) {
            return Err(Problem::new(422, "reserved_account", "An account under `system:` cannot be a side."));
        }
        Ok(self)
    }

    fn side(&self, tx: &mut Tx, side: &NewSide) -> Result<Side, Stop> {
        let Some(bank) = &side.bank else { return Ok(Side::Ledger(account_number(tx, &side.account, &self.asset)?)) };
        Participant::check_known(tx, bank)?;
        Ok(Side::Bank { bank: bank.to_string(), account: side.account.to_string() })
    }

    fn ledger_account(&self, tx: &mut Tx, side: &Side) -> Result<ledger::AccountNumber, Stop> {
        match side {
            Side::Ledger(number) => Ok(*number),
            Side::Bank { bank, .. } => {
                let id = ledger::open_system_account(tx, &format!("bank:{bank}"), &self.asset)?;
                account_number(tx, &id, &self.asset)
            }
        }
    }
}

impl Recipe for NewBankTransfer {
    fn prefetch(&self, tx: &mut Tx) {
        for side in [&self.from, &self.to] {
            match &side.bank {
                Some(bank) => tx.want::<Participant>(bank),
                None => ledger::want_account(tx, &side.account),
            }
        }
    }

    fn draft(&self, tx: &mut Tx, voucher: &str) -> Result<Draft, Stop> {
        let (from, to, amount) = (self.side(tx, &self.from)?, self.side(tx, &self.to)?, self.amount.units());
        let mut steps = Vec::new();
        let payer = (&from, Protocol::PayersBank, &[Phase::Act, Phase::Confirm, Phase::Undo][..]);
        for (side, protocol, phases) in [payer, (&to, Protocol::PayeesBank, &[Phase::Act])] {
            match side {
                Side::Bank { bank, account } => {
                    let body = to_json(
                        &json!({"voucher": voucher, "account": account, "amount": amount, "asset": self.asset}),
                    );
                    let paths = phases.iter().map(|phase| (*phase, format!("/{}", protocol.op(*phase)))).collect();
                    steps.push(Step::Remote(Remote::new(bank.clone(), protocol, body, paths)));
                }
                // With both sides on our ledger, one hold does it all.
                Side::Ledger(_) if matches!(steps[..], [Step::Ledger(_)]) => {}
                Side::Ledger(_) => {
                    let (from, to) = (self.ledger_account(tx, &from)?, self.ledger_account(tx, &to)?);
                    steps.push(Step::Ledger(Ledger::Planned(Plan::Move { from, to, amount })));
                }
            }
        }
        let purpose = Some(Purpose::BankTransfer { from, to, amount, asset: self.asset.to_string() });
        let course = Course { steps, purpose, ..Course::default() };
        Ok(Draft { kind: Kind::BankTransfer, course, timeout_ms: self.timeout_ms })
    }
}

/// The stages that a bank transfer has reached, in order. Other flows have none.
pub fn stages(flow: &Flow) -> Vec<Stage> {
    if flow.kind != Kind::BankTransfer || !flow.course.steps[0].has_acted() {
        return Vec::new();
    }
    match (flow.state, flow.course.decision) {
        (State::Committed, _) => vec![Stage::Frozen, Stage::Remitted, Stage::Settled],
        (State::RolledBack, _) => vec![Stage::Frozen, Stage::Unfrozen],
        (_, Some(Decision::Commit)) => vec![Stage::Frozen, Stage::Remitted],
        _ => vec![Stage::Frozen],
    }
}

pub fn stage(flow: &Flow) -> Option<Stage> {
    (flow.kind == Kind::BankTransfer).then(|| stages(flow).pop().unwrap_or(Stage::Created))
}
