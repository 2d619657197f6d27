//! The crate through its public API, against the stand-in App Store and against Apple's own data.

mod api_calls;
mod api_replies;
mod apple_data;
mod chains;
mod legacy;
mod notifications;
mod support;
mod tampering;
mod transactions;
