//! The state of everything at one moment, for the console and for the metrics.

use std::collections::BTreeMap;

use once::{
    Fault, Node, Stop, Timestamp, Tx,
    outbox::{self, LaneDepth},
    web::{Access, Call, Reply, Route},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use webhooks::EndpointView;

use crate::{
    activity::{Bucket, Span, Tally},
    checklist::{self, Item},
};

pub const ROUTES: &[Route] = &[Route::get(
    "/v1/admin/overview",
    Access::Admin,
    |call| Box::pin(get(call)),
    |doc| {
        doc.summary("get_overview", "Read the activity, what needs attention and what is not set up").query::<Query>();
        doc.reply::<Overview>(200, "The overview");
    },
)];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Query {
    /// The default is `hour`.
    span: Option<Span>,
}

#[derive(Serialize, JsonSchema)]
pub struct Snapshot {
    pub now: Timestamp,
    /// Up to half a minute behind. Null if no tick has ever come.
    pub ticked_at: Option<Timestamp>,
    pub last_sequence: i64,
    /// Events ever, by type.
    pub events: BTreeMap<String, i64>,
    pub outbox: Vec<LaneDepth>,
    /// Those that are not stuck.
    pub pending_flows: i64,
    pub stuck_flows: i64,
    pub open_bank_differences: i64,
    pub webhooks: Vec<EndpointView>,
    pub audit: audit::Status,
    pub archive: archive::Status,
}

#[derive(Serialize, JsonSchema)]
struct Overview {
    #[serde(flatten)]
    snapshot: Snapshot,
    activity: Vec<Bucket>,
    checklist: Vec<Item>,
}

impl Snapshot {
    pub fn take(node: &Node, tx: &mut Tx) -> Result<Self, Fault> {
        let (outbox, [pending_flows, stuck_flows]) = (outbox::depths(tx)?, flows::count_pending(tx)?);
        let tally = Tally::current(tx, outbox.iter().map(|lane| lane.depth).sum())?;
        Ok(Self {
            now: tx.now(),
            ticked_at: Some(tally.ticked_at).filter(|at| *at != Timestamp::EPOCH),
            last_sequence: tx.last_sequence(),
            events: tally.totals.0,
            outbox,
            pending_flows,
            stuck_flows,
            open_bank_differences: bank_reconciliation::count_open(tx)?,
            webhooks: webhooks::views(tx)?,
            audit: audit::Status::read(node, tx)?,
            archive: archive::Status::read(node, tx)?,
        })
    }
}

async fn get(call: Call) -> Result<Reply, Stop> {
    let span = call.query::<Query>()?.span.unwrap_or(Span::Hour);
    let overview = call.node.read(|tx| {
        let snapshot = Snapshot::take(&call.node, tx)?;
        Ok(Overview { activity: span.buckets(tx)?, checklist: checklist::items(&call.node, tx, &snapshot)?, snapshot })
    });
    Ok(Reply::json(200, &overview.await?))
}
