//! Registering and pausing participants, and telling them a flow's decision.

use std::collections::BTreeMap;

use once::{
    DAY_MS, Id, Json, Problem, Stop, Tx,
    destination::{Address, DestinationView, Secret},
    params,
    web::{Access, Call, Page, Paging, Reply, Route, openapi::Operation},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statements::Options;

use crate::{call::StepCall, course::Decision, flow::Flow, participant::Participant, path::Path};

const MAX_BOOKING_DELAY_MS: i64 = 30 * DAY_MS;

pub const ADMIN_ROUTES: &[Route] = &[
    Route::put(
        "/v1/admin/participants/{name}",
        Access::Admin,
        |call| Box::pin(put(call)),
        |doc| {
            doc.summary("put_participant", "Register a participant, or change it").body::<NewParticipant>();
            doc.reply::<Registered>(200, "The participant and its secret, which a change keeps");
        },
    ),
    Route::get(
        "/v1/admin/participants",
        Access::Admin,
        |call| Box::pin(list(call)),
        |doc| {
            doc.summary("list_participants", "List participants").query::<Paging>();
            doc.reply::<Page<ParticipantView>>(200, "Participants, by name");
        },
    ),
    Route::get(
        "/v1/admin/participants/{name}",
        Access::Admin,
        |call| Box::pin(get(call)),
        |doc| shows(doc.summary("get_participant", "Read a participant")),
    ),
    Route::post(
        "/v1/admin/participants/{name}/pause",
        Access::Admin,
        |call| Box::pin(set_paused(call, true)),
        |doc| shows(doc.summary("pause_participant", "Stop calling a participant. Its calls wait")),
    ),
    Route::post(
        "/v1/admin/participants/{name}/resume",
        Access::Admin,
        |call| Box::pin(set_paused(call, false)),
        |doc| shows(doc.summary("resume_participant", "Call a participant again")),
    ),
    Route::post(
        "/v1/admin/participants/{name}/rotate-secret",
        Access::Admin,
        |call| Box::pin(rotate(call)),
        |doc| {
            doc.summary("rotate_participant_secret", "Make a new secret. The old one signs too for a day");
            doc.reply::<Secret>(200, "The new secret").refusals(404, &["not_found"]);
        },
    ),
];

pub const ROUTES: &[Route] = &[Route::get(
    "/v1/participants/{name}/decisions/{gid}",
    Access::Participant,
    |call| Box::pin(decision(call)),
    |doc| {
        doc.summary("get_decision", "Ask, as a participant, how a flow was decided");
        doc.reply::<Verdict>(200, "The decision").refusals(404, &["not_found"]);
    },
)];

fn shows(doc: &mut Operation) {
    doc.reply::<ParticipantView>(200, "The participant").refusals(404, &["not_found"]);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewParticipant {
    /// Paths are appended to it.
    url: String,
    /// Sent with every call.
    headers: Option<BTreeMap<String, String>>,
    /// Of one call: up to 60,000. The default is 10,000.
    timeout_ms: Option<i64>,
    /// Up to 1,000. The default is 100.
    max_in_flight: Option<i64>,
    paused: Option<bool>,
    /// For a bank: its statement is fetched from here each day, and reconciled.
    statement_path: Option<Path>,
    /// For a bank: what its fetched statements leave unsaid.
    statement_options: Option<Options>,
    /// For a bank: how long after our call it may book the line. The default is a day, and the most is 30.
    booking_delay_ms: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Participant")]
struct ParticipantView {
    name: String,
    #[serde(flatten)]
    destination: DestinationView,
    statement_path: Option<String>,
    statement_options: Options,
    booking_delay_ms: i64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "RegisteredParticipant")]
struct Registered {
    #[serde(flatten)]
    participant: ParticipantView,
    #[serde(flatten)]
    secret: Secret,
}

#[derive(Serialize, JsonSchema)]
struct Verdict {
    /// `commit`, `rollback`, or `undecided`: keep what you have reserved, and ask again.
    decision: &'static str,
}

fn view(
    Participant { name, destination, statement_path, statement_options, booking_delay_ms }: Participant,
) -> ParticipantView {
    ParticipantView {
        name,
        destination: destination.view(),
        statement_path,
        statement_options: statement_options.0,
        booking_delay_ms,
    }
}

/// Whatever changed may be the fix that its failing calls were waiting for.
fn save(tx: &mut Tx, participant: &Participant) -> Result<(), Stop> {
    tx.put(participant.clone());
    if !participant.destination.paused {
        tx.retry_now::<StepCall>(Some(&participant.name))?;
        tx.review_lane::<StepCall>(&participant.name);
    }
    Ok(())
}

async fn put(call: Call) -> Result<Reply, Stop> {
    let NewParticipant {
        url,
        headers,
        timeout_ms,
        max_in_flight,
        paused,
        statement_path,
        statement_options,
        booking_delay_ms,
    } = call.json()?;
    let (name, booking_delay_ms): (Id, _) = (call.parsed("name")?, booking_delay_ms.unwrap_or(DAY_MS));
    if url.contains('?') {
        return Err(Problem::malformed("`url` cannot have a query, since paths are appended to it.").into());
    }
    if !(0..=MAX_BOOKING_DELAY_MS).contains(&booking_delay_ms) {
        return Err(Problem::malformed(format!("`booking_delay_ms` must be from 0 to {MAX_BOOKING_DELAY_MS}.")).into());
    }
    let destination = Address { url, headers, timeout_ms, max_in_flight, paused }.check()?;
    call.commit(move |tx: &mut Tx| {
        let earlier = tx.get::<Participant>(&name)?.map(|earlier| earlier.destination.0);
        let destination = Json(destination.succeeding(earlier.as_ref(), tx));
        let statement_options = Json(statement_options.clone().unwrap_or_default());
        let statement_path = statement_path.clone().map(String::from);
        let participant =
            Participant { name: name.to_string(), destination, statement_path, statement_options, booking_delay_ms };
        save(tx, &participant)?;
        Ok(Reply::json(200, &Registered { secret: participant.destination.secret(), participant: view(participant) }))
    })
    .await
}

async fn get(call: Call) -> Result<Reply, Stop> {
    let name: Id = call.parsed("name")?;
    Ok(Reply::json(200, &view(call.node.read(|tx| Participant::named(tx, &name)).await?)))
}

async fn list(call: Call) -> Result<Reply, Stop> {
    let paging: Paging = call.query()?;
    let (clause, after, count) =
        ("WHERE name > ?1 ORDER BY name LIMIT ?2", paging.after_text()?, paging.rows_to_read()?);
    let rows = call.node.read(|tx| Ok(tx.scan::<Participant>(clause, params![after, count])?)).await?;
    Ok(Reply::json(200, &paging.page(rows, |row| Paging::text_cursor(&row.name), |row| Ok(view(row)))?))
}

async fn change(call: Call, edit: impl Fn(&Tx, &mut Participant) -> Reply + 'static) -> Result<Reply, Stop> {
    call.no_body()?;
    let name: Id = call.parsed("name")?;
    call.commit(move |tx: &mut Tx| {
        let mut participant = Participant::named(tx, &name)?;
        let reply = edit(tx, &mut participant);
        save(tx, &participant).map(|()| reply)
    })
    .await
}

async fn set_paused(call: Call, paused: bool) -> Result<Reply, Stop> {
    change(call, move |_, participant| {
        participant.destination.paused = paused;
        Reply::json(200, &view(participant.clone()))
    })
    .await
}

async fn rotate(call: Call) -> Result<Reply, Stop> {
    change(call, |tx, participant| {
        participant.destination.rotate(tx);
        Reply::json(200, &participant.destination.secret())
    })
    .await
}

async fn decision(call: Call) -> Result<Reply, Stop> {
    let (name, gid, secret) = (call.segment("name").to_owned(), call.segment("gid").to_owned(), call.bearer()?);
    let flow = call.node.read(|tx| {
        if !tx.get::<Participant>(&name)?.is_some_and(|it| it.destination.has_secret(secret, tx.now())) {
            return Err(
                Problem::new(401, "unauthorized", "Send this participant's own secret as the bearer key.").into()
            );
        }
        let flow = Flow::find(tx, &gid)?.filter(|flow| flow.course.remotes().any(|it| it.participant == name));
        Ok(flow.ok_or_else(|| Problem::not_found("This participant is in no flow with this gid. Ask an operator."))?)
    });
    let decision = match flow.await?.course.decision {
        None => "undecided",
        Some(Decision::Commit) => "commit",
        Some(Decision::Rollback) => "rollback",
    };
    Ok(Reply::json(200, &Verdict { decision }))
}
