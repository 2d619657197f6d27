//! Reads events and locks after each commit that writes them, through the public routes and beyond the reach of faults. That tells the
//! judge what each commit did, with no knowledge of how they are stored.

use std::{collections::BTreeMap, rc::Rc};

use futures::{
    FutureExt,
    future::{LocalBoxFuture, pending},
};
use once::{
    Fault, Node, Timestamp,
    ports::{self, Host, Sql, Tokens, Unknown},
};
use serde_json::Value;

use super::{World, database::File, network};
use crate::message::{Reply, Request};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clock {
    True,
    /// Long ago, so that a read hides nothing for having run out.
    Stopped,
}

fn read(world: &Rc<World>, clock: Clock, target: &str) -> Option<Reply> {
    let start = || Node::new(Rc::new(Observer(world.clone(), clock)), app::MIGRATIONS);
    let node = world.observers.borrow_mut().entry(clock).or_insert_with(start).clone();
    let request = Request::get(target).to_http();
    let (_, routes) = network::component_for(request.uri().path());
    network::serve(&node, routes, request).now_or_never().map(|response| Reply::from_http(&response))
}

/// What is on disk at this moment.
pub fn read_stored(world: &Rc<World>, target: &str) -> Value {
    match read(world, Clock::Stopped, target) {
        Some(Reply { status: 200, body, .. }) => body,
        other => {
            world.violate(format!("{target} cannot be read: {other:?}"));
            Value::Null
        }
    }
}

/// To be called just before a commit is recorded.
pub fn note_locks(world: &Rc<World>) {
    let (locks, mut history) = (read_stored(world, "/v1/admin/locks")["data"].take(), world.history.borrow_mut());
    if history.locks.values().next_back() != Some(&locks) {
        let place = history.moments.len();
        history.locks.insert(place, locks);
    }
}

/// Returns how many events there now are.
pub fn catch_up(world: &Rc<World>) -> usize {
    let target = format!("/v1/events?limit=1000&after={}", world.history.borrow().feed.len());
    let reply = read(world, Clock::True, &target);
    let feed = &mut world.history.borrow_mut().feed;
    match reply {
        Some(Reply { status: 200, mut body, .. }) => {
            for event in body["data"].as_array_mut().map(std::mem::take).unwrap_or_default() {
                if event["sequence"] != feed.len() + 1 {
                    world.violate(format!("the feed goes from event {} to {event}", feed.len()));
                }
                feed.push(event);
            }
        }
        other => world.violate(format!("the feed cannot be read: {other:?}")),
    }
    feed.len()
}

/// It leaves no mark on the run.
struct Observer(Rc<World>, Clock);

impl Host for Observer {
    fn now(&self) -> Timestamp {
        Timestamp::from_ms(if self.1 == Clock::True { self.0.now_ms() } else { 0 })
    }

    fn sleep(&self, _: i64) -> LocalBoxFuture<'static, ()> {
        Box::pin(pending())
    }

    fn random(&self) -> u64 {
        0
    }

    fn spawn(&self, _: LocalBoxFuture<'static, ()>) {}

    fn log(&self, _: &str) {}

    fn settings(&self) -> Result<BTreeMap<String, String>, Fault> {
        Ok(self.0.settings())
    }

    fn connect(&self) -> Result<Box<dyn Sql>, Fault> {
        Ok(Box::new(self.0.session(File::Main)))
    }

    fn tokens(&self) -> &dyn Tokens {
        self
    }

    fn send(&self, _: ports::Request) -> LocalBoxFuture<'static, Result<ports::Response, Unknown>> {
        Box::pin(pending())
    }
}

impl Tokens for Observer {
    fn increment(&self, _: &str, _: i64) -> Option<i64> {
        None
    }

    fn delete(&self, _: &[String]) {}

    fn names(&self) -> Vec<String> {
        Vec::new()
    }
}
