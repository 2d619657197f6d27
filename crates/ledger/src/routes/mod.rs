//! The ledger's routes, a file a resource.

pub mod accounts;
pub mod batches;
mod csv_file;
pub mod reports;
mod request;
pub mod transfers;
