//! The App Store Server API: the sandbox's answers, with faults in front of them.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use futures::future::{LocalBoxFuture, pending};
use once::{limits::LEASE_MS, ports};
use sandbox::{ApiRequest, Behaviour, ServerApi};

use super::{START_MS, World, apple, faults, instance::Instance};

pub struct Api {
    pub store: RefCell<ServerApi>,
    down_until_ms: Cell<i64>,
}

impl Api {
    pub fn new() -> Self {
        Self { store: RefCell::new(ServerApi::new(apple::signer())), down_until_ms: Cell::new(0) }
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
        let troubles = ["slow", "slow", "silent", "limiting", "limiting", "failing", "failing", "down"];
        let trouble = random.one_in(rates.apple).then(|| random.pick(&troubles));
        trouble.inspect(|trouble| world.note(format!("fault: Apple's API is {trouble}")));
        match trouble {
            Some("silent") => pending().await,
            Some("down") => api.down_until_ms.set(world.executor.elapsed_ms() + random.between(1_000, 30_000)),
            _ => {}
        }
        world.executor.sleep(random.between(1, 100)).await;
        let behaviour = Behaviour {
            down: world.executor.elapsed_ms() < api.down_until_ms.get(),
            api_rate_limit_every: (trouble == Some("limiting")).into(),
            api_fail_every: (trouble == Some("failing")).into(),
            ..Behaviour::default()
        };
        let asked = ApiRequest {
            sandbox: request.uri().host().is_some_and(|host| host.starts_with("sandbox")),
            method: request.method().as_str(),
            path: request.uri().path_and_query().map_or("", |path| path.as_str()),
            authorization: request.headers().get("authorization").and_then(|value| value.to_str().ok()),
            body: request.body(),
        };
        let reply = api.store.borrow_mut().reply(&asked, &behaviour, now_ms(&world));
        world.note(format!("Apple answers {} to {} for {}", reply.status, caller.name, request.uri()));
        // The delay comes after the answer is made, so that it can be out of date when it arrives.
        world.executor.sleep(random.between(1, if trouble == Some("slow") { 14_000 } else { 100 })).await;
        let mut response = http::Response::builder().status(reply.status);
        if let Some(time) = reply.retry_after {
            response = response.header("retry-after", time);
        }
        response.body(reply.body).ok()
    })
}
