//! Signed transactions verified and granted, each to a new customer.

use crate::{
    Options,
    report::Row,
    shop::{Receipts, Shop},
};

pub fn run(options: &Options) -> anyhow::Result<Vec<Row>> {
    let mut shop = Shop::open(options.stored_subscribers())?;
    let figure = shop.load().measure(options, &mut Receipts::new(&mut shop))?;
    shop.check()?;
    Ok(vec![Row::rate("Signed receipts granted", figure.per_second)])
}
