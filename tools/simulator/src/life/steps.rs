//! What stories have in common: Apple's side of a life, and the operator's products.

use std::rc::Rc;

use futures::FutureExt;
use serde_json::{Value, json};

use super::{
    payment::Product,
    plan::{Change, Life},
};
use crate::{
    stage::Stage,
    world::{network, server_api},
};

impl Stage {
    pub(super) async fn dawdle(&self, most_ms: i64) {
        self.sleep(self.world.random.between(2, most_ms)).await;
    }

    pub(super) async fn define(&self, product: &Product) {
        self.put(&format!("/v1/admin/products/{}", product.id), product.terms()).await;
    }

    pub(super) async fn bind(&self, customer: &str, life: &Life) {
        self.put(&format!("/v1/customers/{customer}"), json!({"app_account_token": life.token})).await;
    }

    pub(super) async fn live(&self, life: &Life, changes: &[Change]) {
        for change in changes {
            self.happen(life, change).await;
        }
    }

    /// The customer's app submits each new payment before the next change.
    pub(super) async fn live_with_receipts(&self, customer: &str, life: &Life, changes: &[Change]) {
        for change in changes {
            let transaction = self.happen(life, change).await;
            if change.is_new_payment() {
                self.submit(customer, &transaction).await;
            }
        }
    }

    /// Makes a change at Apple, and returns the transaction as it then stands.
    pub(super) async fn happen(&self, life: &Life, change: &Change) -> Value {
        self.dawdle(if change.is_unannounced { 2 } else { 8_000 }).await;
        let (world, random) = (&self.world, &self.world.random);
        // It must be newer than a copy that the API signed earlier in this millisecond.
        let (transaction, renewal) = life.payloads(change, server_api::now_ms(world) + 1);
        self.apple().record(&life.changes[0].payment.id.to_string(), &transaction, renewal.as_ref());
        // Only a notification can reveal an account. After that, some changes are left to the other endpoints.
        let is_first = std::ptr::eq(change, &life.changes[0]);
        if change.is_unannounced || (!is_first && random.one_in(4)) {
            world.note(format!("Apple records {} with no notification: {transaction} {}", change.kind, json!(renewal)));
            return transaction;
        }
        let copies = random.pick(&[0, 0, 1, 1, 1, 2]);
        world.note(format!(
            "Apple records {} and posts it {copies} times: {transaction} {}",
            change.kind,
            json!(renewal)
        ));
        let request = Rc::new(self.notification(change.kind, &transaction, renewal.as_ref()));
        for _ in 0..copies {
            let delay = world.executor.sleep(random.between(0, random.pick(&[10, 20_000])));
            let (later, request) = (world.clone(), request.clone());
            world.executor.spawn(None, delay.map(move |()| drop(network::send(&later, &request))));
        }
        transaction
    }
}
