//! The routes, a file a resource.

pub mod flows;
pub mod operators;
pub mod participants;
pub mod stock;
