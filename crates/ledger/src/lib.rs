//! A double-entry ledger: accounts of one asset each, and transfers whose entries sum to zero.
//!
//! A transfer's way from route to row is `routes/transfers.rs`, then `post.rs`, then `books.rs`.

mod account;
mod amount;
mod books;
mod events;
mod hold;
mod names;
mod post;
mod reversal;
pub mod routes;
mod transfer;

pub use account::{balances_of_customer, open_purchase_account, want_account, want_balances};
pub use amount::Amount;
pub use events::{ACCOUNT_EVENTS, TRANSFER_EVENTS};
pub use names::{AccountId, Asset};
pub use post::{Authority, Move, Posting, post};

pub const SCHEMA: once::store::Migration = once::store::Migration(include_str!("schema.sql"));
pub const EXPIRE_HOLDS: once::outbox::TaskKind = once::outbox::TaskKind::of::<hold::ExpireHolds>();
