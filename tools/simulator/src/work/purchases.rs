//! A few purchases, each with a fixed life at Apple. Clients and Apple tell of any stage of it, in any order.

use std::cell::RefCell;

use sandbox::{APP_APPLE_ID, BUNDLE_ID};
use serde_json::{Value, json};

use super::{CUSTOMERS, Clients, Sample, Subject};
use crate::{
    message::{Reply, Request, text},
    world::{START_MS, apple},
};

/// Short, so that a run sees periods begin and end.
const PERIOD_MS: i64 = 40_000;
const BOUGHT_MS: i64 = START_MS - 20_000;
const SUBSCRIPTION: &str = "Auto-Renewable Subscription";

struct Item {
    product: &'static str,
    kind: &'static str,
    quantity: i64,
    token: Option<usize>,
    periods: i64,
    /// The share that stands refunded at each stage of a period's life.
    stages: &'static [i64],
}

const fn pack(quantity: i64, token: Option<usize>) -> Item {
    Item { product: "pack", kind: "Consumable", quantity, token, periods: 1, stages: &[0, 33_333, 100_000, 0] }
}

const ITEMS: [Item; 7] = [
    pack(1, Some(0)),
    pack(3, Some(1)),
    pack(2, None),
    pack(1, Some(2)),
    Item { product: "monthly", kind: SUBSCRIPTION, quantity: 1, token: Some(0), periods: 3, stages: &[0, 100_000, 0] },
    Item { product: "team", kind: SUBSCRIPTION, quantity: 5, token: None, periods: 2, stages: &[0, 100_000, 0] },
    Item {
        product: "lifetime",
        kind: "Non-Consumable",
        quantity: 1,
        token: Some(1),
        periods: 1,
        stages: &[0, 100_000],
    },
];

/// An item, one of its periods and a stage of that period's life.
type Snapshot = (usize, i64, usize);

/// What each legacy receipt holds, by item.
const RECEIPTS: [&[Snapshot]; 6] = [
    &[(0, 0, 0), (4, 0, 0), (4, 1, 0)],
    &[(2, 0, 0)],
    &[(1, 0, 0), (6, 0, 0)],
    &[(3, 0, 0), (5, 0, 0)],
    &[(6, 0, 1)],
    &[],
];

#[derive(Default)]
pub struct Work {
    receipts: RefCell<Vec<String>>,
}

fn token(number: usize) -> String {
    format!("00000000-0000-4000-8000-00000000000{}", number + 1)
}

fn transaction(clients: &Clients, (index, period, stage): Snapshot) -> Value {
    let (item, id) = (&ITEMS[index], |period| format!("{}0{period}", index + 1));
    let mut transaction = json!({
        "transactionId": id(period),
        "originalTransactionId": id(0),
        "bundleId": BUNDLE_ID,
        "environment": clients.world.setup.environment,
        "productId": item.product,
        "type": item.kind,
        "quantity": item.quantity,
        "transactionReason": if period == 0 { "PURCHASE" } else { "RENEWAL" },
        "purchaseDate": BOUGHT_MS + period * PERIOD_MS,
        "signedDate": BOUGHT_MS + stage as i64 * 1_000,
    });
    if let Some(number) = item.token {
        transaction["appAccountToken"] = json!(token(number));
    }
    if item.kind == SUBSCRIPTION {
        transaction["webOrderLineItemId"] = json!(format!("9{}", id(period)));
        transaction["expiresDate"] = json!(BOUGHT_MS + (period + 1) * PERIOD_MS);
    }
    if item.stages[stage] > 0 {
        transaction["revocationDate"] = json!(BOUGHT_MS + 500);
        transaction["revocationPercentage"] = json!(item.stages[stage]);
    }
    transaction
}

fn any_snapshot(clients: &Clients) -> Snapshot {
    let (random, index) = (clients.random(), clients.random().below(ITEMS.len()));
    let stage = if random.one_in(3) { 0 } else { random.below(ITEMS[index].stages.len()) };
    (index, random.between(0, ITEMS[index].periods - 1), stage)
}

fn define(product: &str, coins: i64) -> Request {
    let terms = match product {
        "pack" => json!({"credits": {"coins": coins}}),
        "lifetime" => json!({"entitlements": ["lifetime"]}),
        _ => json!({"entitlements": [product], "credits": {"coins": coins / 2}}),
    };
    Request::new("PUT", format!("/v1/admin/products/{product}"), terms)
}

fn bind(customer: &str, number: Option<usize>) -> Request {
    let body = number.map_or(json!({}), |number| json!({"app_account_token": token(number)}));
    Request::new("PUT", format!("/v1/customers/{customer}"), body)
}

fn submit(customer: &str, transaction: Value) -> Request {
    let signed = apple::sign(&transaction, text(&transaction["environment"]));
    let body = json!({"customer_id": customer, "signed_transaction": signed});
    Request {
        plain: json!({"customer_id": customer, "transaction": transaction}),
        ..Request::new("POST", "/v1/receipts", body)
    }
}

fn forge(customer: &str, mut transaction: Value) -> Request {
    transaction["environment"] = json!("Production");
    let body = json!({"customer_id": customer, "signed_transaction": apple::unsigned(&transaction)});
    Request { plain: json!({"customer_id": customer, "forged": true}), ..Request::new("POST", "/v1/receipts", body) }
}

/// A subscription's renewal is on, then off, then on again.
fn notify(clients: &Clients, snapshot: Snapshot, renewal_stage: i64) -> Request {
    let ((index, period, stage), environment) = (snapshot, clients.world.setup.environment);
    let (transaction, item) = (transaction(clients, snapshot), &ITEMS[index]);
    let mut data = json!({"bundleId": BUNDLE_ID, "appAppleId": APP_APPLE_ID, "environment": environment});
    data["signedTransactionInfo"] = json!(apple::sign(&transaction, environment));
    let renewal = (item.kind == SUBSCRIPTION).then(|| {
        let renewal = json!({
            "originalTransactionId": transaction["originalTransactionId"],
            "environment": environment,
            "autoRenewStatus": i64::from(renewal_stage != 1),
            "signedDate": START_MS + renewal_stage,
        });
        data["signedRenewalInfo"] = json!(apple::sign(&renewal, environment));
        renewal
    });
    let kind = match (item.stages[stage], stage, period) {
        (1.., _, _) => "REFUND",
        (_, 1.., _) => "REFUND_REVERSED",
        (_, _, 1..) => "DID_RENEW",
        _ if renewal.is_some() => "SUBSCRIBED",
        _ => "ONE_TIME_CHARGE",
    };
    let uuid = format!("00000000-0000-4000-9000-00000000{index}{period}{stage}{renewal_stage}");
    let payload = json!({"notificationType": kind, "notificationUUID": uuid, "signedDate": START_MS, "data": data});
    let body = json!({"signedPayload": apple::sign(&payload, environment)});
    let plain = json!({"type": kind, "uuid": uuid, "transaction": transaction, "renewal": renewal});
    Request { plain, ..Request::new("POST", "/v1/apple/notifications", body) }
}

/// The receipt names its device's customer, so that a question to Apple shows which submission it is for.
fn legacy(clients: &Clients, customer: &str, holds: &[Snapshot], status: i64, bundle_id: &str) -> Request {
    let transactions: Value = holds.iter().map(|snapshot| transaction(clients, *snapshot)).collect();
    let contents = json!({"device": customer, "status": status, "bundle_id": bundle_id, "transactions": transactions});
    let body = json!({"customer_id": customer, "receipt": apple::receipt(&contents)});
    Request {
        plain: json!({"customer_id": customer, "receipt": contents}),
        ..Request::new("POST", "/v1/receipts", body)
    }
}

impl Subject for Work {
    /// Some products and tokens are left for later, so that purchases wait for them.
    fn opening(&self, clients: &Clients) -> Vec<Request> {
        let products = ["pack", "monthly", "team", "lifetime"].map(|product| define(product, 100));
        let tokens = [0, 1].map(|number| bind(CUSTOMERS[number], Some(number)));
        products.into_iter().chain(tokens).filter(|_| !clients.random().one_in(4)).collect()
    }

    fn next(&self, clients: &Clients) -> Request {
        let random = clients.random();
        let (customer, snapshot) = (random.pick(&CUSTOMERS), any_snapshot(clients));
        let wait_seconds = random.one_in(3).then(|| random.between(1, 3));
        match random.below(40) {
            0..8 => clients.maybe_keyed(submit(customer, transaction(clients, snapshot))),
            8 => clients.maybe_keyed(forge(customer, transaction(clients, snapshot))),
            9 => {
                let mut transaction = transaction(clients, (0, 0, 0));
                transaction["bundleId"] = json!("com.example.other");
                submit(customer, transaction)
            }
            10..21 => notify(clients, snapshot, random.between(0, 2)),
            21..27 => {
                let status = if random.one_in(8) { 21003 } else { 0 };
                let bundle_id = if random.one_in(10) { "com.example.other" } else { BUNDLE_ID };
                let request = legacy(clients, customer, random.pick(&RECEIPTS), status, bundle_id);
                clients.maybe_keyed(Request { wait_seconds, ..request })
            }
            27..30 => define(ITEMS[snapshot.0].product, random.pick(&[100, 100, 75])),
            30..33 => bind(customer, (!random.one_in(4)).then(|| random.below(3))),
            33..37 if let Some(id) = random.recent(&self.receipts.borrow()) => {
                Request { wait_seconds, ..Request::get(format!("/v1/receipts/{id}")) }
            }
            _ => Request::get(format!("/v1/customers/{customer}")),
        }
    }

    fn learn(&self, request: &Request, reply: &Reply) {
        let mut receipts = self.receipts.borrow_mut();
        let id = reply.body["id"].as_str().filter(|_| request.target == "/v1/receipts").map(String::from);
        let new = id.filter(|id| !receipts.contains(id));
        receipts.extend(new);
    }

    fn audit(&self, _: &Clients) -> Vec<Request> {
        let receipts: Vec<_> = self.receipts.borrow().iter().map(|id| format!("/v1/receipts/{id}")).collect();
        CUSTOMERS.map(|id| format!("/v1/customers/{id}")).into_iter().chain(receipts).map(Request::get).collect()
    }

    fn samples(&self, clients: &Clients) -> Vec<Sample> {
        let (pack, ann, bought) = (|| define("pack", 100), || bind("ann", Some(0)), || notify(clients, (0, 0, 0), 0));
        let legacy = Request { wait_seconds: Some(60), ..legacy(clients, "ann", RECEIPTS[1], 0, BUNDLE_ID) };
        let sample = |name, before, request| Sample { name, before, request };
        vec![
            sample("product with buyers waiting", vec![ann(), bought()], pack()),
            sample("new token", vec![], bind("ann", None)),
            sample("token with a purchase waiting", vec![pack(), bought()], ann()),
            sample("signed receipt", vec![pack()], submit("ann", transaction(clients, (2, 0, 0)))),
            sample("renewal", vec![define("monthly", 100), ann()], notify(clients, (4, 1, 0), 0)),
            sample("partial refund", vec![pack(), ann(), bought()], notify(clients, (0, 0, 1), 0)),
            sample("legacy receipt", vec![pack()], legacy.keyed("legacy")),
            sample("customer", vec![pack(), ann(), bought()], Request::get("/v1/customers/ann")),
        ]
    }
}
