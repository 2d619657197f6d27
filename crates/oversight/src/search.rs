//! One box for any id.

use std::collections::BTreeSet;

use once::{
    Stop, Tx,
    journal::{Entry, event_id},
    keys::Key,
    web::{Access, Call, Reply, Route},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const ROUTES: &[Route] = &[Route::get(
    "/v1/admin/search",
    Access::Admin,
    |call| Box::pin(search(call)),
    |doc| {
        doc.summary("search", "Find what an id names").query::<Query>().reply::<Found>(200, "Everything that it names");
    },
)];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Query {
    /// A whole id of ours or Apple's, an app account token, an idempotency key or a transfer's reference.
    q: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SearchResults")]
struct Found {
    data: BTreeSet<Hit>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[schemars(rename = "SearchHit")]
struct Hit {
    /// `customer`, `unclaimed_purchase`, `product`, `account`, `transfer`, `flow`, `participant`, `reconciliation`,
    /// `import`, `statement`, `webhook` or `event`.
    #[serde(rename = "type")]
    kind: &'static str,
    /// For an unclaimed purchase its transaction id, and for an event its sequence.
    id: String,
}

fn event(tx: &mut Tx, text: &str) -> Result<Option<(&'static str, String)>, Stop> {
    let Some(sequence) = text.rsplit('_').next().and_then(|it| it.parse().ok()) else { return Ok(None) };
    Ok(tx.get::<Entry>(&sequence)?.filter(|_| event_id(tx, sequence) == text).map(|_| ("event", sequence.to_string())))
}

async fn search(call: Call) -> Result<Reply, Stop> {
    let Query { q } = call.query()?;
    let data = call.node.read(|tx| {
        // Pasted text often has space around it, but an id may have too.
        let mut texts = BTreeSet::from([q.clone(), q.trim().into()]);
        texts.extend(Key::made_id(tx, &q.trim().into())?);
        let mut hits = Vec::new();
        for text in &texts {
            hits.extend(purchases::overview::search(&call.node, tx, text)?);
            hits.extend(ledger::search(tx, text)?);
            hits.extend(flows::search(tx, text)?);
            hits.extend(bank_reconciliation::search(tx, text)?);
            hits.extend(webhooks::views(tx)?.into_iter().filter(|it| it.name == *text).map(|it| ("webhook", it.name)));
            hits.extend(event(tx, text)?);
        }
        Ok(hits.into_iter().map(|(kind, id)| Hit { kind, id }).collect())
    });
    Ok(Reply::json(200, &Found { data: data.await? }))
}
