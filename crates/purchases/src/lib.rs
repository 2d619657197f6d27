//! App Store purchases: what Apple has told us, whose it is, and what access it gives.
//!
//! A purchase's way from route to row is `routes/receipts.rs`, then `record.rs`, then `history.rs`.

mod access;
mod catalogue;
mod credits;
mod customer;
mod erase;
mod events;
mod history;
mod legacy;
mod merge;
mod news;
mod notification;
mod overrides;
pub mod overview;
mod ownership;
mod purchase;
mod receipt;
mod record;
mod revisit;
pub mod routes;
mod runs;
mod settings;
mod verify;
mod view;

pub use events::PRESENTERS;
use once::{outbox::TaskKind, store::Migration};
pub use runs::keep_daily_schedule;
pub use settings::check_settings;

pub const SCHEMA: Migration = Migration(include_str!("schema.sql"));
pub const ERASED_INDEX: Migration = Migration(include_str!("erased_index.sql"));

pub const TASKS: &[TaskKind] = &[
    TaskKind::of::<legacy::VerifyReceipt>(),
    TaskKind::of::<revisit::CreditBacklog>(),
    TaskKind::of::<revisit::WatchClock>(),
    TaskKind::of::<overrides::EndOverride>(),
    TaskKind::of::<runs::Advance>(),
    TaskKind::of::<runs::Daily>(),
];
