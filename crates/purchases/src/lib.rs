//! App Store purchases: what Apple has told us, whose it is, and what access it gives.
//!
//! A purchase's way from route to row is `routes/receipts.rs`, then `record.rs`, then `history.rs`.

mod access;
mod catalogue;
mod credits;
mod customer;
mod events;
mod history;
mod legacy;
mod ownership;
mod receipt;
mod record;
pub mod routes;
mod settings;
mod verify;

pub use events::PRESENTER;
pub use settings::check_settings;

pub const SCHEMA: once::store::Migration = once::store::Migration(include_str!("schema.sql"));
pub const VERIFY_RECEIPT: once::outbox::TaskKind = once::outbox::TaskKind::of::<legacy::VerifyReceipt>();
pub const CREDIT_BACKLOG: once::outbox::TaskKind = once::outbox::TaskKind::of::<credits::CreditBacklog>();
