//! The running App Store, as a test drives it.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use serde_json::Value;
use tokio::sync::watch;

use super::{APP_APPLE_ID, BUNDLE_ID, Behaviour, SHARED_SECRET, Signer, legacy::Receipts, routes};
use crate::loopback::{Server, Webhook};

/// Serves until it is dropped.
pub struct AppStore {
    shared: Arc<Shared>,
    server: Server,
}

/// What the routes and the blocking API both see.
#[derive(Default)]
pub(super) struct Shared {
    pub signer: Signer,
    pub behaviour: watch::Sender<Behaviour>,
    pub receipt_calls: AtomicUsize,
    receipts: Mutex<Receipts>,
    webhook: Mutex<Option<Webhook>>,
}

impl AppStore {
    /// Starts on a free port.
    pub fn start() -> anyhow::Result<Self> {
        Self::start_on((Ipv4Addr::LOCALHOST, 0).into())
    }

    /// Refuses any address but a loopback one.
    pub fn start_on(address: SocketAddr) -> anyhow::Result<Self> {
        let shared = Arc::<Shared>::default();
        let server = Server::start(address, |url| routes::router(shared.clone(), settings(&shared.signer, url)))?;
        Ok(Self { shared, server })
    }

    /// With no slash at the end.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    pub fn signer(&self) -> &Signer {
        &self.shared.signer
    }

    /// The settings that make Onceward trust and call this store in place of Apple's.
    pub fn settings(&self) -> Vec<(String, String)> {
        settings(self.signer(), self.url())
    }

    /// A receipt that holds these transactions, and any renewal info among them.
    /// The first one decides its app and environment.
    pub fn legacy_receipt(&self, transactions: &[Value]) -> String {
        self.shared.receipts().issue(transactions)
    }

    pub fn set_behaviour(&self, behaviour: Behaviour) {
        self.shared.behaviour.send_replace(behaviour);
    }

    /// How many calls have reached `verifyReceipt` on either host, counting those still held.
    pub fn receipt_calls(&self) -> usize {
        self.shared.receipt_calls.load(SeqCst)
    }

    /// Sets the full URL that notifications are posted to. Panics unless it is on loopback.
    pub fn deliver_to(&self, url: impl AsRef<str>) {
        self.try_deliver_to(url).expect("a URL for notifications");
    }

    /// The same, for a URL that a person typed.
    pub fn try_deliver_to(&self, url: impl AsRef<str>) -> anyhow::Result<()> {
        *lock(&self.shared.webhook) = Some(Webhook::new(url.as_ref())?);
        Ok(())
    }

    /// Posts notification bodies one by one, repeated and reordered as the behaviour says.
    /// Returns the status of each post in the order sent, with 0 for no answer. Panics before [`Self::deliver_to`].
    pub fn deliver(&self, notifications: Vec<Value>) -> Vec<u16> {
        self.shared.deliver(notifications).expect("deliver_to comes before deliver")
    }
}

impl Shared {
    pub fn receipts(&self) -> MutexGuard<'_, Receipts> {
        lock(&self.receipts)
    }

    /// `None` if there is nowhere to post to.
    pub fn deliver(&self, notifications: Vec<Value>) -> Option<Vec<u16>> {
        let webhook = lock(&self.webhook).clone()?;
        let posts = self.behaviour.borrow().arrange(notifications);
        Some(posts.map(|body| webhook.post(&body)).collect())
    }
}

fn settings(signer: &Signer, url: &str) -> Vec<(String, String)> {
    let settings = [
        ("bundle_id", BUNDLE_ID.into()),
        ("app_apple_id", APP_APPLE_ID.to_string()),
        ("apple_root", signer.root_base64()),
        ("apple_shared_secret", SHARED_SECRET.into()),
        ("apple_receipt_url", format!("{url}{}", routes::RECEIPT_PATH)),
        ("apple_sandbox_receipt_url", format!("{url}{}", routes::SANDBOX_RECEIPT_PATH)),
    ];
    settings.map(|(name, value)| (name.into(), value)).into()
}

/// No update here can be left half done, so one failed test need not fail the rest.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
