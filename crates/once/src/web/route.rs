//! A route: where it is, who may call it, what runs, and how it is described.

use futures::future::LocalBoxFuture;
use http::Method;

use super::{Access, Call, Reply, openapi::Operation};
use crate::{Stop, limits::BODY_BYTES};

type Handler = fn(Call) -> LocalBoxFuture<'static, Result<Reply, Stop>>;
type Describe = fn(&mut Operation);

pub struct Route {
    pub method: Method,
    /// A segment in braces matches any text.
    pub path: &'static str,
    pub access: Access,
    pub(super) body_bytes: usize,
    pub(super) takes_query: bool,
    pub(super) handler: Handler,
    pub(super) describe: Describe,
}

impl Route {
    const fn new(method: Method, path: &'static str, access: Access, handler: Handler, describe: Describe) -> Self {
        // The components serve a document that was made beforehand, so they need not carry the code that makes it.
        let describe: Describe = if cfg!(target_family = "wasm") { |_| {} } else { describe };
        Self { method, path, access, body_bytes: BODY_BYTES, takes_query: false, handler, describe }
    }

    pub const fn get(path: &'static str, access: Access, handler: Handler, describe: Describe) -> Self {
        Self::new(Method::GET, path, access, handler, describe)
    }

    pub const fn put(path: &'static str, access: Access, handler: Handler, describe: Describe) -> Self {
        Self::new(Method::PUT, path, access, handler, describe)
    }

    pub const fn post(path: &'static str, access: Access, handler: Handler, describe: Describe) -> Self {
        Self::new(Method::POST, path, access, handler, describe)
    }

    pub const fn delete(path: &'static str, access: Access, handler: Handler, describe: Describe) -> Self {
        Self::new(Method::DELETE, path, access, handler, describe)
    }

    pub const fn body_limit(mut self, bytes: usize) -> Self {
        self.body_bytes = bytes;
        self
    }

    /// For a route that writes. A read needs no leave.
    pub const fn with_query(mut self) -> Self {
        self.takes_query = true;
        self
    }

    pub fn matches(&self, segments: &[&str]) -> bool {
        let fits =
            |wanted: &[u8], given: &str| wanted == given.as_bytes() || (wanted.starts_with(b"{") && !given.is_empty());
        let mut wanted = self.path.as_bytes().split(|byte| *byte == b'/');
        segments.iter().all(|given| wanted.next().is_some_and(|wanted| fits(wanted, given))) && wanted.next().is_none()
    }
}
