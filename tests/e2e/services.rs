//! A fresh app with two banks, a stock service and a payment service, and the steps that tests of flows take.

use std::ops::{Deref, DerefMut};

use harness::eventually;
use sandbox::participants::{Bank, Participant, Payments, Served, Stock};
use serde_json::{Value, json};

use crate::world::{World, edited, expect, text};

pub struct Service<T> {
    inner: T,
    pub served: Served,
    pub secret: String,
}

impl<T> Deref for Service<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T: Deref<Target = Participant>> Service<T> {
    /// It checks signatures from the start.
    pub fn register(world: &World, name: &str, inner: T, terms: &Value) -> Self {
        let served = inner.serve().unwrap();
        let body = edited(terms, json!({"url": served.url()}));
        let secret =
            text(&expect(world.admin.put(&format!("/v1/admin/participants/{name}"), &body), 200)["secret"]).into();
        let service = Self { inner, served, secret };
        service.set_secret(&service.secret).unwrap();
        service
    }

    pub fn await_calls(&self, op: &str, count: usize) {
        eventually(op, || (self.calls().iter().filter(|call| call.op == op).count() >= count).then_some(())).unwrap();
    }
}

/// Alice has 1,000 at the north bank and at the payment service, and Bob has nothing at the south bank.
pub struct Town {
    world: World,
    pub north: Service<Bank>,
    pub south: Service<Bank>,
    pub depot: Service<Stock>,
    pub cards: Service<Payments>,
}

impl Deref for Town {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Town {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

impl Town {
    pub fn new() -> Self {
        Self::with(json!({}))
    }

    /// `terms` go into each participant's registration.
    pub fn with(terms: Value) -> Self {
        let world = World::bare(&[]);
        let town = Self {
            north: Service::register(&world, "north", Bank::new(), &terms),
            south: Service::register(&world, "south", Bank::new(), &terms),
            depot: Service::register(&world, "depot", Stock::new(), &terms),
            cards: Service::register(&world, "cards", Payments::new(), &terms),
            world,
        };
        town.north.open_account("alice", "EUR", 1_000);
        town.south.open_account("bob", "EUR", 0);
        town.cards.open_account("alice", 1_000);
        town
    }

    /// Starts a flow that needs an outside call, and returns its id.
    #[track_caller]
    pub fn begin(&self, route: &str, body: &Value) -> String {
        let answer = self.app.key(&fresh_key()).post(&format!("/v1/{route}"), body).unwrap();
        assert!([200, 202].contains(&answer.status), "{answer:?}");
        text(&answer.json["id"]).into()
    }

    #[track_caller]
    pub fn run(&self, route: &str, body: &Value) -> Value {
        expect(self.app.key(&fresh_key()).with("prefer", "wait=60").post(&format!("/v1/{route}"), body), 200)
    }

    pub fn flow(&self, id: &str) -> Value {
        expect(self.admin.get(&format!("/v1/admin/flows/{id}")), 200)
    }

    pub fn ended(&self, id: &str) -> Value {
        let read = || self.admin.with("prefer", "wait=30").get(&format!("/v1/admin/flows/{id}")).ok();
        eventually("the flow to end", || read().map(|it| it.json).filter(|flow| flow["ended_at"].is_string())).unwrap()
    }

    pub fn stuck(&self, id: &str) -> Value {
        eventually("the flow to be stuck", || Some(self.flow(id)).filter(|flow| flow["stuck"] == true)).unwrap()
    }

    #[track_caller]
    pub fn order(&self, path: &str, body: Value) -> Value {
        let answer = self.admin.post(&format!("/v1/admin/{path}"), &body).unwrap();
        assert!([200, 202].contains(&answer.status), "{answer:?}");
        answer.json
    }

    /// Opens an account in EUR, with money from `mint`.
    pub fn fund(&self, account: &str, amount: i64) {
        self.app.put("/v1/accounts/mint", &json!({"asset": "EUR", "allow_negative": true})).unwrap();
        expect(self.app.put(&format!("/v1/accounts/{account}"), &json!({"asset": "EUR"})), 201);
        if amount > 0 {
            let body = json!({"from": "mint", "to": account, "amount": amount});
            expect(self.app.key(&fresh_key()).post("/v1/transfers", &body), 201);
        }
    }

    /// The balance and what is held of it.
    pub fn books(&self, account: &str) -> [i64; 2] {
        let account = expect(self.app.get(&format!("/v1/accounts/{account}")), 200);
        ["balance", "held"].map(|field| account[field].as_i64().unwrap())
    }
}

pub fn fresh_key() -> String {
    static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
    format!("key-{}", NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed))
}

pub fn charge(amount: i64) -> Value {
    json!({"participant": "cards", "action": "/charge", "compensate": "/refund", "body": {"account": "alice", "amount": amount}})
}

pub fn saga(steps: &[Value]) -> Value {
    json!({"kind": "saga", "steps": steps})
}

pub fn on_ledger(from: &str, to: &str, amount: i64) -> Value {
    json!({"transfer": {"from": from, "to": to, "amount": amount}})
}

pub fn alice_to_bob(amount: i64) -> Value {
    let (from, to) = (json!({"bank": "north", "account": "alice"}), json!({"bank": "south", "account": "bob"}));
    json!({"from": from, "to": to, "amount": amount, "asset": "EUR"})
}

/// The status, and the code of the reason for it.
pub fn ending(flow: &Value) -> (&str, &str) {
    (text(&flow["status"]), text(&flow["reason"]["code"]))
}

pub fn step_states(flow: &Value) -> Vec<&str> {
    flow["steps"].as_array().unwrap().iter().map(|step| text(&step["state"])).collect()
}
