//! Builds and sends the coordinator's calls.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use http::{Request, Response};
use sandbox::participants::Participant;
use serde_json::{Value, json};

/// 2030-01-01 at midnight, UTC.
pub const NEW_YEAR_MS: i64 = 1_893_456_000_000;

pub type Call = Request<Vec<u8>>;

pub fn call(path: &str, gid: &str, body: &Value) -> Call {
    let (trans_type, op) = match path {
        "charge" => ("saga", "action"),
        "refund" => ("saga", "compensate"),
        "check" => ("tcc", "check"),
        "authorize" | "reserve" | "prepare" => ("tcc", "try"),
        "capture" | "confirm" | "commit" => ("tcc", "confirm"),
        "void" | "release" | "rollback" => ("tcc", "cancel"),
        _ => ("bank", path),
    };
    let branch_id = if op == "remit" { "02" } else { "01" };
    Request::post(format!("/{path}?gid={gid}&trans_type={trans_type}&branch_id={branch_id}&op={op}"))
        .header("webhook-id", format!("{gid}_{branch_id}_{op}"))
        .body(body.to_string().into())
        .unwrap()
}

pub fn payment(amount: i64) -> Value {
    json!({"account": "ann", "amount": amount})
}

pub fn secret(key: &str) -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(key))
}

pub fn signed(mut call: Call, key: &str, at_ms: i64) -> Call {
    let (id, seconds) = (call.headers()["webhook-id"].to_str().unwrap(), at_ms / 1000);
    let mac = Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap();
    let tag = mac.chain_update(format!("{id}.{seconds}.")).chain_update(call.body()).finalize().into_bytes();
    call.headers_mut().insert("webhook-timestamp", seconds.into());
    call.headers_mut().insert("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(tag)).parse().unwrap());
    call
}

pub fn ask(participant: &Participant, call: Call) -> (u16, Value) {
    let reply = participant.handle(call, NEW_YEAR_MS);
    (reply.status().as_u16(), serde_json::from_slice(reply.body()).unwrap())
}

pub fn send(url: &str, mut call: Call) -> Result<Response<ureq::Body>, ureq::Error> {
    *call.uri_mut() = format!("{url}{}", call.uri()).parse().unwrap();
    let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
    ureq::Agent::from(config.timeout_global(Some(Duration::from_secs(120))).build()).run(call)
}

/// `None` if no answer came.
pub fn status(url: &str, call: Call) -> Option<u16> {
    send(url, call).ok().map(|reply| reply.status().as_u16())
}
