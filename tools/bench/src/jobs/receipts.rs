//! Signed transactions verified and granted, each to a new customer.

use crate::{
    Options, report,
    shop::{Receipts, Shop},
};

pub fn run(options: &Options) -> anyhow::Result<()> {
    let mut shop = Shop::open(options.stored_subscribers())?;
    let figure = shop.load().measure(options, &mut Receipts::new(&mut shop))?;
    shop.check()?;
    report::rate("Signed receipts granted", figure, None);
    Ok(())
}
