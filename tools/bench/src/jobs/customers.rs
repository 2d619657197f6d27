//! Reads of random subscribers.

use crate::{
    Options,
    load::{Request, Work},
    peers::{self, empty},
    report::Row,
    shop::{Shop, ensure_access},
};

pub fn run(options: &Options) -> anyhow::Result<Vec<Row>> {
    let shop = Shop::open(options.stored_subscribers().max(1))?;
    let figure = shop.load().measure(options, &mut Reads { subscribers: &shop.subscribers, asked: Vec::new() })?;
    drop(shop);
    let ceiling = peers::measure(options, empty::NAME, || empty::per_second(options))?;
    Ok(vec![Row::rate("Customers read", figure.per_second).against(empty::NAME, ceiling).aiming_at(0.6)])
}

struct Reads<'a> {
    subscribers: &'a [String],
    asked: Vec<&'a String>,
}

impl Work for Reads<'_> {
    const STATUS: u16 = 200;

    fn prepare(&mut self, count: usize) -> anyhow::Result<Vec<Request>> {
        self.asked = (0..count).filter_map(|_| fastrand::choice(self.subscribers)).collect();
        Ok(self.asked.iter().map(|id| Request::new("GET", &format!("/v1/customers/{id}"), None, "")).collect())
    }

    /// An unknown customer is 200 too, and cheaper.
    fn answered(&mut self, replies: &[Vec<u8>]) -> anyhow::Result<()> {
        replies.iter().zip(&self.asked).try_for_each(|(reply, id)| ensure_access(&serde_json::from_slice(reply)?, id))
    }
}
