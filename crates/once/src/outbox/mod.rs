//! Work that must happen after a commit. A task is written with the change that calls for it, and stays until its
//! result is written back.

mod back_off;
pub mod dead_letters;
mod depth;
mod drain;
mod expiry;
mod lane;
mod lease;
mod schedule;
mod task;
mod worker;

pub use back_off::BackOff;
pub use dead_letters::Retried;
pub use depth::{LaneDepth, depths};
pub use drain::{Drained, WAKE_HEADER, drain, start_draining};
pub use expiry::Expiry;
pub use lane::Terms;
pub(crate) use lane::Touch;
pub use schedule::task_id;
pub use task::{Next, Setback, Task, TaskKind};
pub(crate) use worker::Worker;

/// Kinds of task, a list a subject.
pub type Kinds = &'static [&'static [TaskKind]];
