//! A double-entry ledger: accounts of one asset each, and transfers whose entries sum to zero.
//!
//! A transfer's way from route to row is `routes/transfers.rs`, then `post.rs`, then `books.rs`.

mod account;
mod amount;
mod books;
mod customers;
mod events;
pub mod for_audit;
pub mod for_flows;
mod hold;
mod names;
mod post;
mod reversal;
pub mod routes;
mod search;
mod transfer;

pub use account::{
    AccountNumber, AccountView, account_id, open_if_absent, open_system_account, view_account, want_account,
};
pub use amount::Amount;
pub use customers::{alias_customer, balances_of_customer, move_balances, rename_customer, want_balances};
pub use names::{AccountId, Asset};
pub use post::{Authority, Move, Posting, post};
pub use routes::request::TransferRequest;
pub use search::search;

pub const SCHEMA: once::store::Migration = once::store::Migration(include_str!("schema.sql"));
pub const TASKS: &[once::outbox::TaskKind] = &[once::outbox::TaskKind::of::<hold::ExpireHolds>()];
pub const PRESENTERS: &[once::journal::Presenter] = &[events::ACCOUNT_EVENTS, events::TRANSFER_EVENTS];
