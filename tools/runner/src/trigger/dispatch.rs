//! Delivers a request to a component, the same way from outside and from another component.
//!
//! A guest that traps or returns an error gives an empty 500. Spin's `spin-*` headers are added after any that the
//! client sent, so they can be forged here as they can there.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Context;
use bytes::Bytes;
use http::header::HOST;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use wasmtime::format_err;
use wasmtime_wasi_http::p3::bindings::http::types::ErrorCode;

use super::pool::Pool;
use crate::app::routes::Match;

pub type Body = UnsyncBoxBody<Bytes, ErrorCode>;

pub struct Dispatcher {
    pools: BTreeMap<String, Pool>,
}

impl Dispatcher {
    pub fn new(pools: BTreeMap<String, Pool>) -> Self {
        Self { pools }
    }

    /// Bypasses the routes. An error means that there is no such HTTP component, for which Spin traps the caller.
    pub async fn chain(&self, component: &str, request: Request<Body>) -> wasmtime::Result<Response<Body>> {
        let path = request.uri().path().to_owned();
        let route = Match { component, pattern: "/...", path_info: &path };
        self.call(&route, request, (Ipv4Addr::UNSPECIFIED, 0).into()).await
    }

    pub async fn call(
        &self,
        route: &Match<'_>,
        mut request: Request<Body>,
        client: SocketAddr,
    ) -> wasmtime::Result<Response<Body>> {
        let id = route.component;
        let pool = self.pools.get(id).ok_or_else(|| format_err!("no component `{id}` has an HTTP trigger"))?;
        let response = async {
            add_spin_headers(&mut request, route, client)?;
            pool.handle(request).await
        };
        Ok(response.await.unwrap_or_else(|error| {
            eprintln!("{id}: request failed: {error:#}");
            bare(StatusCode::INTERNAL_SERVER_ERROR)
        }))
    }
}

pub fn bare(status: StatusCode) -> Response<Body> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

fn add_spin_headers<B>(request: &mut Request<B>, route: &Match<'_>, client: SocketAddr) -> anyhow::Result<()> {
    // Spin fails such a request before the guest sees it.
    for (name, value) in request.headers() {
        str::from_utf8(value.as_bytes()).with_context(|| format!("header `{name}` is not UTF-8"))?;
    }
    let host = request.headers().get(HOST).map_or(Ok("localhost"), HeaderValue::to_str)?;
    let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
    let full_url = format!("http://{host}{target}");
    for (name, value) in [
        ("spin-path-info", route.path_info),
        ("spin-full-url", &full_url),
        ("spin-matched-route", route.pattern),
        ("spin-base-path", "/"),
        ("spin-raw-component-route", route.pattern),
        ("spin-component-route", route.pattern.strip_suffix("/...").unwrap_or(route.pattern)),
        ("spin-client-addr", &client.to_string()),
    ] {
        request.headers_mut().try_append(name, value.try_into()?)?;
    }
    Ok(())
}
