//! Work that takes calls to the App Store Server API: reconciliations, imports, order lookups and test notifications.
//!
//! A run holds a few jobs, each one call away from its next state. One task makes those calls together, and then
//! writes what they found and the jobs that follow in one commit. So a run resumes from its last step after any crash.

mod advance;
mod client;
mod compare;
mod daily;
mod errands;
pub mod import;
mod job;
pub mod opening;
pub mod reconcile;
mod run;

pub use advance::Advance;
pub use daily::{Daily, keep_daily_schedule};
pub use job::{Job, Place, Question};
pub use run::{Difference, Finding, Kind, Run, Stage, Work};
