//! The routes, a file a resource.

pub mod differences;
pub mod statements;
