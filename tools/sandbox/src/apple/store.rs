//! The running App Store, as a test drives it.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use serde_json::Value;
use tokio::sync::watch;

use super::{
    APP_APPLE_ID, BUNDLE_ID, Behaviour, SHARED_SECRET, ServerApi, Signer, TestNotification, api_routes,
    legacy::Receipts, routes,
};
use crate::{
    loopback::{Server, Webhook},
    now_ms,
};

/// Serves until it is dropped.
pub struct AppStore {
    shared: Arc<Shared>,
    server: Server,
}

/// What the routes and the blocking API both see.
pub(super) struct Shared {
    pub signer: Signer,
    pub behaviour: watch::Sender<Behaviour>,
    pub receipt_calls: AtomicUsize,
    pub api_calls: AtomicUsize,
    api: Mutex<ServerApi>,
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
        let shared = Arc::new(Shared::new());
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

    /// The key for the server API. It is apart from [`Self::settings`] because Onceward also runs without one.
    pub fn api_key_settings(&self) -> Vec<(String, String)> {
        self.shared.api().key_settings()
    }

    /// Stores or replaces what the server API says of a transaction; see [`ServerApi::record`].
    pub fn record(&self, apple_account: &str, transaction: &Value, renewal: Option<&Value>) {
        self.shared.api().record(apple_account, transaction, renewal);
    }

    /// Adds a notification to the server API's history and returns its body. It is neither delivered nor recorded.
    pub fn log_notification(
        &self,
        kind: &str,
        subtype: Option<&str>,
        transaction: &Value,
        renewal: Option<&Value>,
    ) -> Value {
        self.shared.api().log_notification(kind, subtype, transaction, renewal, now_ms())
    }

    /// Puts recorded transactions on an invoice.
    pub fn order(&self, order_id: &str, transaction_ids: &[&str]) {
        self.shared.api().order(order_id, transaction_ids);
    }

    /// How many calls have reached the server API on either host, counting those refused or still held.
    pub fn api_calls(&self) -> usize {
        self.shared.api_calls.load(SeqCst)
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
        self.shared.api().allow_tests();
        Ok(())
    }

    /// Posts notification bodies one by one, repeated and reordered as the behaviour says.
    /// Returns the status of each post in the order sent, with 0 for no answer. Panics before [`Self::deliver_to`].
    pub fn deliver(&self, notifications: Vec<Value>) -> Vec<u16> {
        self.shared.deliver(notifications).expect("deliver_to comes before deliver")
    }
}

impl Shared {
    fn new() -> Self {
        let signer = Signer::new();
        Self {
            api: Mutex::new(ServerApi::new(signer.clone())),
            signer,
            behaviour: watch::Sender::default(),
            receipt_calls: AtomicUsize::new(0),
            api_calls: AtomicUsize::new(0),
            receipts: Mutex::default(),
            webhook: Mutex::default(),
        }
    }

    /// Holds and delays a call as told, and returns the behaviour that its answer must follow.
    pub async fn wait(&self) -> Behaviour {
        let mut changes = self.behaviour.subscribe();
        let behaviour =
            changes.wait_for(|behaviour| !behaviour.hold).await.expect("the store holds the sender").clone();
        if behaviour.delay_ms > 0 {
            tokio::time::sleep(Duration::from_millis(behaviour.delay_ms)).await;
        }
        behaviour
    }

    pub fn api(&self) -> MutexGuard<'_, ServerApi> {
        lock(&self.api)
    }

    /// Posts once whatever the behaviour, since Apple does not retry a test.
    pub fn send_test(&self, test: &TestNotification) {
        let webhook = lock(&self.webhook).clone();
        let status = webhook.map_or(0, |webhook| webhook.post(&test.body));
        self.api().test_sent(&test.token, status);
    }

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
        ("apple_api_url", url.into()),
        ("apple_sandbox_api_url", format!("{url}{}", api_routes::SANDBOX_PREFIX)),
    ];
    settings.map(|(name, value)| (name.into(), value)).into()
}

/// No update here can be left half done, so one failed test need not fail the rest.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
