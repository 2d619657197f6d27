//! The purchase routes, a file a resource.

pub mod customers;
pub mod notifications;
pub mod products;
pub mod receipts;
