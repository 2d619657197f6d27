//! Stand-ins for the outside services that Onceward talks to, for tests and for trying it out.
//!
//! Nothing here shares code with the crates that read these services, so each side is a check on the other.
//! The API blocks, and all traffic stays on loopback.

mod apple;
mod clock;
mod loopback;
pub mod participants;
mod receiver;

pub use apple::{
    APP_APPLE_ID, ApiReply, ApiRequest, AppStore, BUNDLE_ID, Behaviour, Flaw, SHARED_SECRET, ServerApi, Signer,
    TestNotification, purchase,
};
pub use clock::now_ms;
pub use receiver::{Delivery, Receiver, Reception};
