//! A webhook receiver that keeps what it is sent, and answers as it is told to.

use std::{
    io,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::State,
    response::{IntoResponse, Redirect, Response},
};
use http::{HeaderMap, StatusCode, Uri};
use serde_json::Value;

use crate::{loopback::Server, now_ms};

#[derive(Clone, Debug)]
pub struct Delivery {
    pub at_ms: i64,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub event: Value,
    pub reception: Reception,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reception {
    Accept {
        after_ms: u64,
    },
    Status(u16),
    Hang,
    /// To its own `/elsewhere`.
    Redirect,
    /// 200, and a body that never ends.
    Stream,
}

type Rule = Box<dyn FnMut(&Value) -> Reception + Send>;

struct Shared {
    rule: Rule,
    deliveries: Vec<Delivery>,
}

pub struct Receiver {
    server: Server,
    shared: Arc<Mutex<Shared>>,
}

impl Reception {
    pub const ACCEPT: Self = Self::Accept { after_ms: 0 };
}

impl Receiver {
    /// It accepts everything until it is told otherwise.
    pub fn start() -> anyhow::Result<Self> {
        let shared = Arc::new(Mutex::new(Shared { rule: Box::new(|_| Reception::ACCEPT), deliveries: Vec::new() }));
        let router = Router::new().fallback(receive).with_state(shared.clone());
        Ok(Self { server: Server::start((Ipv4Addr::LOCALHOST, 0).into(), |_| router)?, shared })
    }

    pub fn url(&self) -> &str {
        self.server.url()
    }

    pub fn answer(&self, rule: impl FnMut(&Value) -> Reception + Send + 'static) {
        self.shared.lock().unwrap().rule = Box::new(rule);
    }

    /// In the order they came.
    pub fn deliveries(&self) -> Vec<Delivery> {
        self.shared.lock().unwrap().deliveries.clone()
    }

    pub fn count(&self) -> usize {
        self.shared.lock().unwrap().deliveries.len()
    }
}

async fn receive(State(shared): State<Arc<Mutex<Shared>>>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let event = serde_json::from_slice(&body).unwrap_or_default();
    let reception = {
        let mut shared = shared.lock().unwrap();
        let reception = (shared.rule)(&event);
        shared.deliveries.push(Delivery {
            at_ms: now_ms(),
            path: uri.to_string(),
            headers,
            body: body.into(),
            event,
            reception,
        });
        reception
    };
    match reception {
        Reception::Accept { after_ms } => {
            tokio::time::sleep(Duration::from_millis(after_ms)).await;
            StatusCode::OK.into_response()
        }
        Reception::Status(status) => StatusCode::from_u16(status).unwrap_or_default().into_response(),
        Reception::Hang => std::future::pending().await,
        Reception::Redirect => Redirect::temporary("/elsewhere").into_response(),
        Reception::Stream => {
            let spaces = futures::stream::repeat_with(|| io::Result::Ok(Bytes::from_static(&[b' '; 1_024])));
            Body::from_stream(spaces).into_response()
        }
    }
}
