//! A stand-in App Store: it makes purchases, signs them, posts notifications, and answers `verifyReceipt` and the
//! App Store Server API.

mod api;
mod api_routes;
mod behaviour;
mod certificates;
mod legacy;
pub mod purchase;
mod routes;
mod signer;
mod store;

pub use api::{ApiReply, ApiRequest, ServerApi, TestNotification};
pub use behaviour::Behaviour;
pub use signer::{Flaw, Signer};
pub use store::AppStore;

pub const BUNDLE_ID: &str = "com.example.onceward";
pub const APP_APPLE_ID: u64 = 1_234_567_890;
pub const SHARED_SECRET: &str = "sandbox-shared-secret";
