//! The core's limits. docs/api.md lists the ones that callers can meet.

/// A request body, unless its route names another limit.
pub const BODY_BYTES: usize = 256 << 10;
/// A reply from another service. Apple's reply to an old subscriber's receipt runs to megabytes.
pub const OUTSIDE_REPLY_BYTES: usize = 32 << 20;
pub const ID_CHARS: usize = 128;
pub const KEY_CHARS: usize = 255;
pub const PAGE_DEFAULT: u32 = 100;
pub const PAGE_MAX: u32 = 1_000;
/// An error may quote the request, so its length is bounded too.
pub const DETAIL_CHARS: usize = 1_000;

/// Requests that one instance works on at once. More are answered 503.
pub const REQUESTS_AT_ONCE: usize = 512;
/// Instances that wait for the database at once. Another that has yet to use it answers 503.
pub const WAITING_INSTANCES: i64 = 256;
/// What a component's other requests may hold of bodies over [`BODY_BYTES`] while it reads another.
pub const HELD_BODY_BYTES: usize = 160 << 20;
/// A body must come at least this fast.
pub const BODY_STRIDE_BYTES: usize = 16 << 10;
pub const BODY_STRIDE_MS: i64 = 10_000;

/// The longest `Prefer: wait`. A longer one is shortened to this.
pub const WAIT_MS: i64 = 60_000;
/// Requests that one node holds for `Prefer: wait`. Others are answered at once.
pub const WAITERS: i64 = 256;
/// How long a request waits for the database's lock before it is answered 503.
pub const LOCK_WAIT_MS: i64 = 5_000;
/// How long a duplicate waits on another request's token before it asks the database anyway.
pub const TOKEN_WAIT_MS: i64 = 250;

/// Long enough for two outside calls, and short enough that a killed process's work resumes within a minute.
pub const LEASE_MS: i64 = 30_000;
pub const OUTSIDE_CALL_MS: i64 = 12_000;
/// The longest retry delay, as a multiple of `retry_base_ms`.
pub const BACK_OFF_CAP: i64 = 600;
