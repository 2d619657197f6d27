//! The App Store Server API with no I/O and no clock, so that a simulator can call it as well as the HTTP routes.

mod accounts;
mod key;
mod message;
mod notifications;
mod purchases;

use std::collections::HashSet;

use serde_json::Value;

use self::{accounts::Accounts, key::Key, message::Target, notifications::Log};
pub use self::{
    message::{ApiReply, ApiRequest},
    notifications::TestNotification,
};
use super::{BUNDLE_ID, Behaviour, Flaw, Signer};

const PAGE_SIZE: usize = 20;
const RATE_LIMIT_MS: i64 = 100;

/// What Apple knows, in both environments, and how it answers.
pub struct ServerApi {
    signer: Signer,
    forger: Signer,
    key: Key,
    /// The apps that the key may ask about: the usual one, and any that a payload has named.
    bundle_ids: HashSet<String>,
    accounts: Accounts,
    log: Log,
    calls: u64,
}

/// One app in one environment. Nothing is visible from another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Scope {
    bundle_id: String,
    environment: String,
}

/// A request that has been let in.
struct Call<'a> {
    scope: Scope,
    target: Target,
    body: &'a [u8],
    behaviour: &'a Behaviour,
    now_ms: i64,
}

/// Both sides are sent; the split lets a refusal leave early.
type Outcome = Result<ApiReply, ApiReply>;

impl ServerApi {
    /// Knows no purchases, and has a fresh API key.
    pub fn new(signer: Signer) -> Self {
        Self {
            forger: signer.with_flaw(Flaw::ForgedSignature),
            signer,
            key: Key::new(),
            bundle_ids: [BUNDLE_ID.into()].into(),
            accounts: Accounts::default(),
            log: Log::default(),
            calls: 0,
        }
    }

    /// `apple_issuer_id`, `apple_key_id` and `apple_private_key`.
    pub fn key_settings(&self) -> Vec<(String, String)> {
        self.key.settings()
    }

    /// Stores a transaction, or replaces the one with its id, in its own app and environment.
    /// With no `renewal`, the subscription keeps the renewal info it had. Panics if there is no `transactionId`.
    pub fn record(&mut self, apple_account: &str, transaction: &Value, renewal: Option<&Value>) {
        let scope = self.admit(transaction);
        self.accounts.record(scope, apple_account, transaction, renewal);
    }

    /// Puts transactions on an invoice. They may be recorded before or after.
    pub fn order(&mut self, order_id: &str, transaction_ids: &[&str]) {
        self.accounts.order(order_id, transaction_ids);
    }

    /// Follows all of `behaviour` but `hold` and `delay_ms`, since waiting is up to the caller.
    pub fn reply(&mut self, request: &ApiRequest, behaviour: &Behaviour, now_ms: i64) -> ApiReply {
        self.answer(request, behaviour, now_ms).unwrap_or_else(|refusal| refusal)
    }

    fn answer(&mut self, request: &ApiRequest, behaviour: &Behaviour, now_ms: i64) -> Outcome {
        self.calls += 1;
        if behaviour.down {
            return Err(ApiReply::empty(503));
        }
        let is_open = request.sandbox || !behaviour.unreleased;
        let bundle_id = request.authorization.and_then(|header| self.key.bundle_id(header, now_ms));
        let bundle_id = bundle_id.filter(|id| is_open && self.bundle_ids.contains(id)).ok_or(ApiReply::empty(401))?;
        // No count above 0 is a multiple of 0, so 0 means never.
        if self.calls.is_multiple_of(behaviour.api_rate_limit_every.into()) {
            let retry_after = Some((now_ms + RATE_LIMIT_MS).to_string());
            return Err(ApiReply { retry_after, ..ApiReply::error(4290000, "Rate limit exceeded.") });
        }
        if self.calls.is_multiple_of(behaviour.api_fail_every.into()) {
            return Err(ApiReply::error(5000001, "An unknown error occurred. Please try again."));
        }

        let scope = Scope { bundle_id, environment: if request.sandbox { "Sandbox" } else { "Production" }.into() };
        let target = Target::parse(request.path).ok_or_else(ApiReply::bad_request)?;
        let call = Call { scope, target, body: request.body, behaviour, now_ms };
        let segments: Vec<&str> = call.target.segments.iter().map(String::as_str).collect();
        match (request.method, segments.as_slice()) {
            ("GET", ["", "inApps", "v2", "history", id]) => self.history(&call, id),
            ("GET", ["", "inApps", "v1", "subscriptions", id]) => self.statuses(&call, id),
            ("GET", ["", "inApps", "v1", "lookup", id]) => Ok(self.look_up_order(&call, id)),
            ("POST", ["", "inApps", "v1", "notifications", "history"]) => self.notification_history(&call),
            ("POST", ["", "inApps", "v1", "notifications", "test"]) => self.send_test(&call),
            ("GET", ["", "inApps", "v1", "notifications", "test", token]) => self.test_status(&call, token),
            _ => Err(ApiReply::empty(404)),
        }
    }

    /// Where a transaction belongs. Its app becomes one that the key may ask about.
    fn admit(&mut self, transaction: &Value) -> Scope {
        let field = |name: &str, default: &str| transaction[name].as_str().unwrap_or(default).to_owned();
        let scope = Scope { bundle_id: field("bundleId", BUNDLE_ID), environment: field("environment", "Production") };
        self.bundle_ids.insert(scope.bundle_id.clone());
        scope
    }
}

impl Call<'_> {
    fn forges(&self, transaction_id: Option<&str>) -> bool {
        transaction_id.is_some() && transaction_id == self.behaviour.forged_transaction.as_deref()
    }
}

/// Never earlier than the payload's own date, which a test may have set in the future.
fn signing_date(payload: &Value, now_ms: i64) -> i64 {
    payload["signedDate"].as_i64().map_or(now_ms, |stored_ms| stored_ms.max(now_ms))
}
