//! An app that sells one subscription, and trusts a stand-in App Store.

use anyhow::{Context, ensure};
use harness::{Server, free_address};
use sandbox::{AppStore, Signer, purchase};
use serde_json::{Value, json};

use crate::load::{CONNECTIONS, Load, Request, Work, on_all_cores};

/// The app that the peer's script is written for.
const BUNDLE_ID: &str = "com.example.app";
pub const APP_APPLE_ID: u64 = 1234;
const PRODUCT: &str = "com.example.pro.monthly";

pub struct Shop {
    server: Server,
    store: AppStore,
    /// Those who must have access by now.
    pub subscribers: Vec<String>,
}

impl Shop {
    pub fn open(subscribers: usize) -> anyhow::Result<Self> {
        let store = AppStore::start()?;
        let app = [("bundle_id".into(), BUNDLE_ID.into()), ("app_apple_id".into(), APP_APPLE_ID.to_string())];
        let server = Server::start(free_address(), store.settings().into_iter().chain(app))?;
        let terms = json!({"entitlements": ["pro"]});
        server.admin().put(&format!("/v1/admin/products/{PRODUCT}"), &terms)?.with_status(200)?;
        let mut shop = Self { server, store, subscribers: Vec::new() };
        shop.load().complete(&mut Receipts::new(&mut shop), subscribers).context("storing earlier subscribers")?;
        Ok(shop)
    }

    pub fn load(&self) -> Load {
        Load::new(&[self.server.address], CONNECTIONS)
    }

    pub fn signer(&self) -> &Signer {
        self.store.signer()
    }

    /// The journal must hold one grant for each subscriber, and no other.
    pub fn check(&self) -> anyhow::Result<()> {
        let events = self.server.app().list("/v1/events?limit=1000")?;
        let grants = events.iter().filter(|event| event["type"] == "purchase.granted");
        let mut found: Vec<_> = grants.filter_map(|event| event["data"]["customer_id"].as_str()).collect();
        let mut wanted: Vec<_> = self.subscribers.iter().map(String::as_str).collect();
        found.sort_unstable();
        wanted.sort_unstable();
        ensure!(found == wanted, "the {} grants are not those of the {} subscribers", found.len(), wanted.len());
        Ok(())
    }
}

/// A purchase that nobody has seen yet.
pub fn subscription() -> Value {
    let mut transaction = purchase::subscription(PRODUCT);
    transaction["bundleId"] = BUNDLE_ID.into();
    transaction
}

pub fn fresh_ids(count: usize) -> Vec<String> {
    (0..count).map(|_| uuid::Uuid::new_v4().to_string()).collect()
}

pub fn ensure_access(customer: &Value, id: &str) -> anyhow::Result<()> {
    let right = customer["id"] == id && customer["entitlements"]["pro"]["active"] == true;
    ensure!(right, "wanted {id} with access, got {customer}");
    Ok(())
}

/// Each is a new customer's signed transaction.
pub struct Receipts<'a> {
    shop: &'a mut Shop,
    customers: Vec<String>,
}

impl<'a> Receipts<'a> {
    pub fn new(shop: &'a mut Shop) -> Self {
        Self { shop, customers: Vec::new() }
    }
}

impl Work for Receipts<'_> {
    const STATUS: u16 = 200;

    fn prepare(&mut self, count: usize) -> anyhow::Result<Vec<Request>> {
        self.customers = fresh_ids(count);
        let (customers, signer) = (&self.customers, self.shop.signer());
        Ok(on_all_cores(count, |index| {
            let (id, signed) = (&customers[index], signer.sign(&subscription()));
            let body = format!(r#"{{"customer_id":"{id}","signed_transaction":"{signed}"}}"#);
            Request::new("POST", "/v1/receipts", None, &body)
        }))
    }

    fn answered(&mut self, replies: &[Vec<u8>]) -> anyhow::Result<()> {
        for (reply, id) in replies.iter().zip(self.customers.drain(..)) {
            ensure_access(&serde_json::from_slice::<Value>(reply)?["customer"], &id)?;
            self.shop.subscribers.push(id);
        }
        Ok(())
    }
}
