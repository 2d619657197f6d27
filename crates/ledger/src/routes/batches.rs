//! Many transfers in one request, each through the same checks, key and command as a single one.

use std::fmt::Write;

use once::{
    Command, Problem, Stop, Tx,
    keys::Key,
    web::{Access, Call, Reply, Route, Share, parse_json},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::request::{MakeTransfer, TransferRequest};
use crate::hold;

const MAX_TRANSFERS: usize = 5_000;
/// A couple of seconds' work. A batch that would wait for more is refused before it is parsed.
const TRANSFERS_AHEAD: usize = 40_000;
const BODY_BYTES: usize = 16 << 20;

pub const ROUTES: &[Route] = &[Route::post(
    "/v1/transfers/batch",
    Access::App,
    |call| Box::pin(create(call)),
    |doc| {
        doc.summary("create_transfers", "Make up to 5,000 transfers, each on its own merits and in order");
        doc.body::<Batch>().reply::<BatchResults>(200, "A result for each").refusals(413, &["batch_too_large"]);
    },
)
.body_limit(BODY_BYTES)];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Batch<'a> {
    /// Each has an `idempotency_key`, which it shares with the single route.
    #[serde(borrow)]
    #[schemars(with = "Vec<TransferRequest>")]
    transfers: Vec<&'a RawValue>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it describes a reply that is joined from JSON already made")]
struct BatchResults {
    results: Vec<BatchResult>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it describes a reply that is joined from JSON already made")]
struct BatchResult {
    /// What the single route would have answered.
    status: u16,
    /// The transfer, or the problem.
    body: Map<String, Value>,
    /// Present and true if the key had been used before.
    #[schemars(skip_serializing_if = "Option::is_none")]
    replayed: Option<bool>,
}

struct Item {
    /// None for a dry run.
    key: Option<Key>,
    transfer: MakeTransfer,
}

struct MakeTransfers(Vec<Result<Item, Problem>>);

async fn create(call: Call) -> Result<Reply, Stop> {
    let Batch { transfers } = call.json()?;
    if transfers.len() > MAX_TRANSFERS {
        let cause = format!("A batch has at most {MAX_TRANSFERS} transfers, and this one has {}.", transfers.len());
        return Err(Problem::new(413, "batch_too_large", cause).into());
    }
    let mut share = Share::new(&call.node, "batched-transfers", TRANSFERS_AHEAD);
    share.hold(transfers.len())?;
    call.commit(MakeTransfers(transfers.into_iter().map(|json| item(json.get().as_bytes())).collect())).await
}

fn item(json: &[u8]) -> Result<Item, Problem> {
    let mut request: TransferRequest = parse_json(json)?;
    let (name, transfer) = (request.idempotency_key.take(), request.check()?);
    if transfer.dry_run {
        return Ok(Item { key: None, transfer });
    }
    let mut single_body: Map<String, Value> = parse_json(json)?;
    single_body.remove("idempotency_key");
    Ok(Item {
        key: Some(Key::new(name.ok_or_else(Key::missing)?, "/v1/transfers", &Value::from(single_body))?),
        transfer,
    })
}

impl Command for MakeTransfers {
    type Output = Reply;

    fn weight(&self) -> usize {
        self.0.len()
    }

    fn prefetch(&self, tx: &mut Tx) {
        for Item { key, transfer } in self.0.iter().flatten() {
            key.iter().for_each(|key| key.prefetch(tx));
            transfer.prefetch(tx);
        }
    }

    fn decide(&self, tx: &mut Tx) -> Result<Reply, Stop> {
        // Otherwise each refused item would do this again and take it back.
        hold::expire_due(tx)?;
        let mut json = String::from(r#"{"results":["#);
        for (index, item) in self.0.iter().enumerate() {
            let outcome = tx.attempt(|tx| match item {
                Ok(Item { key: Some(key), transfer }) => key.once(tx, |tx| transfer.decide(tx)),
                Ok(Item { key: None, transfer }) => transfer.decide(tx),
                Err(problem) => Err(problem.clone().into()),
            });
            let Reply { status, body, replayed, .. } = outcome.unwrap_or_else(|stop| Problem::from(stop).into());
            let (comma, replayed) =
                (if index > 0 { "," } else { "" }, if replayed { r#","replayed":true"# } else { "" });
            write!(json, r#"{comma}{{"status":{status},"body":{body}{replayed}}}"#).expect("a string takes any write");
        }
        Ok(Reply::text(200, "application/json", json + "]}"))
    }
}
