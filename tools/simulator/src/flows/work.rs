//! What the clients ask for.

use std::{cell::RefCell, rc::Rc};

use serde_json::{Value, json};

use super::{
    setting::{BANKS, CLOSED, MINT, PARTICIPANTS, PEOPLE, SKUS, WALLETS},
    webhooks,
};
use crate::{
    message::{Request, text},
    random::Random,
    stage::Stage,
    world::network,
};

const LOCKS: [&str; 3] = ["x", "x", "y"];

pub struct Work<'a> {
    stage: &'a Stage,
    random: &'a Random,
    /// The paths of the flows that were pending when last seen.
    pending: RefCell<Vec<String>>,
    /// Each lock and token that a client was given, though it may be stale by now.
    leases: RefCell<Vec<(String, i64)>>,
}

pub fn post(target: impl Into<String>, body: Value) -> Request {
    Request::new("POST", target, body)
}

/// A step at `cards`, with the paths that its kind of transaction takes.
pub fn card_step(kind: &str, account: &str, amount: Value) -> Value {
    let mut step = match kind {
        "saga" => json!({"action": "/charge", "compensate": "/refund"}),
        "two_phase" => json!({"prepare": "/authorize", "commit": "/capture", "rollback": "/void"}),
        _ => json!({"check": "/check", "prepare": "/authorize", "commit": "/capture", "rollback": "/void"}),
    };
    (step["participant"], step["body"]) = (json!("cards"), json!({"account": account, "amount": amount}));
    step
}

/// The fence is in the metadata too, so that the transfer's event shows what guarded it.
pub fn fenced(mut transfer: Value, lock: &str, token: Value) -> Value {
    let fence = json!({"lock": lock, "token": token});
    (transfer["fence"], transfer["metadata"]) = (fence.clone(), fence);
    transfer
}

impl<'a> Work<'a> {
    pub fn new(stage: &'a Stage) -> Self {
        Self { stage, random: &stage.world.random, pending: RefCell::default(), leases: RefCell::default() }
    }

    /// One client's life.
    pub async fn act(&self, requests: i64) {
        let (random, executor) = (self.random, &self.stage.world.executor);
        for _ in 0..requests {
            // Clients often wake in the same millisecond, so that their requests share a commit.
            let until_the_second_ms = 1_000 - executor.elapsed_ms() % 1_000;
            executor.sleep(random.pick(&[0, until_the_second_ms, until_the_second_ms, random.between(1, 4_000)])).await;
            match random.below(26) {
                0..5 => self.ask(self.transaction()).await,
                5..8 => self.ask(self.bank_transfer()).await,
                8..11 => self.ask(self.order()).await,
                11..13 => self.ask(self.follow_up()).await,
                13..17 => self.ask(self.acquire()).await,
                17..20 => self.ask(self.change_lease()).await,
                20..22 => self.ask(post("/v1/transfers", self.transfer(self.amount(), 1))).await,
                22 => self.ask(self.adjustment()).await,
                23..25 => self.hold().await,
                _ => self.operate().await,
            };
        }
    }

    async fn ask(&self, request: Request) -> Value {
        let (world, random) = (&self.stage.world, self.random);
        let needs_no_key = request.method == "GET" || (request.segments()[0] == "locks" && random.one_in(2));
        let request = Rc::new(if needs_no_key { request } else { self.stage.keyed(request) });
        // An impatient client sends it twice at once.
        if random.one_in(8) {
            drop(network::send(world, &request));
        }
        let reply = network::insist(world, &request).await;
        match (&request.segments()[..], reply.body["token"].as_i64()) {
            (["locks", name, "acquire"], Some(token)) => self.leases.borrow_mut().push(((*name).into(), token)),
            ([_], _) if reply.status == 202 => {
                self.pending.borrow_mut().push(format!("{}/{}", request.target, text(&reply.body["id"])));
            }
            _ => {}
        }
        reply.body.clone()
    }

    /// Sets money aside, and then commits it, rolls it back or lets it expire.
    async fn hold(&self) -> Value {
        let mut transfer = self.transfer(self.amount(), 0);
        transfer["hold"] = json!({"expires_in_ms": self.random.between(1, 8_000)});
        let hold = self.ask(post("/v1/transfers", transfer)).await;
        let ending = self.random.pick(&[Some("commit"), Some("commit"), Some("rollback"), None]);
        let Some((id, ending)) = hold["id"].as_str().zip(ending) else { return hold };
        self.stage.sleep(self.random.between(0, 2_000)).await;
        self.ask(post(format!("/v1/transfers/{id}/{ending}"), json!({}))).await
    }

    fn amount(&self) -> Value {
        self.random.between(1, self.random.pick(&[40, 40, 250])).into()
    }

    fn start(&self, target: &str, mut body: Value) -> Request {
        if self.random.one_in(3) {
            body["timeout_ms"] = self.random.between(1, self.random.pick(&[50, 1_000, 10_000])).into();
        }
        Request { wait_seconds: self.random.one_in(4).then_some(2), ..post(target, body) }
    }

    fn transfer(&self, amount: Value, fenced_one_in: usize) -> Value {
        let to = self.random.pick(&WALLETS);
        let from = Some(self.random.pick(&WALLETS)).filter(|from| *from != to).unwrap_or(MINT);
        let transfer = json!({"from": from, "to": to, "amount": amount});
        match self.lease().filter(|_| self.random.one_in(fenced_one_in)) {
            Some((lock, token)) => fenced(transfer, &lock, token.into()),
            None => transfer,
        }
    }

    fn step(&self, kind: &str, position: usize, is_last: bool) -> Value {
        let (random, is_on_ledger) = (self.random, self.random.one_in(3));
        let refers = position > 0 && (is_on_ledger || kind != "three_phase") && random.one_in(4);
        let amount =
            if refers { json!({"$reply": format!("/{}/amount", random.below(position))}) } else { self.amount() };
        if is_on_ledger {
            return json!({"transfer": self.transfer(amount, 6)});
        }
        let mut step = card_step(kind, random.pick(&PEOPLE), amount);
        if random.one_in(8) {
            // About what a flow's row has room for, so that this body, or the texts after it, get rows of their own.
            step["body"]["note"] = "x".repeat(random.between(8_100, 8_200) as usize).into();
        }
        if kind == "saga" && is_last && random.one_in(3) {
            step["compensate"].take();
        }
        step
    }

    fn transaction(&self) -> Request {
        let (kind, count) = (self.random.pick(&["saga", "saga", "two_phase", "three_phase"]), 1 + self.random.below(4));
        let steps: Vec<_> = (0..count).map(|position| self.step(kind, position, position + 1 == count)).collect();
        let locks = self.random.pick(&[&[][..], &[], &[], &["x"], &["y"], &["y", "x"]]);
        self.start("/v1/transactions", json!({"kind": kind, "steps": steps, "locks": locks}))
    }

    fn bank_transfer(&self) -> Request {
        let random = self.random;
        let side = || match random.below(9) {
            0..3 => json!({"account": random.pick(&WALLETS)}),
            3 => json!({"bank": random.pick(&BANKS), "account": CLOSED}),
            _ => json!({"bank": random.pick(&BANKS), "account": random.pick(&PEOPLE)}),
        };
        let from = side();
        let to = std::iter::repeat_with(side).find(|to| *to != from);
        self.start("/v1/bank-transfers", json!({"from": from, "to": to, "amount": self.amount(), "asset": "EUR"}))
    }

    fn order(&self) -> Request {
        let random = self.random;
        let line = |_| {
            let inventory = random.one_in(2).then_some("depot");
            json!({"sku": random.pick(&SKUS), "quantity": random.between(1, 3), "participant": inventory})
        };
        let lines: Vec<_> = (0..random.between(1, 3)).map(line).collect();
        self.start(
            "/v1/orders",
            json!({"lines": lines, "payment": self.step(random.pick(&["saga", "two_phase"]), 0, true)}),
        )
    }

    fn follow_up(&self) -> Request {
        match self.pending.borrow_mut().pop() {
            Some(path) if self.random.one_in(4) => Request { wait_seconds: Some(1), ..Request::get(path) },
            Some(path) => post(format!("{path}/cancel"), Value::Null),
            None => self.transaction(),
        }
    }

    fn adjustment(&self) -> Request {
        let quantity = self.random.pick(&[-4, -1, 2, 5]);
        post(format!("/v1/stock/{}/adjustments", self.random.pick(&SKUS)), json!({"quantity": quantity}))
    }

    fn lease(&self) -> Option<(String, i64)> {
        let leases = self.leases.borrow();
        if self.random.one_in(3) { self.random.recent(&leases) } else { leases.last().cloned() }
    }

    fn acquire(&self) -> Request {
        let random = self.random;
        let claim = json!({
            "owner": format!("w{}", random.below(4)),
            "mode": random.pick(&["shared", "exclusive"]),
            "ttl_ms": random.between(1, random.pick(&[500, 4_000, 8_000])),
            "wait_ms": random.pick(&[0, random.between(1, 500), random.between(1, 6_000), 6_000]),
        });
        post(format!("/v1/locks/{}/acquire", random.pick(&LOCKS)), claim)
    }

    fn change_lease(&self) -> Request {
        let Some((lock, token)) = self.lease() else { return self.acquire() };
        if self.random.one_in(2) {
            return post(format!("/v1/locks/{lock}/release"), json!({"token": token}));
        }
        let ttl_ms = self.random.one_in(2).then(|| self.random.between(1, 5_000));
        post(format!("/v1/locks/{lock}/renew"), json!({"token": token, "ttl_ms": ttl_ms}))
    }

    async fn operate(&self) -> Value {
        let (stage, random) = (self.stage, self.random);
        match random.below(if stage.world.has_audit.get() { 8 } else { 4 }) {
            0 => {
                let path = format!("/v1/admin/participants/{}", random.pick(&PARTICIPANTS));
                stage.post(&format!("{path}/pause"), Value::Null).await;
                stage.sleep(random.between(1, 8_000)).await;
                stage.post(&format!("{path}/resume"), Value::Null).await
            }
            1 | 2 if stage.world.has_webhook.get() => webhooks::pause(stage, random.between(1, 8_000)).await,
            1 => stage.post("/v1/admin/flows/retry", json!({})).await,
            2 | 3 => stage.ask(fetch_statement(random.pick(&BANKS))).await,
            4 => stage.post("/v1/admin/audit/snapshots", Value::Null).await,
            _ => stage.ask(verify_books()).await,
        }
    }
}

pub fn order_from_wallet(customer: &str, price: i64) -> Request {
    let payment = json!({"transfer": {"from": format!("customer:{customer}:EUR"), "to": "shop", "amount": price}});
    post("/v1/orders", json!({"lines": [{"sku": SKUS[0], "quantity": 1}], "payment": payment}))
}

/// It starts earlier than the clock is ever set back to, and runs to today.
pub fn fetch_statement(bank: &str) -> Request {
    post(format!("/v1/admin/participants/{bank}/statements/fetch"), json!({"from": "2029-12-20"}))
}

pub fn verify_books() -> Request {
    Request { wait_seconds: Some(1), ..post("/v1/admin/audit/verify", json!({})) }
}
