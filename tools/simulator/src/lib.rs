//! Runs the product's real handlers, tasks and SQL in one thread, with everything else drawn from a seed.
//!
//! `work` sends requests into a `world` that injects faults and keeps a `history`. Afterwards the `judge` looks for
//! an order of those requests in which the `model` gives the same replies and events. `life` and `flows` use the same
//! world, each with a model of its own, and `mixed` runs both at once. They take their steps on a `stage`, as written
//! scenes and the `load` run do.

mod executor;
mod flows;
mod history;
mod judge;
mod kind;
mod life;
pub mod load;
mod message;
mod mixed;
mod model;
mod paths;
mod pattern;
mod random;
mod run;
pub mod soak;
pub mod stage;
pub mod sweep;
mod work;
mod world;

pub use kind::Kind;
pub use run::{Report, Weather};
