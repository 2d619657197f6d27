//! Reads the event feed after every commit, through the public route and beyond the reach of faults. That tells the
//! judge what each commit did, with no knowledge of the product's tables.

use std::{collections::BTreeMap, rc::Rc};

use futures::{
    FutureExt,
    future::{LocalBoxFuture, pending},
};
use once::{
    Fault, Node, Timestamp,
    ports::{self, Host, Sql, Tokens, Unknown},
};

use super::{World, network, sql::Sqlite};
use crate::message::{Reply, Request};

/// Returns how many events there now are.
pub fn catch_up(world: &Rc<World>) -> usize {
    let start = || Node::new(Rc::new(Observer(world.clone())), app::MIGRATIONS);
    let node = world.observer.borrow_mut().get_or_insert_with(start).clone();
    let request = Request::get(format!("/v1/events?limit=1000&after={}", world.history.borrow().feed.len())).to_http();
    let (_, routes) = network::component_for(request.uri().path());
    let reply = network::serve(&node, routes, request).now_or_never().map(|response| Reply::from_http(&response));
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
struct Observer(Rc<World>);

impl Host for Observer {
    fn now(&self) -> Timestamp {
        Timestamp::from_ms(self.0.now_ms())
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
        Ok(Box::new(Sqlite::new(&self.0)))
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
