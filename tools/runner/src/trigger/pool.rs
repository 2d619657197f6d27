//! The instances of one HTTP component, reused through the same `ProxyHandler` that Spin uses.
//!
//! A new instance starts whenever none is free. One trap fails every request of its instance. Tasks that a guest
//! spawned go on after its response, and the instance is not idle until they end.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use anyhow::Result;
use http::{Request, Response};
use http_body_util::BodyExt;
use tokio::time::{Sleep, sleep};
use wasmtime::component::{GuestTaskId, Linker};
use wasmtime::{Store, StoreContextMut};
use wasmtime_wasi_http::handler::{
    HandlerState, Instance, Proxy, ProxyHandler, ShouldAccept, ViewFn, WorkerExpiration, WorkerState, WorkerStatus,
};
use wasmtime_wasi_http::p3::WasiHttpView;
use wasmtime_wasi_http::p3::bindings::ServicePre;
use wasmtime_wasi_http::p3::bindings::http::types::ErrorCode;

use super::dispatch::Body;
use crate::app::Component;
use crate::args::Reuse;
use crate::compile;
use crate::host::{Guest, Services};

pub struct Pool(ProxyHandler<Factory>);

impl Pool {
    pub fn new(
        linker: &Linker<Guest>,
        component: Arc<Component>,
        services: Arc<Services>,
        reuse: Reuse,
    ) -> Result<Self> {
        let code = compile::load(linker.engine(), &component.source)?;
        let linked = ServicePre::new(linker.instantiate_pre(&code)?)?;
        Ok(Self(ProxyHandler::new(Factory { linked, component, services, reuse })))
    }

    pub async fn handle(&self, request: Request<Body>) -> Result<Response<Body>> {
        let response = self.0.handle((), request.map(|body| body.map_err(Into::into).boxed_unsync())).await?;
        Ok(response.map(|body| body.map_err(error_code).boxed_unsync()))
    }
}

fn error_code(error: wasmtime::Error) -> ErrorCode {
    error.downcast().unwrap_or_else(|other| ErrorCode::InternalError(Some(other.to_string())))
}

struct Factory {
    linked: ServicePre<Guest>,
    component: Arc<Component>,
    services: Arc<Services>,
    reuse: Reuse,
}

impl HandlerState for Factory {
    type StoreData = Guest;
    type WorkerExpiration = Expiry;
    type WorkerState = Worker;

    async fn instantiate(&self) -> wasmtime::Result<Instance<Guest, Expiry, Worker>> {
        let mut store = Guest::store(self.linked.engine(), &self.component, &self.services);
        let proxy = Proxy::P3(self.linked.instantiate_async(&mut store).await?);
        Ok(Instance {
            store,
            proxy,
            view: ViewFn::P3(Guest::http),
            expiration: Expiry { reuse: self.reuse, timer: Box::pin(sleep(Duration::MAX)) },
            state: Worker { reuse: self.reuse, component: self.component.clone() },
        })
    }
}

struct Worker {
    reuse: Reuse,
    component: Arc<Component>,
}

impl WorkerState for Worker {
    type StoreData = Guest;
    type RequestId = ();

    fn should_accept_request(&self, running: usize, accepted: usize) -> ShouldAccept {
        let spent = accepted >= self.reuse.max_instance_reuse_count.get();
        let full = running >= self.reuse.max_instance_concurrent_reuse_count.get();
        match (spent, full) {
            (true, _) => ShouldAccept::Never,
            (false, true) => ShouldAccept::No,
            (false, false) => ShouldAccept::Yes,
        }
    }

    fn on_request_start(
        &self,
        _: StoreContextMut<'_, Guest>,
        (): (),
        _: GuestTaskId,
    ) -> Pin<Box<dyn Future<Output = ()> + Send + Sync>> {
        match self.reuse.request_timeout {
            Some(limit) => Box::pin(sleep(limit)),
            None => Box::pin(std::future::pending()),
        }
    }

    fn drop(&self, _: Store<Guest>, outcome: wasmtime::Result<()>) {
        if let Err(error) = outcome {
            eprintln!("{}: instance failed: {error:?}", self.component.id);
        }
    }
}

/// Ends an instance that has been idle, or busy, for too long.
struct Expiry {
    reuse: Reuse,
    timer: Pin<Box<Sleep>>,
}

impl WorkerExpiration for Expiry {
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>, status: WorkerStatus, since: Instant) -> Poll<()> {
        let limit = match status {
            WorkerStatus::Idle => Some(self.reuse.idle_instance_timeout),
            WorkerStatus::Requests | WorkerStatus::PostReturn => self.reuse.request_timeout,
        };
        let Some(deadline) = limit.and_then(|limit| since.checked_add(limit)) else { return Poll::Pending };
        if self.timer.deadline().into_std() != deadline {
            self.timer.as_mut().reset(deadline.into());
        }
        self.timer.as_mut().poll(cx)
    }
}
