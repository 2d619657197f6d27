//! What the steps of the walk share, and how they speak.

use anyhow::ensure;
use harness::Client;
use sandbox::AppStore;
use serde_json::{Value, json};

pub struct Stage {
    pub app: Client,
    pub admin: Client,
    pub anyone: Client,
    pub store: AppStore,
}

pub fn heading(title: &str) {
    println!("\n{title}");
}

pub fn say(line: impl AsRef<str>) {
    println!("  {}", line.as_ref());
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Stage {
    /// The stand-in remembers the purchase, as Apple would.
    pub fn submission(&self, customer: &str, transaction: &Value) -> Value {
        self.store.record(customer, transaction, None);
        json!({"customer_id": customer, "signed_transaction": self.store.signer().sign(transaction)})
    }

    /// Shows a customer's access, and fails unless it is as expected.
    pub fn show_access(&self, customer: &str, expected: bool) -> anyhow::Result<()> {
        let view = self.app.get(&format!("/v1/customers/{customer}"))?.with_status(200)?;
        let pro = &view["entitlements"]["pro"];
        let active = pro["active"] == true;
        if active {
            say(format!("=> {customer} has pro until {}, from {}", text(&pro["expires_at"]), text(&pro["product_id"])));
        } else {
            say(format!("=> {customer} does not have pro"));
        }
        ensure!(active == expected, "{customer} has the wrong access: {view}");
        Ok(())
    }

    pub fn events_of(&self, customer: &str) -> anyhow::Result<Vec<String>> {
        let events = self.app.list("/v1/events")?.into_iter().filter(|event| event["data"]["customer_id"] == customer);
        Ok(events.map(|event| text(&event["type"]).to_owned()).collect())
    }
}
