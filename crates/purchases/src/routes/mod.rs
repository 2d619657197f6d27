//! The purchase routes, a file a resource.

pub mod customers;
pub mod notifications;
pub mod products;
pub mod purchases;
pub mod receipts;
pub mod runs;
pub mod support;
