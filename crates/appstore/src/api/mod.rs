//! The App Store Server API: what to send, and what the reply means. The caller makes the HTTP call.
//!
//! The signed payloads in an [`Answer`] are not verified yet; that is the work of [`crate::Verifier`].

mod answer;
mod credentials;
mod failure;
mod query;

pub use answer::Answer;
pub use credentials::Credentials;
pub use failure::Failure;
pub use query::Query;
