//! Apple's App Store protocol: signed payloads, the App Store Server API and legacy receipts.
//!
//! Nothing here does I/O or reads a clock, and no input makes it panic. Times are milliseconds since the UNIX epoch.
//! Apple adds types and fields all the time, so unknown ones are accepted and kept in each payload's `json`.

pub mod api;
mod certificate;
mod chain;
mod environment;
mod es256;
mod fields;
mod jws;
pub mod legacy;
mod notification;
mod rejection;
mod renewal;
mod transaction;
mod verifier;

pub use chain::{Chain, Chains, Root};
pub use environment::Environment;
pub use jws::Signed;
pub use notification::Notification;
pub use rejection::Rejection;
pub use renewal::Renewal;
pub use transaction::{ProductKind, Transaction};
pub use verifier::{App, Verifier};
