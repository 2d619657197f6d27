//! Work that must happen after a commit. A task is written with the change that calls for it, and stays until its
//! result is written back.

mod back_off;
pub mod dead_letters;
mod drain;
mod lease;
mod task;

pub use back_off::BackOff;
pub(crate) use drain::wake;
pub use drain::{Drained, drain, start_draining};
pub use task::{Next, Setback, Task, TaskKind};

/// Every kind of task, a list a subject.
pub type Kinds = &'static [&'static [TaskKind]];
