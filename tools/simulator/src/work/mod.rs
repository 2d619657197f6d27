//! The clients. Each subject says what they may ask, and this file how they go about it.

pub mod events;
mod ledger;
mod purchases;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use crate::{
    message::{Reply, Request},
    random::Random,
    world::{World, network},
};

pub const CUSTOMERS: [&str; 3] = ["ann", "bob", "cy"];
/// The sample that meets a database with no tables.
pub const FIRST_REQUEST: &str = "first request";

pub trait Subject {
    /// What is sent before the clients begin.
    fn opening(&self, clients: &Clients) -> Vec<Request>;
    fn next(&self, clients: &Clients) -> Request;
    /// Sees every reply that reaches a client, to learn ids from.
    fn learn(&self, request: &Request, reply: &Reply);
    /// Reads of all the subject's state, for when the faults have stopped.
    fn audit(&self, clients: &Clients) -> Vec<Request>;
    /// Each kind of request, for the sweep.
    fn samples(&self, clients: &Clients) -> Vec<Sample>;
}

pub struct Sample {
    pub name: &'static str,
    /// Sent first, with no faults.
    pub before: Vec<Request>,
    /// `{id}` in its path stands for the id in the last reply before it.
    pub request: Request,
}

pub struct Clients {
    pub world: Rc<World>,
    pub subjects: [Box<dyn Subject>; 2],
    keys_made: Cell<usize>,
    writes: RefCell<Vec<Rc<Request>>>,
}

impl Clients {
    pub fn new(world: &Rc<World>) -> Rc<Self> {
        let subjects: [Box<dyn Subject>; _] = [Box::<ledger::Work>::default(), Box::<purchases::Work>::default()];
        Rc::new(Self { world: world.clone(), subjects, keys_made: Cell::new(0), writes: RefCell::default() })
    }

    pub fn random(&self) -> &Random {
        &self.world.random
    }

    /// Mostly a new key, and now and then one that another request has used or is using.
    pub fn key(&self) -> String {
        if !self.random().one_in(15) {
            self.keys_made.update(|count| count + 1);
            return format!("k{}", self.keys_made.get());
        }
        self.earlier_key()
    }

    pub fn earlier_key(&self) -> String {
        format!("k{}", self.keys_made.get().saturating_sub(self.random().below(4)))
    }

    /// For the routes on which a key is optional.
    pub fn maybe_keyed(&self, request: Request) -> Request {
        if self.random().one_in(2) { request.keyed(self.key()) } else { request }
    }

    pub async fn ask(&self, request: impl Into<Rc<Request>>) -> Rc<Reply> {
        let request = request.into();
        let reply = network::insist(&self.world, &request).await;
        self.subjects.iter().for_each(|subject| subject.learn(&request, &reply));
        reply
    }

    /// Follows a list to its end.
    pub async fn ask_all(&self, request: Rc<Request>) -> Vec<Rc<Reply>> {
        let mut pages = vec![self.ask(request.clone()).await];
        while let Some(next) = pages[pages.len() - 1].body["next"].as_str() {
            let joint = if request.target.contains('?') { '&' } else { '?' };
            let next = Request::get(format!("{}{joint}after={next}", request.target));
            pages.push(self.ask(next).await);
        }
        pages
    }

    pub async fn open(&self) {
        for request in self.subjects.iter().flat_map(|subject| subject.opening(self)) {
            self.ask(request).await;
        }
    }

    /// One client's life.
    pub async fn act(&self, requests: usize) {
        let (random, executor) = (self.random(), &self.world.executor);
        for _ in 0..requests {
            // Clients often wake in the same millisecond, so that their requests share a commit.
            let until_the_second_ms = 1_000 - executor.elapsed_ms() % 1_000;
            executor.sleep(random.pick(&[0, until_the_second_ms, until_the_second_ms, random.between(1, 5_000)])).await;
            let again = random.recent(&self.writes.borrow()).filter(|_| random.one_in(7));
            let subject = &self.subjects[random.below(self.subjects.len())];
            let request = again.unwrap_or_else(|| Rc::new(subject.next(self)));
            if request.method != "GET" {
                self.writes.borrow_mut().push(request.clone());
                // An impatient client sends it twice at once.
                if random.one_in(8) {
                    drop(network::send(&self.world, &request));
                }
            }
            self.ask_all(request).await;
        }
    }

    pub async fn audit(&self) -> Vec<Rc<Reply>> {
        let (mut replies, core) = (Vec::new(), ["/v1/events?limit=1000", "/v1/admin/dead-letters"].map(Request::get));
        for request in self.subjects.iter().flat_map(|subject| subject.audit(self)).chain(core) {
            replies.extend(self.ask_all(request.into()).await);
        }
        replies
    }
}
