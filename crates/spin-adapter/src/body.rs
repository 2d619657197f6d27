//! Reads a streamed body within limits of size and time.

use std::pin::{Pin, pin};

use futures::future::{Either, select};
use http::HeaderMap;
use once::{
    limits::{BODY_BYTES, BODY_STRIDE_BYTES, BODY_STRIDE_MS},
    web::{BodyError, Share, declared_bytes},
};
use wasip3::{
    clocks::monotonic_clock::wait_for,
    http::types::{ErrorCode, Fields},
};
use wit_bindgen::{FutureReader, StreamReader, StreamResult};

/// A client that is still sending would see a reset connection and not our refusal, so this much is read and dropped.
const DISCARD_BYTES: usize = 256 << 20;

pub type Trailers = FutureReader<Result<Option<Fields>, ErrorCode>>;

pub struct Body {
    stream: Option<StreamReader<u8>>,
    declared_bytes: Option<usize>,
    /// Its error is the only sign that a body of no declared length was cut off.
    trailers: Option<Trailers>,
    has_stalled: bool,
}

impl Body {
    pub fn new((stream, trailers): (StreamReader<u8>, Trailers), headers: &HeaderMap) -> Self {
        Self {
            stream: Some(stream),
            declared_bytes: declared_bytes(headers),
            trailers: Some(trailers),
            has_stalled: false,
        }
    }

    pub fn empty() -> Self {
        Self { stream: None, declared_bytes: Some(0), trailers: None, has_stalled: false }
    }

    pub async fn read(&mut self, limit: usize, share: &mut Share<'_>) -> Result<Vec<u8>, BodyError> {
        let mut bytes = self.buffer();
        while self.stream.is_some() {
            bytes = self.stride(bytes, limit).await?;
            if bytes.len() > limit {
                return Err(BodyError::TooLarge);
            }
            if bytes.len() > BODY_BYTES {
                // All of it at once. If shares grew with the bytes, each body would take memory and then lose its place.
                let most = if self.stream.is_some() { self.declared_bytes.unwrap_or(limit) } else { bytes.len() };
                share.hold(most).map_err(BodyError::Refused)?;
            }
        }
        Ok(bytes)
    }

    /// Stops once it has more than `limit` bytes. The call that it answers has a deadline of its own.
    pub async fn read_reply(&mut self, limit: usize) -> Result<Vec<u8>, BodyError> {
        self.read_past(self.buffer(), limit).await
    }

    pub async fn discard(mut self) {
        if self.declared_bytes.take().is_some_and(|declared| declared > DISCARD_BYTES) {
            return;
        }
        let mut discarded = 0;
        while self.stream.is_some() && !self.has_stalled && discarded <= DISCARD_BYTES {
            discarded += self.stride(Vec::new(), DISCARD_BYTES).await.map_or(0, |bytes| bytes.len());
        }
    }

    /// A declared length is only a claim, so a large body gets its room as it comes.
    fn buffer(&self) -> Vec<u8> {
        Vec::with_capacity(self.declared_bytes.unwrap_or(BODY_STRIDE_BYTES).min(BODY_BYTES))
    }

    async fn stride(&mut self, bytes: Vec<u8>, limit: usize) -> Result<Vec<u8>, BodyError> {
        let goal = limit.min(bytes.len() + BODY_STRIDE_BYTES - 1);
        let read = in_time(pin!(self.read_past(bytes, goal))).await;
        self.has_stalled = matches!(read, Err(BodyError::TooSlow));
        read
    }

    /// Reads to the end, or until there are more than `goal` bytes.
    async fn read_past(&mut self, mut bytes: Vec<u8>, goal: usize) -> Result<Vec<u8>, BodyError> {
        while Some(bytes.len()) != self.declared_bytes
            && let Some(stream) = &mut self.stream
        {
            if bytes.len() > goal {
                return Ok(bytes);
            }
            if bytes.len() == bytes.capacity() {
                bytes.reserve(BODY_STRIDE_BYTES);
            }
            let result;
            (result, bytes) = stream.read(bytes).await;
            if !matches!(result, StreamResult::Complete(_)) {
                break;
            }
        }
        self.stream = None;
        let whole = match (self.declared_bytes, self.trailers.take()) {
            (None, Some(trailers)) => trailers.await.is_ok(),
            (declared, _) => declared == Some(bytes.len()),
        };
        if whole { Ok(bytes) } else { Err(BodyError::Interrupted) }
    }
}

/// A timer starts only if the bytes are not there yet. There are several in turn, so that time in which the instance itself
/// was blocked counts for no more than one.
async fn in_time<T>(mut read: Pin<&mut impl Future<Output = Result<T, BodyError>>>) -> Result<T, BodyError> {
    for _ in 0..BODY_STRIDE_MS / 1_000 {
        if let Either::Left((read, _)) = select(read.as_mut(), pin!(wait_for(1_000_000_000))).await {
            return read;
        }
    }
    Err(BodyError::TooSlow)
}
