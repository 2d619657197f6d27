//! Work that spans services: sagas, two- and three-phase commit, bank transfers and orders.
//!
//! Each kind in `kinds/` only describes its steps. `machine.rs` decides what is to be done next for all of them, and
//! `call.rs` does it.

mod call;
mod course;
mod doubt;
mod events;
mod flow;
pub mod for_statements;
mod kinds;
mod machine;
pub mod participant;
pub mod path;
mod references;
pub mod routes;
mod text;
mod timers;
mod view;

pub use doubt::doubt_undecided;
pub use events::PRESENTERS;
pub use flow::{count_pending, search};
use once::{outbox::TaskKind, store::Migration};

pub const SCHEMA: Migration = Migration(include_str!("schema.sql"));
pub const KIND_INDEX: Migration = Migration(include_str!("kind_index.sql"));
pub const SLOW_INDEX: Migration = Migration(include_str!("slow_index.sql"));
pub const TEXTS: Migration = Migration(include_str!("texts.sql"));

/// What the instance that starts a flow goes on to run.
const STEP_TASKS: &[TaskKind] = &[TaskKind::of::<call::StepCall>(), TaskKind::of::<timers::Resume>()];
pub const TASKS: &[TaskKind] =
    &[TaskKind::of::<call::StepCall>(), TaskKind::of::<timers::Resume>(), TaskKind::of::<timers::ExpireFlows>()];
