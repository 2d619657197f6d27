//! An order: reserve the stock, take the payment, and confirm.

use std::collections::BTreeMap;

use ledger::Amount;
use once::{Id, Problem, store::to_json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    Draft, TIMEOUT_MS, check_timeout,
    transaction::{NewStep, Style},
};
use crate::{
    course::{Course, Ledger, Phase, Plan, Protocol, Remote, Step},
    flow::{Kind, Line, Purpose},
};

const MAX_LINES: usize = 500;
const MAX_INVENTORIES: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOrder {
    /// From 1 to 500. Lines of one item are added up.
    lines: Vec<NewLine>,
    /// A step of a saga, or of a two-phase transaction.
    payment: NewStep,
    /// It is undone if it is not paid by then. The default is 15 minutes, and the most is 30 days.
    timeout_ms: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewLine {
    sku: Id,
    quantity: Amount,
    /// The inventory service that has the item. The default is our own stock.
    participant: Option<Id>,
}

impl NewOrder {
    pub fn check(self) -> Result<Draft, Problem> {
        let line = |NewLine { sku, quantity, participant }| Line {
            sku: sku.into(),
            quantity: quantity.units(),
            participant: participant.map(String::from),
        };
        let lines: Vec<_> = self.lines.into_iter().map(line).collect();
        let mut wanted = BTreeMap::<_, BTreeMap<String, i64>>::new();
        for Line { sku, quantity, participant } in lines.iter().cloned() {
            let total = wanted.entry(participant).or_default().entry(sku).or_default();
            let too_many =
                || Problem::new(422, "overflow", "The lines of one item add up to more than can be counted.");
            *total = Amount::new((*total + quantity).into()).ok_or_else(too_many)?.units();
        }
        if !(1..=MAX_LINES).contains(&lines.len()) || wanted.len() > MAX_INVENTORIES {
            let rule = format!("An order has 1 to {MAX_LINES} `lines`, from up to {MAX_INVENTORIES} inventories.");
            return Err(Problem::malformed(rule));
        }
        let mut steps: Vec<_> = wanted.into_iter().map(|(inventory, units)| reservation(inventory, units)).collect();
        let style = if self.payment.is_two_phase() { Style::TwoPhase } else { Style::Saga };
        let located = |problem: Problem| Problem { detail: format!("payment: {}", problem.detail), ..problem };
        steps.push(self.payment.check(style, steps.len()).map_err(located)?);
        let course = Course { steps, purpose: Some(Purpose::Order { lines }), ..Course::default() };
        Ok(Draft { kind: Kind::Order, course, timeout_ms: Some(check_timeout(self.timeout_ms.unwrap_or(TIMEOUT_MS))?) })
    }
}

fn reservation(inventory: Option<String>, units: BTreeMap<String, i64>) -> Step {
    let Some(participant) = inventory else { return Step::Ledger(Ledger::Planned(Plan::Stock(units))) };
    let lines: Vec<_> = units.iter().map(|(sku, quantity)| json!({"sku": sku, "quantity": quantity})).collect();
    let paths = [(Phase::Act, "/reserve"), (Phase::Confirm, "/confirm"), (Phase::Undo, "/release")];
    let paths = paths.map(|(phase, path)| (phase, path.into())).into();
    Step::Remote(Remote::new(participant, Protocol::Tcc, to_json(&json!({"lines": lines})), paths))
}
