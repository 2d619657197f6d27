//! What can be measured, a file a job.

mod batches;
mod customers;
mod notifications;
mod receipts;
mod transfers;

use crate::Options;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Job {
    /// Single idempotent transfers, against Restate.
    Transfers,
    /// Transfers in batches, against a PostgreSQL function under pgbench.
    Batches,
    /// Apple's notifications verified and stored, against Apple's Node library.
    Notifications,
    /// Signed receipts granted.
    Receipts,
    /// Customers read.
    Customers,
}

impl Job {
    pub fn run(self, options: &Options) -> anyhow::Result<()> {
        match self {
            Self::Transfers => transfers::run(options),
            Self::Batches => batches::run(options),
            Self::Notifications => notifications::run(options),
            Self::Receipts => receipts::run(options),
            Self::Customers => customers::run(options),
        }
    }
}
