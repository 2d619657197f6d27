//! The App Store Server API: the sandbox's answers, with faults in front of them.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use futures::future::{LocalBoxFuture, pending};
use once::{limits::LEASE_MS, ports};
use sandbox::{ApiReply, ApiRequest, Behaviour, ServerApi, TestNotification};
use serde_json::{Value, json};

use super::{START_MS, World, apple, faults, instance::Instance, network, rate_limits::RateLimits};
use crate::{message::Request, random::Random};

const TROUBLES: [&str; 12] = [
    "slow", "slow", "silent", "limiting", "limiting", "failing", "failing", "down", "shunning", "garbling", "forging",
    "forging",
];

type Tamper = Box<dyn Fn(&ApiRequest, &mut ApiReply)>;

pub struct Api {
    pub store: RefCell<ServerApi>,
    pub limits: RefCell<RateLimits>,
    pub tamper: RefCell<Option<Tamper>>,
    /// Test notifications go to some other server, which takes them.
    pub tests_go_astray: Cell<bool>,
    down_until_ms: Cell<i64>,
    /// A path that fails until another takes its place, or the faults stop.
    shunned: RefCell<String>,
}

impl Api {
    pub fn new() -> Self {
        let mut store = ServerApi::new(apple::signer());
        store.allow_tests();
        Self {
            store: RefCell::new(store),
            limits: RefCell::default(),
            tamper: RefCell::default(),
            tests_go_astray: Cell::new(false),
            down_until_ms: Cell::new(0),
            shunned: RefCell::default(),
        }
    }

    pub fn settings(&self) -> impl Iterator<Item = (String, String)> + use<> {
        let urls = [
            ("apple_api_url", "http://production.storekit.invalid"),
            ("apple_sandbox_api_url", "http://sandbox.storekit.invalid"),
        ];
        self.store.borrow().key_settings().into_iter().chain(urls.map(|(name, url)| (name.into(), url.into())))
    }
}

/// Apple's clock never goes back. The product's agrees with it again once the faults stop.
pub fn now_ms(world: &World) -> i64 {
    START_MS + world.executor.elapsed_ms() + world.faults.highest_offset_ms.get()
}

pub(super) fn answer(
    caller: &Rc<Instance>,
    request: ports::Request,
) -> LocalBoxFuture<'static, Option<ports::Response>> {
    let (caller, world) = (caller.clone(), caller.world.clone());
    Box::pin(async move {
        let (api, random, rates) = (world.api(), &world.random, world.faults.rates.get());
        // A run makes many calls, and would never get anywhere if each stalled as often as a receipt's one does.
        if random.one_in(rates.pause_worker * 8) {
            faults::pause(&world, caller.number, LEASE_MS + random.between(0, 12_000));
        }
        let trouble = random.one_in(rates.apple).then(|| random.pick(&TROUBLES));
        trouble.inspect(|trouble| world.note(format!("fault: Apple's API is {trouble}")));
        match trouble {
            Some("silent") => pending().await,
            Some("down") => api.down_until_ms.set(world.executor.elapsed_ms() + random.between(1_000, 30_000)),
            Some("shunning") if random.one_in(3) => drop(api.shunned.replace(request.uri().path().into())),
            _ => {}
        }
        let is_shunned = rates.apple > 0 && *api.shunned.borrow() == request.uri().path();
        world.executor.sleep(random.between(1, 100)).await;
        let behaviour = Behaviour {
            down: world.executor.elapsed_ms() < api.down_until_ms.get(),
            api_rate_limit_every: (trouble == Some("limiting")).into(),
            api_fail_every: (trouble == Some("failing") || is_shunned).into(),
            ..Behaviour::default()
        };
        let asked = ApiRequest {
            sandbox: request.uri().host().is_some_and(|host| host.starts_with("sandbox")),
            method: request.method().as_str(),
            path: request.uri().path_and_query().map_or("", |path| path.as_str()),
            authorization: request.headers().get("authorization").and_then(|value| value.to_str().ok()),
            body: request.body(),
        };
        let mut reply = match api.limits.borrow_mut().wait_ms(&asked, world.executor.elapsed_ms()) {
            Some(ms) => {
                let retry_after = Some((now_ms(&world) + ms).to_string());
                ApiReply { status: 429, retry_after, body: Vec::new(), test: None }
            }
            None => api.store.borrow_mut().reply(&asked, &behaviour, now_ms(&world)),
        };
        match trouble.filter(|_| reply.status == 200) {
            // At a fixed length, since the product's report names it and certificates vary in size.
            Some("garbling") => reply.body.truncate(10),
            Some("forging") => spoil_a_signature(&mut reply.body, random),
            _ => {}
        }
        api.tamper.borrow().iter().for_each(|change| change(&asked, &mut reply));
        if let Some(test) = reply.test.take() {
            world.executor.spawn(None, post_test(world.clone(), *test));
        }
        let more =
            if String::from_utf8_lossy(&reply.body).contains(r#""hasMore":true"#) { " and has more" } else { "" };
        world.note(format!("Apple answers {}{more} to {} for {}", reply.status, caller.name, request.uri()));
        // The delay comes after the answer is made, so that it can be out of date when it arrives.
        world.executor.sleep(random.between(1, if trouble == Some("slow") { 14_000 } else { 100 })).await;
        let mut response = http::Response::builder().status(reply.status);
        if let Some(time) = reply.retry_after {
            response = response.header("retry-after", time);
        }
        response.body(reply.body).ok()
    })
}

async fn post_test(world: Rc<World>, TestNotification { token, body }: TestNotification) {
    let request = Request { plain: json!({"type": "TEST"}), ..Request::new("POST", "/v1/apple/notifications", body) };
    let status =
        if world.api().tests_go_astray.get() { 200 } else { network::insist(&world, &Rc::new(request)).await.status };
    world.api().store.borrow_mut().test_sent(&token, status);
}

fn spoil_a_signature(body: &mut Vec<u8>, random: &Random) {
    fn signed_parts(json: &mut Value) -> Vec<&mut String> {
        match json {
            Value::String(text) if text.starts_with("eyJ") => vec![text],
            Value::Array(items) => items.iter_mut().flat_map(signed_parts).collect(),
            Value::Object(fields) => fields.values_mut().flat_map(signed_parts).collect(),
            _ => Vec::new(),
        }
    }
    let mut json = serde_json::from_slice(body).unwrap_or_default();
    let mut parts = signed_parts(&mut json);
    if !parts.is_empty() {
        let jws = parts.swap_remove(random.below(parts.len()));
        jws.replace_range(jws.len() - 20..jws.len() - 10, "AAAAAAAAAA");
        *body = json.to_string().into_bytes();
    }
}
