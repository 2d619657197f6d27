//! A participant over HTTP, with its scripted faults and controls for people with curl.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::State,
    response::{IntoResponse, Redirect, Response},
    routing::{get, put},
};
use futures::{StreamExt, stream};
use http::{Request, StatusCode, request::Parts};
use tokio::{sync::watch, time::timeout};

use super::{
    Call, Fault, Misbehaviour, Participant,
    reply::{self, Reply},
};
use crate::{loopback::Server, now_ms};

/// Where [`Fault::Redirect`] points. A caller that follows it shows up in the log.
pub const REDIRECT_PATH: &str = "/redirected";

static SPACES: [u8; 16_384] = [b' '; 16_384];

/// Serves until dropped. The participant and its database live on.
pub struct Served {
    server: Server,
    shared: Arc<Shared>,
}

struct Shared {
    participant: Participant,
    script: Mutex<Vec<Misbehaviour>>,
    release: watch::Sender<()>,
}

impl Participant {
    /// On a free loopback port.
    pub fn serve(&self) -> anyhow::Result<Served> {
        self.serve_on((Ipv4Addr::LOCALHOST, 0).into())
    }

    pub fn serve_on(&self, address: SocketAddr) -> anyhow::Result<Served> {
        let shared =
            Arc::new(Shared { participant: self.clone(), script: Mutex::default(), release: watch::Sender::new(()) });
        let router = Router::new()
            .route("/books", get(async |State(shared): State<Arc<Shared>>| Json(shared.participant.books())))
            .route("/behaviour", put(set_behaviour))
            .route("/secret", put(set_secret))
            .fallback(take_call)
            .with_state(shared.clone());
        Ok(Served { server: Server::start(address, |_| router)?, shared })
    }
}

impl Served {
    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// Adds to the script. A call gets the first misbehaviour that strikes it.
    pub fn misbehave(&self, misbehaviour: Misbehaviour) {
        self.shared.script.lock().unwrap().push(misbehaviour);
    }

    /// Clears the script, and ends the wait of every call that is hanging or late.
    pub fn behave(&self) {
        self.shared.replace_script(Vec::new());
    }
}

impl Shared {
    fn replace_script(&self, new: Vec<Misbehaviour>) {
        let mut script = self.script.lock().unwrap();
        *script = new;
        self.release.send_replace(());
    }

    /// All under the script's lock, so that a call seen in the log has its fault and cannot miss its release.
    fn receive(&self, request: Request<Vec<u8>>) -> (Call, Option<Fault>, watch::Receiver<()>) {
        let mut script = self.script.lock().unwrap();
        let call = self.participant.receive(request, now_ms());
        let fault = script.iter_mut().find_map(|misbehaviour| misbehaviour.strike(&call.op));
        (call, fault, self.release.subscribe())
    }
}

async fn set_behaviour(State(shared): State<Arc<Shared>>, body: Bytes) -> Result<(), (StatusCode, String)> {
    shared.replace_script(serde_json::from_slice(&body).map_err(bad_request)?);
    Ok(())
}

async fn set_secret(State(shared): State<Arc<Shared>>, secret: String) -> Result<(), (StatusCode, String)> {
    shared.participant.set_secret(secret.trim()).map_err(bad_request)
}

fn bad_request(error: impl std::fmt::Display) -> (StatusCode, String) {
    (StatusCode::BAD_REQUEST, format!("{error}\n"))
}

async fn take_call(State(shared): State<Arc<Shared>>, head: Parts, body: Bytes) -> Response {
    let (call, fault, mut release) = shared.receive(Request::from_parts(head, body.into()));
    let participant = shared.participant.clone();
    let Some(fault) = fault else { return participant.answer(&call).map(Body::from) };
    let wait = move |delay_ms| async move {
        let _ = timeout(Duration::from_millis(delay_ms), release.changed()).await;
    };
    match fault {
        Fault::Refuse => participant.answer_refusing(&call).map(Body::from),
        Fault::Status(status) => {
            let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
            reply::error(status, "scripted").map(Body::from)
        }
        Fault::Hang => {
            wait(u64::MAX).await;
            dropped_connection()
        }
        Fault::ActLate { delay_ms } => {
            // A task of its own, because this one is cancelled when the caller hangs up.
            let late = tokio::spawn(async move {
                wait(delay_ms).await;
                participant.answer(&Call { at_ms: now_ms(), ..call })
            });
            late.await.map_or_else(|_| dropped_connection(), |reply| reply.map(Body::from))
        }
        Fault::DropReply => {
            participant.answer(&call);
            dropped_connection()
        }
        Fault::AnswerLate { delay_ms } => {
            let reply = participant.answer(&call);
            wait(delay_ms).await;
            reply.map(Body::from)
        }
        Fault::EndlessReply => padded(participant.answer(&call), usize::MAX),
        Fault::HugeReply { bytes } => padded(participant.answer(&call), bytes),
        Fault::Redirect => Redirect::temporary(REDIRECT_PATH).into_response(),
    }
}

/// A body that fails at once makes the server close the connection before it has sent the head.
fn dropped_connection() -> Response {
    let failure = stream::iter([Err::<Bytes, _>(io::Error::from(io::ErrorKind::ConnectionAborted))]);
    (StatusCode::INTERNAL_SERVER_ERROR, Body::from_stream(failure)).into_response()
}

fn padded(reply: Reply, bytes: usize) -> Response {
    let spaces =
        (0..bytes).step_by(SPACES.len()).map(move |sent| Bytes::from_static(&SPACES[..SPACES.len().min(bytes - sent)]));
    reply.map(|body| Body::from_stream(stream::iter([Bytes::from(body)].into_iter().chain(spaces)).map(io::Result::Ok)))
}
