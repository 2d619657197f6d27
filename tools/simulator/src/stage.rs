//! The steps that a script takes in a world with Apple's server API. Lives, scenes and the load run share them.

use std::{
    cell::{Cell, RefMut},
    rc::Rc,
};

use sandbox::{ApiReply, ApiRequest, BUNDLE_ID, ServerApi};
use serde_json::{Value, json};

use crate::{
    Report,
    message::{Reply, Request, text},
    paths::{self, Signs},
    random::Random,
    run::{SETTLE_MS, check_tokens, perform},
    world::{START_MS, Setup, Start, World, apple, faults, network, server_api},
};

pub const DAY_MS: i64 = 86_400_000;
pub const RECONCILIATIONS: &str = "/v1/admin/reconciliations";
pub const IMPORTS: &str = "/v1/admin/imports";
pub const ORDER_LOOKUPS: &str = "/v1/admin/order-lookups";
pub const TEST_NOTIFICATIONS: &str = "/v1/admin/test-notifications";

pub struct Stage {
    pub(crate) world: Rc<World>,
    keys_made: Cell<usize>,
}

/// Plays one written story with no faults but its own. A panic in it is the report's failure.
pub fn scene(restore_policy: &'static str, script: impl AsyncFnOnce(&Stage) + 'static) -> Report {
    Stage::quiet(restore_policy, Start::Empty).play(script)
}

/// A period of the subscription `original_id`, in days from the start of the run. Only the first is no renewal.
pub fn period(original_id: usize, number: usize, product: &str, days: std::ops::Range<i64>) -> Value {
    json!({
        "transactionId": (original_id + number).to_string(),
        "originalTransactionId": original_id.to_string(),
        "webOrderLineItemId": format!("9{}", original_id + number),
        "bundleId": BUNDLE_ID,
        "environment": "Production",
        "productId": product,
        "type": "Auto-Renewable Subscription",
        "transactionReason": if number == 0 { "PURCHASE" } else { "RENEWAL" },
        "purchaseDate": START_MS + days.start * DAY_MS,
        "expiresDate": START_MS + days.end * DAY_MS,
        "signedDate": START_MS,
    })
}

pub fn renewal_info(period: &Value) -> Value {
    json!({
        "originalTransactionId": period["originalTransactionId"],
        "environment": period["environment"],
        "autoRenewStatus": 1,
        "signedDate": period["signedDate"],
    })
}

pub(crate) fn receipt(customer: &str, transaction: &Value) -> Request {
    let body = json!({"customer_id": customer, "signed_transaction": apple::signer().sign(transaction)});
    let plain = json!({"customer_id": customer, "transaction": transaction["transactionId"]});
    Request { plain, ..Request::new("POST", "/v1/receipts", body) }
}

pub(crate) fn move_purchase(transaction: &Value, customer: &str) -> Request {
    let (environment, id) = (text(&transaction["environment"]), text(&transaction["originalTransactionId"]));
    let target = format!("/v1/admin/purchases/{BUNDLE_ID}:{environment}:{id}/move");
    Request::new("POST", target, json!({"customer_id": customer, "reason": "The wrong account"}))
}

impl Stage {
    pub(crate) fn new(world: Rc<World>) -> Self {
        world.open_api();
        Self { world, keys_made: Cell::new(0) }
    }

    /// With participants and a webhook receiver, in place of Apple's server API.
    pub(crate) fn with_services(world: Rc<World>) -> Self {
        world.open_services();
        Self { world, keys_made: Cell::new(0) }
    }

    pub(crate) fn quiet(restore_policy: &'static str, start: Start) -> Self {
        let setup = Setup { instances_a_component: 1, environment: "Production", restore_policy, start };
        Self::new(World::new(setup, Random::new(0)))
    }

    pub(crate) fn play(self, script: impl AsyncFnOnce(&Self) + 'static) -> Report {
        let world = self.world.clone();
        perform(&world, async move { script(&self).await });
        Report {
            is_undecided: false,
            failure: world.violation.take(),
            paths: world.paths.take(),
            audit: Vec::new(),
            history: world.history.take(),
        }
    }

    /// Ends a seed with its verdict, and looks at what is left once all has settled.
    pub(crate) async fn conclude<T>(&self, verdict: Result<T, String>, signs: impl IntoIterator<Item = &Signs>) {
        if let Err(problem) = verdict {
            self.world.violate(problem);
        }
        self.sleep(SETTLE_MS).await;
        check_tokens(&self.world);
        paths::note(&self.world, signs);
    }

    pub(crate) fn keyed(&self, request: Request) -> Request {
        self.keys_made.update(|count| count + 1);
        request.keyed(format!("k{}", self.keys_made.get()))
    }

    /// Each POST has a key, so that a late copy cannot undo what came after it.
    pub(crate) async fn try_ask(&self, request: Request) -> Rc<Reply> {
        let request = if request.method == "POST" { self.keyed(request) } else { request };
        network::insist(&self.world, &Rc::new(request)).await
    }

    /// A refusal fails the run.
    pub(crate) async fn ask(&self, request: Request) -> Value {
        let reply = self.try_ask(request.clone()).await;
        if reply.status >= 300 {
            self.world.violate(format!("{request} was refused: {reply}"));
        }
        reply.body.clone()
    }

    pub async fn get(&self, target: &str) -> Value {
        self.ask(Request::get(target)).await
    }

    pub async fn post(&self, target: &str, body: Value) -> Value {
        self.ask(Request::new("POST", target, body)).await
    }

    /// The code with which a POST is refused, or null if it is not.
    pub async fn refusal(&self, target: &str, body: Value) -> Value {
        self.try_ask(Request::new("POST", target, body)).await.body["code"].clone()
    }

    /// The body of the reply, even if it is a refusal.
    pub async fn post_with_key(&self, key: &str, target: &str, body: Value) -> Value {
        network::insist(&self.world, &Rc::new(Request::new("POST", target, body).keyed(key))).await.body.clone()
    }

    pub async fn put(&self, target: &str, body: Value) -> Value {
        self.ask(Request::new("PUT", target, body)).await
    }

    pub async fn customer(&self, id: &str) -> Value {
        self.get(&format!("/v1/customers/{id}")).await
    }

    pub async fn submit(&self, customer: &str, transaction: &Value) {
        self.ask(receipt(customer, transaction)).await;
    }

    pub async fn submit_from_device(&self, customer: &str, transaction: &Value) {
        self.ask(Request { by_device: true, ..receipt(customer, transaction) }).await;
    }

    pub async fn move_purchase(&self, transaction: &Value, customer: &str) {
        self.ask(move_purchase(transaction, customer)).await;
    }

    pub async fn notify(&self, kind: &str, transaction: &Value) {
        self.ask(self.notification(kind, transaction, None)).await;
    }

    pub async fn notify_with_renewal(&self, kind: &str, transaction: &Value, renewal: &Value) {
        self.ask(self.notification(kind, transaction, Some(renewal))).await;
    }

    /// Puts it in Apple's history, and returns what Apple would post.
    pub(crate) fn notification(&self, kind: &str, transaction: &Value, renewal: Option<&Value>) -> Request {
        let body = self.apple().log_notification(kind, None, transaction, renewal, server_api::now_ms(&self.world));
        let plain = json!({"type": kind, "transaction": transaction["transactionId"]});
        Request { plain, ..Request::new("POST", "/v1/apple/notifications", body) }
    }

    /// Starts a run of one of the kinds above, and returns its path.
    pub async fn start(&self, kind: &str, body: Value) -> String {
        format!("{kind}/{}", text(&self.post(kind, body).await["id"]))
    }

    pub async fn start_reconciliation(&self) -> String {
        self.start(RECONCILIATIONS, json!({"kind": "apple"})).await
    }

    /// One that never ends fails the run, as any endless script does.
    pub async fn ended(&self, path: &str) -> Value {
        loop {
            let run = self.get(path).await;
            if run["status"] != "running" {
                return run;
            }
            self.sleep(1_000).await;
        }
    }

    pub async fn reconcile(&self) -> Value {
        self.ended(&self.start_reconciliation().await).await
    }

    pub async fn import(&self, file: &str) -> Value {
        self.ended(&self.start(IMPORTS, file.into()).await).await
    }

    pub fn events(&self) -> Vec<Value> {
        self.world.history.borrow().feed.clone()
    }

    /// On PostgreSQL, each is a trip to the server.
    pub fn statements_run(&self) -> usize {
        self.world.statements_run.get()
    }

    pub fn apple(&self) -> RefMut<'_, ServerApi> {
        self.world.api().store.borrow_mut()
    }

    /// From now on, each of the server API's replies passes through `change`.
    pub fn tamper(&self, change: impl Fn(&ApiRequest, &mut ApiReply) + 'static) {
        self.world.api().tamper.replace(Some(Box::new(change)));
    }

    /// From now on there is an audit database, and for this long another connection has its lock.
    pub fn lock_audit(&self, ms: i64) {
        self.world.has_audit.set(true);
        self.world.faults.audit_away_until_ms.set(self.world.executor.elapsed_ms() + ms);
    }

    pub async fn sleep(&self, ms: i64) {
        self.world.executor.sleep(ms).await;
    }

    /// Moves the product's clock and Apple's on, with none of the ticks between.
    pub fn skip(&self, ms: i64) {
        faults::jump_clock(&self.world, ms);
    }
}
