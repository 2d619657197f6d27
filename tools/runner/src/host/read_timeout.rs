//! The between-bytes time-out: a body that fails when its reader has waited too long for the next frame.
//!
//! Only time spent waiting counts, so a guest that is slow to read is not cut off.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use tokio::time::{Sleep, sleep};
use wasmtime_wasi_http::p3::bindings::http::types::ErrorCode;

use crate::trigger::dispatch::Body;

pub struct ReadTimeout {
    body: Body,
    limit: Duration,
    waiting: Option<Pin<Box<Sleep>>>,
}

impl ReadTimeout {
    pub fn new(body: Body, limit: Duration) -> Self {
        Self { body, limit, waiting: None }
    }
}

impl hyper::body::Body for ReadTimeout {
    type Data = Bytes;
    type Error = ErrorCode;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, ErrorCode>>> {
        let Self { body, limit, waiting } = self.get_mut();
        if let Poll::Ready(frame) = Pin::new(&mut *body).poll_frame(cx) {
            *waiting = None;
            return Poll::Ready(frame);
        }
        ready!(waiting.get_or_insert_with(|| Box::pin(sleep(*limit))).as_mut().poll(cx));
        // Closes the connection now, however long the guest keeps its handle.
        *body = Body::default();
        Poll::Ready(Some(Err(ErrorCode::ConnectionReadTimeout)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
