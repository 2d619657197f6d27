//! Idempotency keys.

use std::{collections::BTreeMap, rc::Rc};

use serde_json::Value;

use super::{Model, Outcome, refuse_if};
use crate::message::{Reply, Request};

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Keys(BTreeMap<Rc<str>, Rc<Used>>);

#[derive(PartialEq, Eq)]
struct Used {
    path: String,
    body: Value,
    reply: Reply,
}

impl Keys {
    pub fn reply(&self, key: &str) -> Option<&Reply> {
        self.0.get(key).map(|used| &used.reply)
    }
}

/// For the routes that must have a key.
pub fn require(request: &Request) -> Outcome<()> {
    refuse_if(request.key.is_none(), 400, "idempotency_key_missing")
}

pub fn once(model: &mut Model, request: &Request, work: impl FnOnce(&mut Model) -> Outcome) -> Outcome {
    let Some(key) = request.key.as_deref() else { return work(model) };
    if let Some(used) = model.keys.0.get(key) {
        refuse_if(used.path != request.path() || used.body != request.body, 422, "idempotency_key_reused")?;
        return Ok(Reply { replayed: true, ..used.reply.clone() });
    }
    let mut reply = match work(model) {
        Err(malformed) if malformed.status == 400 => return Err(malformed),
        Ok(reply) | Err(reply) => reply,
    };
    if reply.status >= 400 {
        // Its words may quote a balance, and a replay must repeat them.
        reply.body["detail"] = format!("~refusal of {key}").into();
    }
    let used = Used { path: request.path().into(), body: request.body.clone(), reply: reply.clone() };
    model.keys.0.insert(key.into(), Rc::new(used));
    Ok(reply)
}
