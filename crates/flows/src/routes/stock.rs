//! Setting and reading our own stock.

use ledger::Amount;
use once::{
    Id, Problem, Stop, Tx,
    keys::{Key, Keyed},
    web::{Access, Call, Reply, Route},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::kinds::stock::{self, Stock};

pub const ROUTES: &[Route] = &[
    Route::post(
        "/v1/stock/{sku}/adjustments",
        Access::App,
        |call| Box::pin(adjust(call)),
        |doc| {
            doc.summary("adjust_stock", "Add units of an item, or take some away").body::<Adjustment>().key_required();
            doc.reply::<Stock>(201, "The stock after it")
                .refusals(422, &["out_of_stock", "overflow", "account_frozen"]);
        },
    ),
    Route::get(
        "/v1/stock/{sku}",
        Access::App,
        |call| Box::pin(get(call)),
        |doc| {
            doc.summary("get_stock", "Read an item's stock").reply::<Stock>(200, "The stock");
        },
    ),
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Adjustment {
    /// Units to add. A negative number takes away, but never what is reserved.
    quantity: i64,
}

async fn adjust(call: Call) -> Result<Reply, Stop> {
    let (Adjustment { quantity }, sku): (_, Id) = (call.json()?, call.parsed("sku")?);
    let rule = || Problem::malformed("`quantity` is a whole number other than 0, within ±(2^53-1).");
    let amount = Amount::new(quantity.unsigned_abs().into()).ok_or_else(rule)?;
    let adjust = move |tx: &mut Tx| Ok(Reply::json(201, &stock::adjust(tx, &sku, amount, quantity > 0)?));
    call.node.commit(Keyed(call.key()?.ok_or_else(Key::missing)?, adjust)).await
}

async fn get(call: Call) -> Result<Reply, Stop> {
    let sku: Id = call.parsed("sku")?;
    Ok(Reply::json(200, &call.node.read(|tx| stock::read(tx, &sku)).await?))
}
