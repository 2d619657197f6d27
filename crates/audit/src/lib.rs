//! The audit ledger: a second database with its own copy of the journal, its own balances and a hash chain.
//!
//! `follow.rs` keeps it up to date. `inspection.rs` replays it and holds the main ledger against it, which both a
//! verification and a rebuild do.

mod chain;
mod checks;
mod follow;
mod inspection;
mod replay;
mod routes;
mod run;
mod snapshot;
mod vault;
mod view;

use std::rc::Rc;

use once::{Node, Stop, outbox::TaskKind, store::Migration};
pub use routes::ROUTES;
pub use run::PRESENTERS;
pub use view::Status;

/// Of the main database.
pub const SCHEMA: Migration = Migration(include_str!("schema.sql"));
pub const TASKS: &[TaskKind] = &[TaskKind::of::<run::Inspect>()];
pub use vault::MIGRATIONS as VAULT_MIGRATIONS;

/// Keeps the audit ledger following, and starts the daily verification.
pub async fn tick(node: &Rc<Node>) -> Result<(), Stop> {
    if vault::Vault::of(node).is_err() {
        return Ok(());
    }
    follow::keep_following(node);
    node.commit_if_needed(run::verify_daily).await
}
