//! Many transfers in one request.

use serde_json::{Value, json};

use crate::{
    transfers::pay,
    world::{World, edited, expect, refused, text},
};

pub const BATCH: &str = "/v1/transfers/batch";

pub fn keyed(key: &str, transfer: Value) -> Value {
    edited(&transfer, json!({"idempotency_key": key}))
}

#[test]
fn each_item_stands_on_its_own_merits_in_order_and_shares_keys_with_the_single_route() {
    let world = World::with_accounts();
    let single = expect(world.app.key("single").post("/v1/transfers", &pay("a", "bank", 1)), 201);
    let cases = [
        (keyed("early", pay("b", "a", 10)), 422, "insufficient_funds"),
        (keyed("fund", pay("a", "b", 10)), 201, ""),
        (keyed("fund", pay("a", "b", 10)), 201, ""),
        (keyed("fund", pay("a", "b", 11)), 422, "idempotency_key_reused"),
        (edited(&pay("b", "a", 10), json!({"dry_run": true})), 201, ""),
        (keyed("spend", pay("b", "a", 7)), 201, ""),
        (keyed("zero", pay("a", "b", 0)), 400, "malformed_request"),
        (json!(7), 400, "malformed_request"),
        (pay("a", "b", 1), 400, "idempotency_key_missing"),
        (keyed("single", pay("a", "bank", 1)), 201, ""),
    ];
    let body = json!({"transfers": cases.iter().map(|case| &case.0).collect::<Vec<_>>()});
    let results = expect(world.app.post(BATCH, &body), 200)["results"].take();
    for (index, (_, status, code)) in cases.iter().enumerate() {
        assert_eq!(
            (&results[index]["status"], text(&results[index]["body"]["code"])),
            (&json!(status), *code),
            "{index}"
        );
    }
    assert_eq!((&results[2]["body"], &results[2]["replayed"]), (&results[1]["body"], &json!(true)));
    assert_eq!(results[9]["body"], single);
    assert_eq!(expect(world.app.key("spend").post("/v1/transfers", &pay("b", "a", 7)), 201), results[5]["body"]);

    expect(world.app.post(BATCH, &body), 200);
    let clash = json!({"transfers": [keyed("k", pay("a", "b", 1))]});
    refused(world.app.key("k").post(BATCH, &clash), 422, "idempotency_key_reused");
    assert_eq!(world.balance("b"), 3);
}

#[test]
fn five_thousand_fit_and_concurrent_batches_all_get_their_turn() {
    let world = World::with_accounts();
    let batch = |round: usize, count: usize| {
        let transfers: Vec<_> =
            (0..count).map(|index| keyed(&format!("{round}-{index}"), pay("bank", "b", 1))).collect();
        world.app.post(BATCH, &json!({"transfers": transfers}))
    };
    refused(batch(0, 5_001), 413, "batch_too_large");
    harness::at_once(3, |round| expect(batch(round, 5_000 - round), 200));
    assert_eq!((world.balance("b"), world.count("entries")), (14_997, 2 * 14_998));
}
