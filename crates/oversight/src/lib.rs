//! What operators watch. Nothing here reads more rows as the books grow.

mod activity;
mod checklist;
pub mod metrics;
pub mod overview;
pub mod search;

pub use activity::note_tick;

pub const SCHEMA: once::store::Migration = once::store::Migration(include_str!("schema.sql"));
