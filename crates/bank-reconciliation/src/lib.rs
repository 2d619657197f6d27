//! Holds a bank's statements against our bank transfers, by voucher. It reports, and moves no money of its own.
//!
//! A file's way is `routes/statements.rs`, `items.rs`, then `reconcile.rs`, which has `judge.rs` look at each voucher.

mod coverage;
mod difference;
mod fetch;
mod items;
mod judge;
mod reconcile;
mod routes;
mod statement;

pub use difference::count_open;
pub use fetch::keep_daily_schedule;
use once::{outbox::TaskKind, store::Migration};
pub use routes::{differences::ROUTES as DIFFERENCE_ROUTES, statements::ROUTES as STATEMENT_ROUTES};
pub use statement::{PRESENTERS, search};

pub const SCHEMA: Migration = Migration(include_str!("schema.sql"));
pub const TASKS: &[TaskKind] =
    &[TaskKind::of::<reconcile::Reconcile>(), TaskKind::of::<fetch::Fetch>(), TaskKind::of::<fetch::Daily>()];
