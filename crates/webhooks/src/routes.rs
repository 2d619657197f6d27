//! Registering, testing, watching and replaying webhooks.

use std::collections::BTreeMap;

use once::{
    Id, Json, Problem, Stop, Tx,
    destination::{Address, Secret},
    journal,
    outbox::Retried,
    web::{Access, Call, Page, Paging, Reply, Route, openapi::Operation},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Catalogue, Deliver,
    attempts::{self, Attempt},
    cursor::{TEST, Test},
    endpoint::{Endpoint, EndpointView, matches},
};

const MAX_ENDPOINTS: usize = 100;
const MAX_TYPES: usize = 100;
/// Over three days at the default back-off.
const ATTEMPTS: i64 = 450;
const MAX_ATTEMPTS: i64 = 10_000;

pub const fn all<C: Catalogue>() -> [Route; 11] {
    [
        Route::put(
            "/v1/admin/webhooks/{name}",
            Access::Admin,
            |call| Box::pin(put::<C>(call)),
            |doc| {
                doc.summary("put_webhook", "Register a webhook, or change it").body::<NewEndpoint>();
                doc.reply::<Registered>(200, "The webhook and its secret, which a change keeps");
                doc.refusals(422, &["too_many_webhooks"]);
            },
        ),
        Route::get(
            "/v1/admin/webhooks",
            Access::Admin,
            |call| Box::pin(list(call)),
            |doc| {
                doc.summary("list_webhooks", "List webhooks").query::<Paging>();
                doc.reply::<Page<EndpointView>>(200, "Webhooks, by name");
            },
        ),
        Route::get(
            "/v1/admin/webhooks/{name}",
            Access::Admin,
            |call| Box::pin(get(call)),
            |doc| answers::<EndpointView>(doc.summary("get_webhook", "Read a webhook")),
        ),
        Route::delete(
            "/v1/admin/webhooks/{name}",
            Access::Admin,
            |call| Box::pin(delete::<C>(call)),
            |doc| answers::<EndpointView>(doc.summary("delete_webhook", "Delete a webhook, and drop what it was owed")),
        ),
        Route::post(
            "/v1/admin/webhooks/{name}/pause",
            Access::Admin,
            |call| Box::pin(set_paused::<C>(call, true)),
            |doc| answers::<EndpointView>(doc.summary("pause_webhook", "Stop sending. Its events wait")),
        ),
        Route::post(
            "/v1/admin/webhooks/{name}/resume",
            Access::Admin,
            |call| Box::pin(set_paused::<C>(call, false)),
            |doc| answers::<EndpointView>(doc.summary("resume_webhook", "Send again, from where it stopped")),
        ),
        Route::post(
            "/v1/admin/webhooks/{name}/rotate-secret",
            Access::Admin,
            |call| Box::pin(rotate::<C>(call)),
            |doc| {
                answers::<Secret>(
                    doc.summary("rotate_webhook_secret", "Make a new secret. The old one signs too for a day"),
                )
            },
        ),
        Route::post(
            "/v1/admin/webhooks/{name}/test",
            Access::Admin,
            |call| Box::pin(test::<C>(call)),
            |doc| {
                answers::<Sent>(
                    doc.summary("test_webhook", "Send it a `webhook.test` event. Its attempts show the result"),
                )
            },
        ),
        Route::post(
            "/v1/admin/webhooks/{name}/replay",
            Access::Admin,
            |call| Box::pin(replay::<C>(call)),
            |doc| {
                answers::<EndpointView>(
                    doc.summary("replay_webhook", "Send its events again from any point").body::<Replay>(),
                )
            },
        ),
        Route::post(
            "/v1/admin/webhooks/{name}/retry",
            Access::Admin,
            |call| Box::pin(retry::<C>(call)),
            |doc| {
                answers::<Retried>(
                    doc.summary("retry_webhook", "Make up to 1,000 each of its dead letters and retries due"),
                )
            },
        ),
        Route::get(
            "/v1/admin/webhooks/{name}/attempts",
            Access::Admin,
            |call| Box::pin(list_attempts(call)),
            |doc| {
                doc.summary("list_webhook_attempts", "List its last 1,000 successes and 1,000 failures, newest first");
                answers::<Page<Attempt>>(doc.query::<AttemptQuery>());
            },
        ),
    ]
}

fn answers<T: JsonSchema>(doc: &mut Operation) {
    doc.reply::<T>(200, "Done").refusals(404, &["not_found"]);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "NewWebhook")]
struct NewEndpoint {
    url: String,
    /// Types such as `purchase.granted`, or subjects such as `purchase.*`. The default is all.
    types: Option<Vec<Id>>,
    /// Sent with every delivery.
    headers: Option<BTreeMap<String, String>>,
    /// Of one delivery: up to 60,000. The default is 10,000.
    timeout_ms: Option<i64>,
    /// Up to 1,000. The default is 100.
    max_in_flight: Option<i64>,
    /// Before an event becomes a dead letter. The default is 450, which takes over three days.
    max_attempts: Option<i64>,
    paused: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "RegisteredWebhook")]
struct Registered {
    #[serde(flatten)]
    endpoint: EndpointView,
    #[serde(flatten)]
    secret: Secret,
    /// Those of `types` that no event of this release has. Check their spelling.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unknown_types: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Replay {
    /// The sequence of the last event not to send. 0 sends all.
    after: u64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SentTest")]
struct Sent {
    event_id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AttemptQuery {
    /// `true` leaves out the successes.
    failed: Option<bool>,
    after: Option<String>,
    limit: Option<u32>,
}

async fn put<C: Catalogue>(call: Call) -> Result<Reply, Stop> {
    let NewEndpoint { url, types, headers, timeout_ms, max_in_flight, max_attempts, paused } = call.json()?;
    let (name, max_attempts): (Id, _) = (call.parsed("name")?, max_attempts.unwrap_or(ATTEMPTS));
    let types: Option<Vec<_>> = types.map(|types| types.into_iter().map(String::from).collect());
    if types.as_ref().is_some_and(|types| !(1..=MAX_TYPES).contains(&types.len())) {
        return Err(Problem::malformed(format!("`types` has 1 to {MAX_TYPES} items. Leave it out for all.")).into());
    }
    if !(1..=MAX_ATTEMPTS).contains(&max_attempts) {
        return Err(Problem::malformed(format!("`max_attempts` must be from 1 to {MAX_ATTEMPTS}.")).into());
    }
    let known: Vec<_> = C::PRESENTERS.iter().copied().flatten().flat_map(|presenter| presenter.types()).collect();
    let unknown_types: Vec<_> =
        types.iter().flatten().filter(|it| !known.iter().any(|kind| matches(it, kind))).cloned().collect();
    let destination = Address { url, headers, timeout_ms, max_in_flight, paused }.check()?;
    call.commit(move |tx: &mut Tx| {
        let earlier = tx.get::<Endpoint>(&name)?;
        let destination = Json(destination.succeeding(earlier.as_ref().map(|it| &*it.destination), tx));
        let (secret, types) = (destination.secret(), Json(types.clone()));
        let endpoint = match earlier {
            Some(earlier) => Endpoint { destination, types, max_attempts, ..earlier },
            None if tx.all::<Endpoint>()?.len() >= MAX_ENDPOINTS => {
                return Err(Problem::new(
                    422,
                    "too_many_webhooks",
                    format!("There are {MAX_ENDPOINTS}. Delete one first."),
                )
                .into());
            }
            None => Endpoint {
                name: name.to_string(),
                number: tx.next_number(),
                destination,
                types,
                max_attempts,
                position: tx.last_sequence(),
                pass: 0,
                queued: 0,
                delivered: 0,
                failed: 0,
                last_delivered_at: None,
                last_failed_at: None,
            },
        };
        tx.retry_now::<Deliver<C>>(Some(&name))?;
        Ok(Reply::json(
            200,
            &Registered { endpoint: save::<C>(tx, endpoint)?, secret, unknown_types: unknown_types.clone() },
        ))
    })
    .await
}

fn save<C: Catalogue>(tx: &mut Tx, endpoint: Endpoint) -> Result<EndpointView, Stop> {
    tx.put(endpoint.clone());
    tx.review_lane::<Deliver<C>>(&endpoint.name);
    Ok(endpoint.view(tx)?)
}

async fn change<T: Serialize>(
    call: Call,
    edit: impl Fn(&mut Tx, Endpoint) -> Result<T, Stop> + 'static,
) -> Result<Reply, Stop> {
    let name: Id = call.parsed("name")?;
    call.commit(move |tx: &mut Tx| {
        let endpoint = Endpoint::named(tx, &name)?;
        Ok(Reply::json(200, &edit(tx, endpoint)?))
    })
    .await
}

async fn delete<C: Catalogue>(call: Call) -> Result<Reply, Stop> {
    change(call, |tx, endpoint| {
        tx.delete::<Endpoint>(endpoint.name.clone());
        attempts::forget(tx, &endpoint);
        // Each finds the endpoint gone, and ends.
        make_due::<C>(tx, &endpoint)?;
        tx.review_lane::<Deliver<C>>(&endpoint.name);
        Ok(endpoint.view(tx)?)
    })
    .await
}

async fn set_paused<C: Catalogue>(call: Call, paused: bool) -> Result<Reply, Stop> {
    call.no_body()?;
    change(call, move |tx, mut endpoint| {
        endpoint.destination.paused = paused;
        save::<C>(tx, endpoint)
    })
    .await
}

async fn rotate<C: Catalogue>(call: Call) -> Result<Reply, Stop> {
    call.no_body()?;
    change(call, |tx, mut endpoint| {
        endpoint.destination.rotate(tx);
        let secret = endpoint.destination.secret();
        save::<C>(tx, endpoint).map(|_| secret)
    })
    .await
}

async fn test<C: Catalogue>(call: Call) -> Result<Reply, Stop> {
    call.no_body()?;
    change(call, |tx, endpoint| {
        let sequence = tx.emit(TEST, &Test { id: endpoint.name.clone() });
        tx.review_lane::<Deliver<C>>(&endpoint.name);
        Ok(Sent { event_id: journal::event_id(tx, sequence) })
    })
    .await
}

async fn replay<C: Catalogue>(call: Call) -> Result<Reply, Stop> {
    let Replay { after } = call.json()?;
    change(call, move |tx, endpoint| {
        if after > tx.last_sequence() as u64 {
            return Err(Problem::malformed(format!("`after` is past the last event, {}.", tx.last_sequence())).into());
        }
        // A replay never skips what is still owed.
        save::<C>(tx, Endpoint { position: endpoint.position.min(after as i64), pass: endpoint.pass + 1, ..endpoint })
    })
    .await
}

fn make_due<C: Catalogue>(tx: &mut Tx, endpoint: &Endpoint) -> Result<Retried, Stop> {
    let dead = tx.revive::<Deliver<C>>(&format!("{}.", endpoint.number), once::limits::PAGE_MAX.into())?;
    Ok(Retried { retried: dead + tx.retry_now::<Deliver<C>>(Some(&endpoint.name))? })
}

async fn retry<C: Catalogue>(call: Call) -> Result<Reply, Stop> {
    call.no_body()?;
    change(call, |tx, endpoint| make_due::<C>(tx, &endpoint)).await
}

async fn get(call: Call) -> Result<Reply, Stop> {
    let name: Id = call.parsed("name")?;
    Ok(Reply::json(200, &call.node.read(|tx| Ok(Endpoint::named(tx, &name)?.view(tx)?)).await?))
}

async fn list(call: Call) -> Result<Reply, Stop> {
    let paging: Paging = call.query()?;
    let page = call.node.read(|tx| {
        let parameters = once::params![paging.after_text()?, paging.rows_to_read()?];
        let rows = tx.scan::<Endpoint>("WHERE name > ?1 ORDER BY name LIMIT ?2", parameters)?;
        paging.page(rows, |row| Paging::text_cursor(&row.name), |row| Ok(row.view(tx)?))
    });
    Ok(Reply::json(200, &page.await?))
}

async fn list_attempts(call: Call) -> Result<Reply, Stop> {
    let (AttemptQuery { failed, after, limit }, name): (_, Id) = (call.query()?, call.parsed("name")?);
    let paging = Paging { after, limit };
    let slots = call.node.read(|tx| {
        let endpoint = Endpoint::named(tx, &name)?;
        Ok(attempts::latest(tx, &endpoint, failed == Some(true), paging.before_number()?, paging.rows_to_read()?)?)
    });
    Ok(Reply::json(200, &paging.page(slots.await?, |slot| slot.number.to_string(), |slot| Ok(slot.attempt.0))?))
}
