//! The `transaction.*`, `order.*` and `bank_transfer.*` events.

use once::{
    Fault, Tx,
    journal::{Entry, Presenter},
};
use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::{
    course::Reason,
    flow::{Flow, FlowNumber, Kind, State},
    kinds::bank_transfer::{self, Stage},
    view::{PurposeView, Status},
};

#[derive(Serialize, Deserialize)]
struct Written {
    flow: FlowNumber,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stage: Option<Stage>,
}

#[derive(Serialize, JsonSchema)]
struct FlowEvent {
    id: String,
    kind: Kind,
    /// As it was then.
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    stage: Option<Stage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(flatten)]
    purpose: PurposeView,
}

pub fn tell(tx: &mut Tx, flow: &mut Flow, before: State) {
    let (subject, stages) = (flow.kind.subject(), bank_transfer::stages(flow));
    for stage in &stages[flow.course.stages_told..] {
        tx.emit(&format!("{subject}.{}", stage.word()), &Written { flow: flow.number, stage: Some(*stage) });
    }
    flow.course.stages_told = stages.len();
    if flow.state != before && flow.state != State::Pending {
        let written = Written { flow: flow.number, stage: bank_transfer::stage(flow) };
        tx.emit(&format!("{subject}.{}", flow.state.word()), &written);
    }
}

const fn presenter(subject: &'static str, happenings: &'static str) -> Presenter {
    Presenter { subject, happenings, schema: SchemaGenerator::subschema_for::<FlowEvent>, prefetch, present }
}

pub const PRESENTERS: &[Presenter] = &[
    presenter("transaction", "committed rolled_back stuck"),
    presenter("order", "committed rolled_back stuck"),
    presenter("bank_transfer", "frozen remitted settled unfrozen committed rolled_back stuck"),
];

fn prefetch(tx: &mut Tx, entries: &[&Entry]) -> Result<(), Fault> {
    entries.iter().try_for_each(|entry| entry.parse().map(|written: Written| tx.want::<Flow>(&written.flow)))
}

fn present(tx: &mut Tx, entry: &Entry) -> Result<serde_json::Value, Fault> {
    let Written { flow, stage } = entry.parse()?;
    let flow: Flow = tx.require(&flow)?;
    let status = match entry.kind.split_once('.') {
        Some((_, "committed" | "settled")) => Status::Committed,
        Some((_, "rolled_back" | "unfrozen")) => Status::RolledBack,
        _ => Status::Pending,
    };
    let reason = flow.course.reason.clone().filter(|_| status == Status::RolledBack);
    let event = FlowEvent { purpose: PurposeView::of(tx, &flow)?, id: flow.id, kind: flow.kind, status, stage, reason };
    serde_json::to_value(event).map_err(|cause| Fault::Unreadable(cause.to_string()))
}
