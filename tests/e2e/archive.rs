//! The archive, against a real ClickHouse.

use harness::{ClickHouse, eventually};
use serde_json::json;

use crate::{
    audit::{books, pay},
    world::{World, expect, skipped, text},
};

#[test]
fn every_event_arrives_once_across_outages_and_repeats_and_can_be_searched() {
    let Some(mut clickhouse) = ClickHouse::start().unwrap() else {
        return skipped("the archive, which needs clickhouse-server");
    };
    let mut world = books(World::bare(&[("archive_url", &clickhouse.url())]));
    let status = |world: &World| expect(world.admin.get("/v1/admin/archive"), 200);
    let await_level = |world: &World| {
        let last = world.events("").pop().unwrap()["sequence"].take();
        eventually("the archive", || (status(world)["sequence"] == last).then_some(())).unwrap();
        last
    };
    await_level(&world);
    clickhouse.kill();
    let caller = world
        .app
        .key("k")
        .with("x-request-id", "it's \"9\"")
        .with("traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01");
    let transfer = expect(
        caller.post("/v1/transfers", &json!({"from": "mint", "to": "customer:private-name:EUR", "amount": 5})),
        201,
    );
    eventually("the failure", || status(&world)["last_error"].as_str().map(drop)).unwrap();
    world.restart();
    clickhouse.restart().unwrap();
    await_level(&world);
    // As if every reply had been lost.
    world.execute("UPDATE archive_cursors SET sequence = 0");
    pay(&world, "ann", "ben", 1);
    let last = await_level(&world);

    let query = |sql: &str| clickhouse.query(sql).unwrap();
    assert_eq!(
        query("SELECT count(), uniqExact(sequence), max(sequence) FROM onceward_events"),
        format!("{last}\t{last}\t{last}")
    );
    let archived =
        expect(world.admin.get("/v1/admin/archive/accounts/customer:private-name:EUR"), 200)["archived_as"].take();
    let filters = [
        r#"request_id = 'it\'s "9"'"#.to_owned(),
        "trace_id = '0af7651916cd43dd8448eb211c80319c'".into(),
        format!("has(accounts, '{}') AND at > now() - 3600", text(&archived)),
    ];
    for filter in filters {
        assert_eq!(
            query(&format!("SELECT visitParamExtractString(data, 'id') FROM onceward_events WHERE {filter}")),
            text(&transfer["id"])
        );
    }
    assert_eq!(query("SELECT count() FROM onceward_events WHERE has(accounts, 'ben')"), "3");
    assert!(
        !query("SELECT * FROM onceward_journal").contains("private-name")
            && !(world.server.log() + &world.dump()).contains("p%40ss")
    );
}
