//! Carries the App Store Server API over HTTP.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::State,
    http::{header, request::Parts},
    response::Response,
    routing::any,
};

use super::{ApiRequest, store::Shared};
use crate::now_ms;

/// What the Sandbox host's URL adds to Production's.
pub const SANDBOX_PREFIX: &str = "/sandbox";

pub(super) fn router() -> Router<Arc<Shared>> {
    Router::new().route("/inApps/{*rest}", any(serve)).route(&format!("{SANDBOX_PREFIX}/inApps/{{*rest}}"), any(serve))
}

async fn serve(State(store): State<Arc<Shared>>, parts: Parts, body: Bytes) -> Response {
    store.api_calls.fetch_add(1, SeqCst);
    let behaviour = store.wait().await;
    let path = parts.uri.path_and_query().map_or("", |path| path.as_str());
    let sandbox_path = path.strip_prefix(SANDBOX_PREFIX);
    let request = ApiRequest {
        sandbox: sandbox_path.is_some(),
        method: parts.method.as_str(),
        path: sandbox_path.unwrap_or(path),
        authorization: parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()),
        body: &body,
    };
    let reply = store.api().reply(&request, &behaviour, now_ms());
    if let Some(test) = reply.test {
        // As with Apple, the reply does not wait for the post.
        tokio::task::spawn_blocking(move || store.send_test(&test));
    }
    let mut response = Response::builder().status(reply.status);
    if !reply.body.is_empty() {
        response = response.header(header::CONTENT_TYPE, "application/json");
    }
    if let Some(retry_after) = reply.retry_after {
        response = response.header(header::RETRY_AFTER, retry_after);
    }
    response.body(Body::from(reply.body)).expect("the status and headers are well formed")
}
