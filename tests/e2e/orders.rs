//! Orders and stock.

use harness::at_once;
use sandbox::participants::{Fault, Misbehaviour};
use serde_json::{Value, json};

use crate::{
    services::{Town, charge, ending, fresh_key, on_ledger},
    world::{expect, refused, text},
};

fn adjust(town: &Town, sku: &str, quantity: i64) -> anyhow::Result<harness::Answer> {
    town.app.key(&fresh_key()).post(&format!("/v1/stock/{sku}/adjustments"), &json!({"quantity": quantity}))
}

fn stock(town: &Town, sku: &str) -> [i64; 2] {
    let stock = expect(town.app.get(&format!("/v1/stock/{sku}")), 200);
    ["available", "reserved"].map(|field| stock[field].as_i64().unwrap())
}

fn line(sku: &str, quantity: i64) -> Value {
    json!({"sku": sku, "quantity": quantity})
}

#[test]
fn two_hundred_orders_race_for_fifty_units() {
    let town = Town::new();
    town.fund("buyer", 1_000);
    town.fund("shop", 0);
    expect(adjust(&town, "mug", 50), 201);
    town.depot.add("box", 200);
    let boxed = json!({"sku": "box", "quantity": 1, "participant": "depot"});
    let orders = at_once(200, |index| {
        let payment = if index % 2 == 0 { charge(3) } else { on_ledger("buyer", "shop", 3) };
        town.run("orders", &json!({"lines": [boxed, line("mug", 1)], "payment": payment}))
    });
    let count = |wanted| orders.iter().filter(|order| ending(order) == wanted).count();
    assert_eq!((count(("committed", "")), count(("rolled_back", "out_of_stock"))), (50, 150));
    let ([earned, _], level) = (town.books("shop"), town.depot.level("box"));
    assert_eq!((earned + 1_000 - town.cards.funds("alice").balance, town.books("buyer")), (150, [1_000 - earned, 0]));
    assert_eq!((stock(&town, "mug"), [level.available, level.reserved, level.sold]), ([0, 0], [150, 0, 50]));
}

#[test]
fn the_loser_of_the_last_unit_at_an_inventory_is_fully_undone() {
    let town = Town::new();
    expect(adjust(&town, "mug", 2), 201);
    town.depot.add("poster", 1);
    let lines = json!([line("mug", 1), {"sku": "poster", "quantity": 1, "participant": "depot"}]);
    let mut orders = at_once(2, |_| town.run("orders", &json!({"lines": lines, "payment": charge(10)})));
    orders.sort_by_key(|order| text(&order["status"]).to_owned());
    assert_eq!([ending(&orders[0]), ending(&orders[1])], [("committed", ""), ("rolled_back", "refused")]);
    assert_eq!(
        (stock(&town, "mug"), town.depot.level("poster").sold, town.cards.funds("alice").balance),
        ([1, 0], 1, 990)
    );
}

#[test]
fn lines_of_one_item_are_added_up_and_a_failed_payment_frees_the_stock() {
    let town = Town::new();
    expect(adjust(&town, "a::b", 5), 201);
    let order = |lines: Value, amount| town.run("orders", &json!({"lines": lines, "payment": charge(amount)}));
    assert_eq!(ending(&order(json!([line("a::b", 3), line("a::b", 3)]), 1)), ("rolled_back", "out_of_stock"));
    assert_eq!(ending(&order(json!([line("a::b", 1), line("never stocked", 1)]), 1)), ("rolled_back", "out_of_stock"));
    assert!(town.cards.calls().is_empty());
    assert_eq!(ending(&order(json!([line("a::b", 5)]), 5_000)), ("rolled_back", "refused"));
    assert_eq!((stock(&town, "a::b"), stock(&town, "other")), ([5, 0], [0, 0]));
}

#[test]
fn an_adjustment_cannot_take_what_is_reserved() {
    let town = Town::new();
    expect(adjust(&town, "mug", 5), 201);
    town.cards.served.misbehave(Misbehaviour::next(1, Fault::AnswerLate { delay_ms: u64::MAX }));
    let id = town.begin("orders", &json!({"lines": [line("mug", 3)], "payment": charge(1)}));
    town.cards.await_calls("action", 1);
    refused(adjust(&town, "mug", -3), 422, "out_of_stock");
    refused(adjust(&town, "mug", 0), 400, "malformed_request");
    assert_eq!(expect(adjust(&town, "mug", -2), 201), json!({"sku": "mug", "available": 0, "reserved": 3}));
    town.cards.served.behave();
    assert_eq!((ending(&town.ended(&id)), stock(&town, "mug")), (("committed", ""), [0, 0]));
    assert_eq!(expect(town.app.get(&format!("/v1/orders/{id}")), 200)["lines"], json!([line("mug", 3)]));
    refused(town.app.get(&format!("/v1/transactions/{id}")), 404, "not_found");
}
