//! The core that every component shares.
//!
//! A handler checks a request and hands a [`Command`] to [`Node::commit`], which writes the idempotency key, the
//! effect, the reply, the events and the follow-up tasks in one synced transaction. Handlers never call outside:
//! the [`outbox`] does, and writes each result back the same way.

pub mod commit;
pub mod destination;
mod error;
mod id;
pub mod journal;
pub mod keys;
pub mod limits;
pub mod meter;
mod node;
pub mod outbox;
pub mod ports;
mod reason;
mod settings;
pub mod store;
mod time;
mod trace;
pub mod web;

pub use commit::{Command, Wait};
pub use error::{Fault, Problem, Stop};
pub use id::Id;
pub use node::Node;
pub use reason::Reason;
pub use settings::{Configured, Settings};
pub use store::{Json, Tx};
pub use time::{DAY_MS, Timestamp};
pub use trace::Trace;
