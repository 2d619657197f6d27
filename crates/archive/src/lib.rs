//! Copies the journal to ClickHouse in batches, by a cursor. It is off until `archive_url` is set.

mod clickhouse;
mod copy;
mod routes;
mod rows;

use once::{Node, Problem, outbox::TaskKind, store::Migration};
pub use routes::{ROUTES, Status};

pub const SCHEMA: Migration = Migration(include_str!("schema.sql"));
pub const TASKS: &[TaskKind] = &[TaskKind::of::<copy::CopyBatch>()];

pub fn check_settings(node: &Node) -> Result<(), Problem> {
    clickhouse::Server::of(node).map(drop)
}
