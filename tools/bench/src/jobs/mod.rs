//! What can be measured, a file a job.

mod batches;
mod cluster;
mod customers;
mod followers;
mod growth;
mod notifications;
mod rebuild;
mod receipts;
mod sagas;
mod survey;
mod transfers;

use crate::{Options, report::Row};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Job {
    /// Single idempotent transfers, against Restate and a PostgreSQL function.
    Transfers,
    /// Transfers in batches, against a PostgreSQL function under pgbench.
    Batches,
    /// Two-step sagas, against Restate.
    Sagas,
    /// Apple's notifications verified and stored, against Apple's Node library.
    Notifications,
    /// Signed receipts granted.
    Receipts,
    /// Customers read, against an empty handler.
    Customers,
    /// Single transfers on PostgreSQL, with one node and three.
    Cluster,
    /// Webhooks, the audit ledger and the archive, following 1,000 transfers a second.
    Followers,
    /// Rebuilding and verifying 1,000,000 transfers.
    Rebuild,
    /// Transfers and reads with 10,000,000 entries stored.
    Growth,
    /// The other routes and long jobs, each on its own.
    Survey,
}

impl Job {
    /// These take minutes to set up, and so repeat their figures within one run.
    pub fn runs_once(self) -> bool {
        matches!(self, Self::Rebuild | Self::Growth | Self::Survey)
    }

    pub fn run(self, options: &Options) -> anyhow::Result<Vec<Row>> {
        match self {
            Self::Transfers => transfers::run(options),
            Self::Batches => batches::run(options),
            Self::Sagas => sagas::run(options),
            Self::Notifications => notifications::run(options),
            Self::Receipts => receipts::run(options),
            Self::Customers => customers::run(options),
            Self::Cluster => cluster::run(options),
            Self::Followers => followers::run(options),
            Self::Rebuild => rebuild::run(options),
            Self::Growth => growth::run(options),
            Self::Survey => survey::run(options),
        }
    }
}
