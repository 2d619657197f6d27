//! Named locks with leases. Each grant has a token above all earlier ones, which a write can be fenced by.
//!
//! Waiters are served in the order they came. One that needs several locks joins all their queues in one
//! transaction, so every queue agrees on who is ahead and no cycle can form.

mod expiry;
mod fence;
mod for_flows;
mod lock;
mod routes;

pub use fence::Fence;
pub use for_flows::{acquire_all, release_all, tokens_held};
pub use lock::end_leases;
pub use routes::{ADMIN_ROUTES, ROUTES};

pub const SCHEMA: once::store::Migration = once::store::Migration(include_str!("schema.sql"));
pub const TASKS: &[once::outbox::TaskKind] = &[once::outbox::TaskKind::of::<expiry::ExpireLocks>()];

pub const WAIT_HISTOGRAM: &str = "onceward_lock_wait_seconds";
pub const HOLD_HISTOGRAM: &str = "onceward_lock_hold_seconds";
