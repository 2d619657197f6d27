//! The App Store: its signatures, and its answers about legacy receipts.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    rc::Rc,
    sync::{LazyLock, Mutex},
};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use futures::future::{LocalBoxFuture, pending};
use once::{limits::LEASE_MS, ports};
use sandbox::Signer;
use serde_json::{Value, json};

use super::{START_MS, World, faults, instance::Instance, network::InFlight};
use crate::{
    executor::TaskId,
    message::{ANSWER, Request, items, text},
};

/// Its keys are new in each process. No choice and no line of a history depends on them.
static SIGNER: LazyLock<Signer> = LazyLock::new(Signer::new);
/// All runs draw on the same few payloads, so each is signed once.
static SIGNED: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

pub fn root() -> String {
    SIGNER.root_base64()
}

pub fn signer() -> Signer {
    SIGNER.clone()
}

pub fn sign(payload: &Value, environment: &str) -> String {
    if environment == "Xcode" {
        return unsigned(payload);
    }
    let mut signed = SIGNED.lock().expect("signing does not panic");
    signed.entry(payload.to_string()).or_insert_with(|| SIGNER.sign(payload)).clone()
}

pub fn unsigned(payload: &Value) -> String {
    let encode = |json: &Value| BASE64_URL_SAFE_NO_PAD.encode(json.to_string());
    format!("{}.{}.", encode(&json!({"alg": "none"})), encode(payload))
}

/// A receipt holds what Apple will say of it: a `status`, and if that is 0 a `bundle_id` and `transactions`.
pub fn receipt(contents: &Value) -> String {
    BASE64_STANDARD.encode(contents.to_string())
}

/// Who has asked about which receipt. Only the newest worker to ask can hold its lease, so only that worker's answer is
/// offered to the judge, and a commit of any other's cannot be accounted for.
#[derive(Default)]
pub struct Questions(pub(super) RefCell<BTreeMap<String, (TaskId, Option<InFlight>)>>);

impl Questions {
    /// Returns the worker that this one replaces.
    fn ask(&self, receipt: &str, worker: TaskId) -> Option<TaskId> {
        let mut questions = self.0.borrow_mut();
        if questions.get(receipt).is_some_and(|(newest, _)| *newest >= worker) {
            return None;
        }
        questions.insert(receipt.into(), (worker, None)).map(|(earlier, _)| earlier)
    }

    fn answer(&self, receipt: &str, worker: TaskId, begin: impl FnOnce() -> InFlight) {
        if let Some((_, answer)) = self.0.borrow_mut().get_mut(receipt).filter(|(newest, _)| *newest == worker) {
            *answer = Some(begin());
        }
    }

    /// Ends the answers whose workers have ended.
    pub fn close_stale(&self, world: &World) {
        for (worker, answer) in self.0.borrow_mut().values_mut() {
            answer.take_if(|_| !world.executor.is_alive(*worker));
        }
    }
}

pub(super) fn verify_receipt(
    caller: &Rc<Instance>,
    request: &ports::Request,
    reply_arrives: bool,
) -> LocalBoxFuture<'static, Option<ports::Response>> {
    let (caller, world) = (caller.clone(), caller.world.clone());
    let body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
    let (receipt, worker) = (text(&body["receipt-data"]).to_owned(), world.executor.current());
    let at_sandbox = request.uri().host().is_some_and(|host| host.starts_with("sandbox"));
    world.note(format!("worker {worker} of {} asks Apple about a receipt", caller.name));
    if let Some(earlier) = world.questions.ask(&receipt, worker) {
        world.note(format!("worker {earlier} asked about it before, and may no longer write a result"));
    }
    Box::pin(async move {
        let (random, rates) = (&world.random, world.faults.rates.get());
        if random.one_in(rates.pause_worker) {
            faults::pause(&world, caller.number, LEASE_MS + random.between(0, 12_000));
        }
        let trouble = random.one_in(rates.apple).then(|| random.pick(&["slow", "slow", "silent", "down", "busy"]));
        trouble.inspect(|trouble| world.note(format!("fault: Apple is {trouble}")));
        world.executor.sleep(random.between(1, if trouble == Some("slow") { 14_000 } else { 200 })).await;
        let contents = BASE64_STANDARD.decode(&receipt).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let (status, reply) = match (trouble, contents) {
            (Some("silent"), _) => pending().await,
            (Some("down"), _) => (502, Value::Null),
            (Some("busy"), _) => (200, json!({"status": 21005})),
            (_, None) => (200, json!({"status": 21002})),
            _ if world.setup.environment == "Sandbox" && !at_sandbox => (200, json!({"status": 21007})),
            (_, Some(contents)) => {
                let dated_ms = START_MS + world.executor.elapsed_ms();
                let reply = legacy_reply(&contents, world.setup.environment, dated_ms);
                let plain = json!({"contents": contents, "dated_ms": dated_ms});
                let answer = Rc::new(Request { plain, ..Request::new(ANSWER, "verifyReceipt", json!(receipt)) });
                if reply_arrives {
                    world.questions.answer(&receipt, worker, || InFlight::begin(&world, caller.number, answer));
                }
                (200, reply)
            }
        };
        http::Response::builder().status(status).body(reply.to_string().into_bytes()).ok()
    })
}

fn legacy_reply(contents: &Value, environment: &str, dated_ms: i64) -> Value {
    const NAMES: [(&str, &str); 9] = [
        ("transactionId", "transaction_id"),
        ("originalTransactionId", "original_transaction_id"),
        ("webOrderLineItemId", "web_order_line_item_id"),
        ("productId", "product_id"),
        ("quantity", "quantity"),
        ("appAccountToken", "app_account_token"),
        ("purchaseDate", "purchase_date_ms"),
        ("expiresDate", "expires_date_ms"),
        ("revocationDate", "cancellation_date_ms"),
    ];
    // Legacy replies spell every value as a string.
    let spelled = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let entry =
        |it: &Value| NAMES.iter().filter_map(|(new, old)| Some((*old, spelled(it.get(new)?)))).collect::<Value>();
    json!({
        "status": contents["status"],
        "environment": environment,
        "receipt": {
            "bundle_id": contents["bundle_id"],
            "request_date_ms": dated_ms.to_string(),
            "in_app": items(&contents["transactions"]).iter().map(entry).collect::<Value>(),
        },
    })
}
