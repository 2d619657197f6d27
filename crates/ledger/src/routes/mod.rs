//! The ledger's routes, a file a resource.

pub mod accounts;
pub mod batches;
mod csv_file;
pub mod reports;
pub(crate) mod request;
pub mod transfers;
