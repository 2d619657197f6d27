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
    pub(super) handler: Handler,
    pub(super) describe: Describe,
}

impl Route {
    pub const fn get(path: &'static str, access: Access, handler: Handler, describe: Describe) -> Self {
        Self { method: Method::GET, path, access, body_bytes: BODY_BYTES, handler, describe }
    }

    pub const fn put(path: &'static str, access: Access, handler: Handler, describe: Describe) -> Self {
        Self { method: Method::PUT, path, access, body_bytes: BODY_BYTES, handler, describe }
    }

    pub const fn post(path: &'static str, access: Access, handler: Handler, describe: Describe) -> Self {
        Self { method: Method::POST, path, access, body_bytes: BODY_BYTES, handler, describe }
    }

    pub const fn delete(path: &'static str, access: Access, handler: Handler, describe: Describe) -> Self {
        Self { method: Method::DELETE, path, access, body_bytes: BODY_BYTES, handler, describe }
    }

    pub const fn body_limit(mut self, bytes: usize) -> Self {
        self.body_bytes = bytes;
        self
    }

    pub(super) fn matches(&self, path: &str) -> bool {
        let mut given = path.split('/');
        let fits = |wanted: &str, given: &str| wanted == given || (wanted.starts_with('{') && !given.is_empty());
        self.path.split('/').all(|wanted| given.next().is_some_and(|given| fits(wanted, given)))
            && given.next().is_none()
    }
}
