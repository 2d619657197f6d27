//! The sandbox's participants and a webhook receiver, with the ways in which a service lets its caller down.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use futures::{channel::oneshot, future::LocalBoxFuture};
use once::ports::{Request, Response};
use sandbox::participants::{Bank, Participant, Payments, Stock};
use serde_json::Value;

use super::{World, observer};

pub const DOMAIN: &str = ".service.invalid";
pub const RECEIVER: &str = "hooks";

/// One call, as it left the product. Moments are places in the history.
#[derive(Clone, Debug)]
pub struct Call {
    pub service: String,
    /// Its `webhook-id`: `{gid}_{branch_id}_{op}`, or an event's id.
    pub id: String,
    pub fence: String,
    pub body: Value,
    /// What the database said of its flow at that moment.
    pub flow: Value,
    pub sent: usize,
    /// The moment and the status, even if the answer was then lost.
    pub answer: Option<(usize, u16)>,
}

impl Call {
    /// The moment at which the service answered so, if it did.
    pub fn answered(&self, status: u16) -> Option<usize> {
        self.answer.filter(|(_, given)| *given == status).map(|(moment, _)| moment)
    }
}

#[derive(Default)]
pub struct Services {
    pub north: Bank,
    pub south: Bank,
    pub depot: Stock,
    pub cards: Payments,
    pub calls: RefCell<Vec<Call>>,
    /// When each outage ends, by the service or the one call that it strikes.
    outages: RefCell<BTreeMap<String, i64>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Lapse {
    Refuses,
    Hangs,
    Answers(u16),
    ActsLate(i64),
    AnswersLate(i64),
    LosesTheReply,
}

impl Services {
    pub fn participant(&self, name: &str) -> &Participant {
        match name {
            "north" => &self.north,
            "south" => &self.south,
            "depot" => &self.depot,
            "cards" => &self.cards,
            _ => panic!("no participant is called {name}"),
        }
    }

    fn lapse(&self, world: &World, call: &Call) -> Option<Lapse> {
        let (random, rate, now_ms) = (&world.random, world.faults.rates.get().service, world.executor.elapsed_ms());
        let mut outages = self.outages.borrow_mut();
        for (struck, rarity, status) in [(&call.service, 30, 503), (&call.id, 8, 500)] {
            if random.one_in(rate * rarity) {
                outages.insert(struck.clone(), now_ms + random.between(1, 40_000));
            }
            if outages.get(struck).is_some_and(|end_ms| now_ms < *end_ms) {
                return Some(Lapse::Answers(status));
            }
        }
        random.one_in(rate).then(|| {
            let (ms, status) = (random.between(1, random.pick(&[500, 5_000, 20_000])), random.pick(&[425, 500]));
            use Lapse::*;
            random.pick(&[Refuses, Hangs, Answers(status), ActsLate(ms), ActsLate(ms), AnswersLate(ms), LosesTheReply])
        })
    }

    fn respond(&self, service: &str, request: Request, lapse: Option<Lapse>, now_ms: i64) -> Response {
        let bare = |status| http::Response::builder().status(status).body(Vec::new()).expect("it is a status");
        match (lapse, service) {
            (Some(Lapse::Answers(status)), _) => bare(status),
            (Some(Lapse::Refuses), RECEIVER) => bare(400),
            (_, RECEIVER) => bare(200),
            (Some(Lapse::Refuses), _) => self.participant(service).refuse(request, now_ms),
            _ => self.participant(service).handle(request, now_ms),
        }
    }
}

/// The service goes on with the call whether or not its caller lives.
pub(super) fn answer(world: &Rc<World>, request: Request) -> LocalBoxFuture<'static, Option<Response>> {
    let (call, world) = (describe(world, &request), world.clone());
    let (service, id, lapse) = (call.service.clone(), call.id.clone(), world.services().lapse(&world, &call));
    world.note(format!("{service} is sent {id}{}", lapse.map_or(String::new(), |it| format!("; fault: {it:?}"))));
    let (number, (caller, reply)) = (world.services().calls.borrow().len(), oneshot::channel());
    world.services().calls.borrow_mut().push(call);
    if lapse == Some(Lapse::Hangs) {
        return Box::pin(futures::future::pending());
    }
    world.clone().executor.spawn(None, async move {
        let ms = if let Some(Lapse::ActsLate(ms)) = lapse { ms } else { world.random.pick(&[0, 1, 2, 30, 300]) };
        world.executor.sleep(ms).await;
        let response = world.services().respond(&service, request, lapse, world.now_ms());
        let status = response.status().as_u16();
        world.services().calls.borrow_mut()[number].answer = Some((world.history.borrow().moments.len(), status));
        world.note(format!("{service} answers {id} with {status}"));
        if let Some(Lapse::AnswersLate(ms)) = lapse {
            world.executor.sleep(ms).await;
        }
        if lapse != Some(Lapse::LosesTheReply) {
            let _ = caller.send(response);
        }
    });
    Box::pin(async { reply.await.ok() })
}

fn describe(world: &Rc<World>, request: &Request) -> Call {
    let header = |name| request.headers().get(name).and_then(|it| it.to_str().ok()).unwrap_or_default().to_owned();
    let mut query = request.uri().query().unwrap_or_default().split('&');
    let gid = query.find_map(|pair| pair.strip_prefix("gid="));
    let flow = gid.map(|gid| observer::read_stored(world, &format!("/v1/admin/flows/{gid}")));
    Call {
        service: request.uri().host().unwrap_or_default().trim_end_matches(DOMAIN).into(),
        id: header("webhook-id"),
        fence: header("onceward-fence"),
        body: serde_json::from_slice(request.body()).unwrap_or_default(),
        flow: flow.unwrap_or_default(),
        sent: world.history.borrow().moments.len(),
        answer: None,
    }
}
