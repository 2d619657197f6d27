//! The HTTP/1.1 listener: routes each request and hands it to the dispatcher.
//!
//! As in Spin, nothing limits a body or the time that a client takes, and Nagle's algorithm stays on, so a response
//! written in pieces pays the same 40 ms here.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use http::header::{CONNECTION, HOST};
use http::uri::{Authority, Scheme};
use http::{Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use tokio::net::TcpListener;
use wasmtime_wasi_http::io::TokioIo;
use wasmtime_wasi_http::p2::hyper_response_error;

use super::dispatch::{Body, Dispatcher, bare};
use crate::app::hosts::chained_component;
use crate::app::routes::Routes;

/// Spin keeps these paths for itself.
const RESERVED_PREFIX: &str = "/.well-known/spin/";

pub struct Server {
    routes: Routes,
    dispatcher: Arc<Dispatcher>,
}

impl Server {
    pub fn new(routes: Routes, dispatcher: Arc<Dispatcher>) -> Self {
        Self { routes, dispatcher }
    }

    pub async fn serve(self, listener: TcpListener) -> Result<()> {
        let server = Arc::new(self);
        loop {
            let (stream, client) = listener.accept().await.context("cannot accept a connection")?;
            let server = server.clone();
            tokio::spawn(async move {
                let service = service_fn(|request| server.respond(request, client));
                // A client that hangs up or talks nonsense is not worth a log line.
                let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
            });
        }
    }

    /// An error closes the connection with no response.
    async fn respond(&self, mut request: Request<Incoming>, client: SocketAddr) -> Result<Response<Body>> {
        let path = request.uri().path().to_owned();
        match path.strip_prefix(RESERVED_PREFIX) {
            Some("health") => {
                return Ok(Response::new(Full::from("OK").map_err(|never| match never {}).boxed_unsync()));
            }
            Some(_) => return Ok(bare(StatusCode::NOT_FOUND)),
            None => {}
        }
        let Some(route) = self.routes.find(&path) else { return Ok(bare(StatusCode::NOT_FOUND)) };

        *request.uri_mut() = absolute_uri(&request)?;
        request.headers_mut().remove(CONNECTION);
        let request = request.map(|body| body.map_err(|error| hyper_response_error(error).into()).boxed_unsync());
        Ok(self.dispatcher.call(&route, request, client).await?)
    }
}

fn absolute_uri<B>(request: &Request<B>) -> Result<Uri> {
    let mut parts = request.uri().clone().into_parts();
    if let Some(header) = request.headers().get(HOST) {
        let host = Authority::try_from(header.as_bytes())?;
        ensure!(chained_component(host.host()).is_none(), "an outside request poses as a chained one");
        ensure!(parts.authority.is_none_or(|authority| authority == host), "the target and the Host header differ");
        parts.authority = Some(host);
    }
    parts.scheme = Some(Scheme::HTTP);
    Uri::from_parts(parts).context("the request names no host")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_must_name_one_outside_host() {
        for (target, host, expected) in [
            ("/a?b", Some("a.test:3000"), Some("http://a.test:3000/a?b")),
            ("http://a.test/a", None, Some("http://a.test/a")),
            ("http://a.test/a", Some("b.test"), None),
            ("/a", None, None),
            ("/a", Some("drainer.spin.internal:80"), None),
        ] {
            let request = host.into_iter().fold(Request::get(target), |request, host| request.header(HOST, host));
            let uri = absolute_uri(&request.body(()).unwrap()).ok().map(|uri| uri.to_string());
            assert_eq!(uri.as_deref(), expected, "{target} {host:?}");
        }
    }
}
