//! Carries requests to instances and their calls to the outside. It loses, repeats, delays and so reorders them.

use std::{rc::Rc, sync::LazyLock};

use futures::{
    FutureExt,
    channel::oneshot,
    future::{Either, LocalBoxFuture, select},
};
use once::{
    Node,
    ports::{self, Response, Unknown},
    web::BodyError,
};

use super::{Running, World, apple, faults::Blow, instance::Instance, server_api, services};
use crate::{
    history::{Delivery, Step},
    message::{Reply, Request},
};

const TICK_MS: i64 = 5_000;
/// How long a client waits for a reply, beyond what it asked the server to wait.
const PATIENCE_MS: i64 = 8_000;

pub fn component_for(path: &str) -> (&'static str, app::Routes) {
    /// Each route's segments, and its component's place.
    static PATTERNS: LazyLock<Vec<(Vec<&str>, usize)>> = LazyLock::new(|| {
        let routes = app::COMPONENTS.iter().map(|(_, routes)| routes.iter().copied().flatten()).enumerate();
        routes.flat_map(|(place, own)| own.map(move |route| (route.path.split('/').collect(), place))).collect()
    });
    let segments: Vec<_> = path.split('/').collect();
    let fits = |pattern: &[&str]| {
        pattern.len() == segments.len()
            && pattern.iter().zip(&segments).all(|(wanted, given)| wanted.starts_with('{') || wanted == given)
    };
    let (_, place) =
        PATTERNS.iter().find(|(pattern, _)| fits(pattern)).expect("the work asks only for routes that exist");
    app::COMPONENTS[*place]
}

pub async fn serve(node: &Rc<Node>, routes: app::Routes, request: ports::Request) -> Response {
    let (parts, body) = request.into_parts();
    let read_body = async |limit| if body.len() > limit { Err(BodyError::TooLarge) } else { Ok(body) };
    once::web::serve(node, routes, parts, read_body).await
}

/// Sends a request until it has a definite reply, as docs/api.md tells clients to.
pub async fn insist(world: &Rc<World>, request: &Rc<Request>) -> Rc<Reply> {
    let mut back_off_ms = 50;
    loop {
        if world.random.one_in(world.faults.rates.get().network) {
            world.note(format!("fault: the network repeats {} {}", request.method, request.target));
            drop(send(world, request));
        }
        let patience = world.executor.sleep(PATIENCE_MS + request.wait_seconds.unwrap_or(0) * 1_000);
        match select(send(world, request), patience).await {
            Either::Left((Ok(reply), _)) if reply.is_definite() => return reply,
            _ => world.executor.sleep(world.random.between(0, back_off_ms)).await,
        }
        back_off_ms = (back_off_ms * 2).min(PATIENCE_MS);
    }
}

/// The request goes on its way whether or not anyone waits for the reply.
pub fn send(world: &Rc<World>, request: &Rc<Request>) -> oneshot::Receiver<Rc<Reply>> {
    let ((client, reply), world, request) = (oneshot::channel(), world.clone(), request.clone());
    world.clone().executor.spawn(None, async move {
        if travel(&world, || format!("{} {}", request.method, request.target)).await
            && let Ok((number, reply)) = deliver(&world, request).await
            && travel(&world, || format!("the reply to #{number}")).await
        {
            let _ = client.send(reply);
        }
    });
    reply
}

/// Returns whether the message arrives.
async fn travel(world: &World, what: impl Fn() -> String) -> bool {
    let (random, rate) = (&world.random, world.faults.rates.get().network);
    let mut ms = random.pick(&[0, 0, 0, 1, 2]);
    if random.one_in(rate) {
        if random.one_in(2) {
            world.note(format!("fault: the network loses {}", what()));
            return false;
        }
        ms = random.between(1, random.pick(&[20, 1_000, 15_000]));
        world.note(format!("fault: the network delays {} by {ms} ms", what()));
    }
    world.executor.sleep(ms).await;
    true
}

/// A delivery in flight. Dropping it, as a crash does, ends it.
pub struct InFlight {
    world: Rc<World>,
    number: usize,
}

impl InFlight {
    pub fn begin(world: &Rc<World>, instance: usize, request: Rc<Request>) -> Self {
        let number = world.history.borrow().deliveries.len();
        world.history.borrow_mut().deliveries.push(Delivery { instance, request, reply: None });
        world.record(Step::Arrive(number));
        Self { world: world.clone(), number }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.world.record(Step::Leave(self.number));
    }
}

fn deliver(world: &Rc<World>, request: Rc<Request>) -> oneshot::Receiver<(usize, Rc<Reply>)> {
    let (component, routes) = component_for(request.path());
    let (Running { instance, node }, (sender, receiver)) = (world.instance_of(component), oneshot::channel());
    let in_flight = InFlight::begin(world, instance.number, request.clone());
    instance.requests.update(|count| count + 1);
    world.executor.spawn(Some(instance.number), async move {
        let (in_flight, faults_before) = (in_flight, instance.storage_faults.get());
        let reply = Rc::new(Reply::from_http(&serve(&node, routes, request.to_http()).await));
        instance.requests.update(|count| count - 1);
        let (world, number) = (&instance.world, in_flight.number);
        if !reply.is_definite() && instance.storage_faults.get() == faults_before {
            world.violate(format!("#{number} met no fault, and yet got {reply}"));
        }
        world.history.borrow_mut().deliveries[number].reply = Some(reply.clone());
        let _ = sender.send((number, reply));
    });
    receiver
}

/// A request for the drainer. It is no delivery, since it has no effect of its own for the model to judge.
async fn chain(world: Rc<World>, request: ports::Request) -> Option<Response> {
    travel(&world, || "a call to the drainer".into()).await.then_some(())?;
    let (component, routes) = component_for(request.uri().path());
    let (Running { instance, node }, (sender, receiver)) = (world.instance_of(component), oneshot::channel());
    world.executor.spawn(Some(instance.number), async move { drop(sender.send(serve(&node, routes, request).await)) });
    receiver.await.ok()
}

pub async fn tick(world: Rc<World>, goes_on: impl Fn() -> bool) {
    loop {
        world.executor.sleep(TICK_MS).await;
        if !goes_on() {
            return;
        }
        let mut request = Request::new("POST", "/v1/drain", serde_json::Value::Null).to_http();
        // Our ticker does not wait for the work, but another scheduler may.
        if !world.random.one_in(4) {
            request.headers_mut().insert("prefer", http::HeaderValue::from_static("respond-async"));
        }
        world.executor.spawn(None, chain(world.clone(), request).map(drop));
    }
}

pub(super) fn call_out(
    caller: &Rc<Instance>,
    request: ports::Request,
    blow: Option<Blow>,
) -> LocalBoxFuture<'static, Result<Response, Unknown>> {
    let response = match request.uri().host().unwrap_or_default() {
        _ if blow == Some(Blow::Fail) => Box::pin(async { None }),
        "drainer.spin.internal" => chain(caller.world.clone(), request).boxed_local(),
        host if host.ends_with(".apple.invalid") => apple::verify_receipt(caller, &request, blow.is_none()),
        host if host.ends_with(".storekit.invalid") => server_api::answer(caller, request),
        host if host.ends_with(services::DOMAIN) => services::answer(&caller.world, request),
        host => panic!("nothing in the simulator answers for {host}"),
    };
    Box::pin(response.map(move |it| it.filter(|_| blow.is_none()).ok_or(Unknown("simulated loss".into()))))
}
