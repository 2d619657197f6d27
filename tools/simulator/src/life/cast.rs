//! Who is in a life run, and what each of them and Apple do.

use std::{cell::Cell, rc::Rc};

use futures::{
    FutureExt,
    future::{join, join_all, join3},
};
use serde_json::{Value, json};

use super::plan::{Change, DAY_MS, Life, PRODUCTS};
use crate::{
    message::{Reply, Request, text},
    world::{START_MS, World, apple, network, server_api},
};

pub const DEVICE: &str = "device-00000000-0000-4000-8000-000000000000";
pub const OPENING_COINS: i64 = 50_000;

pub struct Cast {
    pub world: Rc<World>,
    /// Their purchases carry their tokens.
    pub ann: Life,
    pub bob: Life,
    /// Bought on a device with no account, which then signs in as Ann.
    pub device: Life,
    /// Bob submits it, and support moves it to Cy.
    pub moved: Life,
    /// Erased at the end of her life.
    pub eve: Life,
    /// Imported.
    pub ida: Life,
    keys_made: Cell<usize>,
}

impl Cast {
    pub fn draw(world: &Rc<World>) -> Self {
        let random = &world.random;
        let life = |first_id: usize, has_token: bool| {
            let token = has_token.then(|| format!("00000000-0000-4000-8000-{first_id:012}"));
            Life::draw(random, first_id, token, START_MS + random.pick(&[15 * DAY_MS, 40_000, -15 * DAY_MS]))
        };
        Self {
            world: world.clone(),
            ann: life(1_000, true),
            bob: life(2_000, true),
            device: life(3_000, false),
            eve: life(4_000, true),
            moved: Life::lifetime(5_000),
            ida: Life::inherited(6_000),
            keys_made: Cell::new(0),
        }
    }

    /// Each write has a key, so that a late copy cannot undo what came after it.
    pub async fn ask(&self, mut request: Request) -> Rc<Reply> {
        if request.method != "GET" {
            self.keys_made.update(|count| count + 1);
            request = request.keyed(format!("k{}", self.keys_made.get()));
        }
        let request = Rc::new(request);
        let reply = network::insist(&self.world, &request).await;
        if reply.status >= 300 {
            self.world.violate(format!("{request} was refused: {reply}"));
        }
        reply
    }

    pub async fn reconcile(&self) -> String {
        let reply = self.ask(Request::new("POST", "/v1/admin/reconciliations", json!({"kind": "apple"}))).await;
        format!("/v1/admin/reconciliations/{}", text(&reply.body["id"]))
    }

    pub async fn import(&self) -> String {
        let id = self.ida.changes[0].payment.id;
        let file = format!("customer_id,transaction_id,balance:coins\r\nida,{id},{OPENING_COINS}\r\n");
        let reply = self.ask(Request::new("POST", "/v1/admin/imports", file.into())).await;
        format!("/v1/admin/imports/{}", text(&reply.body["id"]))
    }

    /// Returns the id that stands in for Eve's, and the path of the first import.
    pub async fn act(&self) -> (String, String) {
        let others = [
            self.define_products().boxed_local(),
            self.buy("ann", &self.ann).boxed_local(),
            self.buy("bob", &self.bob).boxed_local(),
            self.sign_in().boxed_local(),
            self.get_support().boxed_local(),
            self.reconcile_now_and_then().boxed_local(),
        ];
        let (_, erased, import) = join3(join_all(others), self.leave(), self.move_in()).await;
        (erased, import)
    }

    async fn dawdle(&self, most_ms: i64) {
        self.world.executor.sleep(self.world.random.between(2, most_ms)).await;
    }

    async fn define_products(&self) {
        for product in PRODUCTS {
            let credits = if product.coins > 0 { json!({"coins": product.coins}) } else { json!({}) };
            let terms = json!({"entitlements": product.entitlements, "credits": credits});
            self.ask(Request::new("PUT", format!("/v1/admin/products/{}", product.id), terms)).await;
            self.dawdle(3_000).await;
        }
    }

    /// The token may be bound after its purchases are known.
    async fn buy(&self, customer: &str, life: &Life) {
        let bind = async {
            self.dawdle(30_000).await;
            self.bind(customer, life).await;
        };
        join(bind, self.live(life, &life.changes)).await;
    }

    async fn sign_in(&self) {
        let (life, (first, rest)) = (&self.device, self.device.changes.split_at(1));
        let transaction = self.happen(life, &first[0]).await;
        let merge = async {
            self.ask(Request { by_device: true, ..receipt(DEVICE, &transaction) }).await;
            self.dawdle(30_000).await;
            self.ask(Request::new("POST", "/v1/customers/ann/merge", json!({"from": DEVICE}))).await;
        };
        join(merge, self.live(life, rest)).await;
    }

    async fn get_support(&self) {
        let transaction = self.happen(&self.moved, &self.moved.changes[0]).await;
        self.ask(receipt("bob", &transaction)).await;
        let id = text(&transaction["transactionId"]);
        let found = self.ask(Request::get(format!("/v1/admin/purchases?transaction_id={id}"))).await;
        self.dawdle(20_000).await;
        let target = format!("/v1/admin/purchases/{}/move", text(&found.body["data"][0]["id"]));
        self.ask(Request::new("POST", target, json!({"customer_id": "cy", "reason": "A gift"}))).await;
        let grant = json!({"active": true, "until": "2031-01-01T00:00:00Z", "reason": "An apology"});
        self.ask(Request::new("PUT", "/v1/admin/customers/cy/entitlements/vip", grant)).await;
    }

    /// Her app submits each new payment, since one that is first heard of after the erase would be no one's.
    async fn leave(&self) -> String {
        self.bind("eve", &self.eve).await;
        for change in &self.eve.changes {
            let transaction = self.happen(&self.eve, change).await;
            if !change.kind.starts_with("REFUND") {
                self.ask(receipt("eve", &transaction)).await;
            }
        }
        text(&self.ask(Request::new("POST", "/v1/admin/customers/eve/erase", Value::Null)).await.body["id"]).into()
    }

    async fn move_in(&self) -> String {
        self.live(&self.ida, &self.ida.changes).await;
        self.import().await
    }

    async fn reconcile_now_and_then(&self) {
        for _ in 0..self.world.random.between(4, 8) {
            self.dawdle(50_000).await;
            self.reconcile().await;
        }
    }

    async fn bind(&self, customer: &str, life: &Life) {
        let body = json!({"app_account_token": life.token});
        self.ask(Request::new("PUT", format!("/v1/customers/{customer}"), body)).await;
    }

    async fn live(&self, life: &Life, changes: &[Change]) {
        for change in changes {
            self.happen(life, change).await;
        }
    }

    /// Makes a change at Apple, and returns the transaction as it then stands.
    async fn happen(&self, life: &Life, change: &Change) -> Value {
        self.dawdle(8_000).await;
        let (world, random, now_ms) = (&self.world, &self.world.random, server_api::now_ms(&self.world));
        // It must be newer than a copy that the API signed earlier in this millisecond.
        let (transaction, renewal) = change.payloads(life.token.as_deref(), now_ms + 1);
        let (mut store, first_id) = (world.api().store.borrow_mut(), life.changes[0].payment.id);
        store.record(&first_id.to_string(), &transaction, renewal.as_ref());
        // Only a notification can reveal an account. After that, some changes are left to the other endpoints.
        let is_first = std::ptr::eq(change, &life.changes[0]);
        if change.payment.is_old() || (!is_first && random.one_in(4)) {
            world.note(format!("Apple records {} with no notification: {transaction}", change.kind));
            return transaction;
        }
        let copies = random.pick(&[0, 0, 1, 1, 1, 2]);
        world.note(format!("Apple records {} and posts it {copies} times: {transaction}", change.kind));
        let body = store.log_notification(change.kind, None, &transaction, renewal.as_ref(), now_ms);
        let plain = json!({"type": change.kind, "transaction": change.payment.id});
        let request = Rc::new(Request { plain, ..Request::new("POST", "/v1/apple/notifications", body) });
        for _ in 0..copies {
            let delay = world.executor.sleep(random.between(0, random.pick(&[10, 20_000])));
            let (later, request) = (world.clone(), request.clone());
            world.executor.spawn(None, delay.map(move |()| drop(network::send(&later, &request))));
        }
        transaction
    }
}

fn receipt(customer: &str, transaction: &Value) -> Request {
    let body = json!({"customer_id": customer, "signed_transaction": apple::signer().sign(transaction)});
    let plain = json!({"customer_id": customer, "transaction": transaction["transactionId"]});
    Request { plain, ..Request::new("POST", "/v1/receipts", body) }
}
