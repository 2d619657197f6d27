//! Outbound HTTP for WASI 0.2 and 0.3 alike: checks the grant, then chains in-process or goes to the network.
//!
//! As in Spin, the first-byte time-out of a network call includes connecting, and **a chained call has no first-byte
//! time-out at all**. Redirects are not followed. Unlike Spin, each call opens an HTTP/1.1 connection of its own, and
//! certificates are checked against Mozilla's roots and not the system's.

use std::sync::Arc;
use std::time::Duration;

use http::header::HOST;
use http::{HeaderValue, Request, Response, Uri};
use http_body_util::BodyExt;
use wasmtime_wasi::TrappableError;
use wasmtime_wasi_http::p2::body::HyperOutgoingBody;
use wasmtime_wasi_http::p2::types::{HostFutureIncomingResponse, IncomingResponse, OutgoingRequestConfig};
use wasmtime_wasi_http::p3::RequestOptions;
use wasmtime_wasi_http::p3::bindings::http::types::ErrorCode;
use wasmtime_wasi_http::{p2, p3};

use super::Services;
use super::read_timeout::ReadTimeout;
use crate::app::Component;
use crate::app::hosts::{chained_component, default_port};
use crate::trigger::dispatch::Body;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// An error code for the guest, or a trap.
type SendError = TrappableError<ErrorCode>;
type Completion = Box<dyn Future<Output = Result<(), ErrorCode>> + Send>;

#[derive(Clone)]
pub struct Outbound {
    component: Arc<Component>,
    services: Arc<Services>,
}

impl Outbound {
    pub fn new(component: Arc<Component>, services: Arc<Services>) -> Self {
        Self { component, services }
    }

    async fn send(self, mut request: Request<Body>, options: RequestOptions) -> Result<Response<Body>, SendError> {
        let uri = request.uri().clone();
        let host = uri.host().unwrap_or_default();
        if !self.component.hosts.allows(&uri) {
            // The path and the query may hold secrets.
            let origin = format!("{}://{}", uri.scheme_str().unwrap_or_default(), host_and_port(&uri));
            eprintln!("{}: {origin} is not in allowed_outbound_hosts", self.component.id);
            return Err(ErrorCode::HttpRequestDenied.into());
        }
        request.headers_mut().remove(HOST);

        let response = match (chained_component(host), self.services.dispatcher.get()) {
            (Some(target), Some(dispatcher)) => dispatcher.chain(target, request).await.map_err(SendError::trap)?,
            _ => over_network(request, options).await?,
        };
        let limit = options.between_bytes_timeout.unwrap_or(DEFAULT_TIMEOUT);
        Ok(response.map(|body| ReadTimeout::new(body, limit).boxed_unsync()))
    }
}

async fn over_network(mut request: Request<Body>, options: RequestOptions) -> Result<Response<Body>, ErrorCode> {
    let host = HeaderValue::try_from(host_and_port(request.uri())).map_err(|_| ErrorCode::HttpRequestUriInvalid)?;
    request.headers_mut().insert(HOST, host);

    // Wasmtime's own first-byte time-out leaves out the TLS handshake, so one is put around the whole exchange.
    let exchange = p3::default_send_request(request, Some(RequestOptions { between_bytes_timeout: None, ..options }));
    let limit = options.first_byte_timeout.unwrap_or(DEFAULT_TIMEOUT);
    let (response, connection) =
        tokio::time::timeout(limit, exchange).await.map_err(|_| ErrorCode::ConnectionReadTimeout)??;
    // This ends when the body is read or dropped, and its failures reach the guest through the body.
    tokio::spawn(connection);
    Ok(response.map(BodyExt::boxed_unsync))
}

fn host_and_port(uri: &Uri) -> String {
    let host = uri.host().unwrap_or_default();
    match uri.port_u16() {
        Some(port) if Some(port) != uri.scheme_str().and_then(default_port) => format!("{host}:{port}"),
        _ => host.to_owned(),
    }
}

impl p3::WasiHttpHooks for Outbound {
    fn send_request(
        &mut self,
        request: Request<Body>,
        options: Option<RequestOptions>,
        _response_consumed: Completion,
    ) -> Box<dyn Future<Output = Result<(Response<Body>, Completion), SendError>> + Send> {
        let response = self.clone().send(request, options.unwrap_or_default());
        Box::new(async { Ok((response.await?, Box::new(async { Ok(()) }) as Completion)) })
    }
}

impl p2::WasiHttpHooks for Outbound {
    fn send_request(
        &mut self,
        request: Request<HyperOutgoingBody>,
        config: OutgoingRequestConfig,
    ) -> p2::HttpResult<HostFutureIncomingResponse> {
        let between_bytes_timeout = config.between_bytes_timeout;
        let options = RequestOptions {
            connect_timeout: Some(config.connect_timeout),
            first_byte_timeout: Some(config.first_byte_timeout),
            between_bytes_timeout: Some(between_bytes_timeout),
        };
        let response = self.clone().send(request.map(|body| body.map_err(Into::into).boxed_unsync()), options);
        Ok(HostFutureIncomingResponse::pending(wasmtime_wasi::runtime::spawn(async move {
            Ok(match response.await {
                Ok(response) => {
                    let resp = response.map(|body| body.map_err(Into::into).boxed_unsync());
                    Ok(IncomingResponse { resp, worker: None, between_bytes_timeout })
                }
                Err(error) => Err(error.downcast()?.into()),
            })
        })))
    }
}
