//! A fresh app with a stand-in App Store, and the steps that most tests take.

use harness::{Answer, Client, Server, free_address};
use sandbox::AppStore;
use serde_json::{Value, json};

pub const DAY_MS: i64 = 86_400_000;

pub struct World {
    pub server: Server,
    pub store: AppStore,
    pub app: Client,
    pub admin: Client,
    /// Empty on SQLite.
    pub database_url: String,
}

impl World {
    /// With the products `pro`, `basic` and `lifetime`.
    pub fn new() -> Self {
        Self::with(&[])
    }

    pub fn with(settings: &[(&str, &str)]) -> Self {
        Self::bare(settings).with_products()
    }

    /// With a key for the App Store Server API too.
    pub fn with_api(settings: &[(&str, &str)]) -> Self {
        let store = AppStore::start().unwrap();
        let key = store.api_key_settings();
        let key = key.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        Self::start(store, &key.chain(settings.iter().copied()).collect::<Vec<_>>()).with_products()
    }

    fn with_products(self) -> Self {
        let world = self;
        world.define("pro", json!({"entitlements": ["pro"]}));
        world.define("basic", json!({"entitlements": ["basic"]}));
        world.define("lifetime", json!({"entitlements": ["pro"]}));
        world
    }

    pub fn bare(settings: &[(&str, &str)]) -> Self {
        Self::start(AppStore::start().unwrap(), settings)
    }

    fn start(store: AppStore, settings: &[(&str, &str)]) -> Self {
        let database = crate::database::fresh();
        let settings =
            [("retry_base_ms", "20")].iter().chain(settings).map(|(name, value)| (name.to_string(), value.to_string()));
        let server =
            Server::start(free_address(), store.settings().into_iter().chain([database.clone()]).chain(settings))
                .unwrap();
        store.deliver_to(format!("{}/v1/apple/notifications", server.url()));
        Self { app: server.app(), admin: server.admin(), server, store, database_url: database.1 }
    }

    pub fn restart(&mut self) {
        self.server.restart().unwrap();
        (self.app, self.admin) = (self.server.app(), self.server.admin());
    }

    pub fn define(&self, product: &str, terms: Value) {
        expect(self.admin.put(&format!("/v1/admin/products/{product}"), &terms), 200);
    }

    /// Returns the customer's token.
    pub fn sign_up(&self, customer: &str) -> Value {
        expect(self.app.put(&format!("/v1/customers/{customer}"), &json!({})), 200)["app_account_token"].take()
    }

    pub fn submission(&self, customer: &str, transaction: &Value) -> Value {
        json!({"customer_id": customer, "signed_transaction": self.store.signer().sign(transaction)})
    }

    pub fn legacy_submission(&self, customer: &str, transactions: &[Value]) -> Value {
        json!({"customer_id": customer, "receipt": self.store.legacy_receipt(transactions)})
    }

    pub fn try_submit(&self, customer: &str, transaction: &Value) -> anyhow::Result<Answer> {
        self.app.post("/v1/receipts", &self.submission(customer, transaction))
    }

    #[track_caller]
    pub fn submit(&self, customer: &str, transaction: &Value) -> Value {
        expect(self.try_submit(customer, transaction), 200)
    }

    /// Waits for the receipt to be final.
    #[track_caller]
    pub fn submit_legacy(&self, customer: &str, transactions: &[Value]) -> Value {
        let body = self.legacy_submission(customer, transactions);
        expect(self.app.with("prefer", "wait=60").post("/v1/receipts", &body), 200)
    }

    #[track_caller]
    pub fn notify(&self, transaction: &Value, renewal: Option<&Value>) {
        assert_eq!(
            self.store.deliver(vec![self.store.signer().notification("DID_RENEW", None, transaction, renewal)]),
            [200]
        );
    }

    pub fn customer(&self, id: &str) -> Value {
        expect(self.app.get(&format!("/v1/customers/{id}")), 200)
    }

    pub fn entitlement(&self, customer: &str, name: &str) -> Value {
        self.customer(customer)["entitlements"][name].take()
    }

    pub fn has(&self, customer: &str, name: &str) -> bool {
        self.entitlement(customer, name)["active"] == true
    }

    pub fn events(&self, prefix: &str) -> Vec<Value> {
        let mut events = self.app.list("/v1/events").unwrap();
        events.retain(|event| text(&event["type"]).starts_with(prefix));
        events
    }

    /// Tasks that are not just waiting for a far-off time.
    pub fn open_tasks(&self) -> i64 {
        self.count("tasks WHERE kind <> 'watch_purchases'")
    }

    pub fn event_types(&self, prefix: &str) -> Vec<String> {
        self.events(prefix).iter().map(|event| text(&event["type"]).to_owned()).collect()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.server.log();
            let notable = log.lines().filter(|line| !line.contains(r#""level":"info""#));
            eprintln!("The app's log:\n{}", notable.take(40).collect::<Vec<_>>().join("\n"));
        } else {
            self.server.check_log().unwrap();
        }
    }
}

#[track_caller]
pub fn expect(answer: anyhow::Result<Answer>, status: u16) -> Value {
    answer.unwrap().with_status(status).unwrap()
}

/// Returns the problem's detail.
#[track_caller]
pub fn refused(answer: anyhow::Result<Answer>, status: u16, code: &str) -> String {
    let answer = answer.unwrap();
    assert_eq!((answer.status, text(&answer.json["code"])), (status, code), "{}", answer.text);
    assert_eq!(answer.header("content-type"), Some("application/problem+json"));
    text(&answer.json["detail"]).to_owned()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A copy with some fields replaced. Null removes one.
pub fn edited(original: &Value, changes: Value) -> Value {
    let mut fields = original.as_object().unwrap().clone();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    fields.into()
}

pub fn days_from_now(days: i64) -> i64 {
    sandbox::now_ms() + days * DAY_MS
}

/// As our replies spell one of Apple's times.
pub fn time(ms: &Value) -> Value {
    format!("{:.3}", jiff::Timestamp::from_millisecond(ms.as_i64().unwrap()).unwrap()).into()
}

/// Not `eprintln!`, which a passing test hides.
pub fn skipped(what: &str) {
    std::io::Write::write_all(&mut std::io::stderr(), format!("SKIPPED: {what}.\n").as_bytes()).unwrap();
}
