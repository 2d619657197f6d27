//! Services that take part in Onceward's flows, each with a database of its own. See docs/participants.md.
//!
//! [`Bank`], [`Stock`] and [`Payments`] hold only their business rules. Each dereferences to a [`Participant`], which
//! checks signatures, keeps the log and passes every call through the one barrier. Amounts are in minor units.
//! Set-up and inspection panic when misused, as a test's own assertions do.

mod accounts;
mod bank;
mod barrier;
mod call;
mod misbehaviour;
mod participant;
mod payments;
mod reply;
mod served;
mod signature;
mod statement;
mod stock;
mod xa;

pub use accounts::Funds;
pub use bank::Bank;
pub use call::Call;
pub use misbehaviour::{Fault, Misbehaviour};
pub use participant::Participant;
pub use payments::Payments;
pub use served::{REDIRECT_PATH, Served};
pub use statement::Difference;
pub use stock::{Level, Stock};
pub use xa::XaParticipant;
