//! Statements and balance reports.

use harness::eventually;
use serde_json::{Value, json};

use crate::{
    transfers::{MAX, pay},
    world::{World, edited, expect, refused, text, time},
};

fn column(rows: &[Value], name: &str) -> Vec<Value> {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[test]
fn a_statement_explains_the_balance_and_goes_by_date() {
    let world = World::with_accounts();
    for amount in [1, 2, 3] {
        let last = world.app.list("/v1/accounts/a/entries").unwrap().pop().unwrap();
        let later = || (text(&time(&json!(sandbox::now_ms()))) > text(&last["timestamp"])).then_some(());
        eventually("a later millisecond", later).unwrap();
        world.transfer(&pay("a", "b", amount));
    }
    let entries = world.app.list("/v1/accounts/a/entries?limit=1").unwrap();
    assert_eq!(column(&entries, "amount"), [5_000, -1, -2, -3]);
    assert_eq!(column(&entries, "balance"), [5_000, 4_999, 4_997, 4_994]);
    assert_eq!(column(&entries, "counterparty"), ["bank", "b", "b", "b"]);

    let at = |index: usize| text(&entries[index]["timestamp"]);
    let between =
        |from: &str, to: &str| world.app.list(&format!("/v1/accounts/a/entries?limit=1&from={from}&to={to}")).unwrap();
    assert_eq!(between(at(1), &at(3).replace('Z', "+00:00")), entries[1..3]);
    assert_eq!(between(&at(0)[..10], &at(3)[..10]), entries);
    assert!(between("2001-01-01", "2001-12-31").is_empty());
    assert!(
        refused(world.app.get("/v1/accounts/a/entries?from=01/02/2030"), 400, "malformed_request").contains("from")
    );

    let then = expect(world.app.get(&format!("/v1/balances?at={}", at(2))), 200);
    assert_eq!(column(then["data"].as_array().unwrap(), "balance"), [4_997, 3, -5_000]);
    assert_eq!(then["totals"], json!({"coins": 0}));
}

#[test]
fn totals_cover_every_matching_account_and_never_overflow() {
    let world = World::with_accounts();
    for index in 0..3 {
        let source = format!("source{index}");
        expect(
            world.app.put(&format!("/v1/accounts/{source}"), &json!({"asset": "gems", "allow_negative": true})),
            201,
        );
        world.transfer(&pay(&source, &format!("customer:{index}:gems"), MAX));
    }
    world.transfer(&pay("a", "customer:0:coins", 9));
    let report = expect(world.app.get("/v1/balances?prefix=customer:&limit=1"), 200);
    assert_eq!(report["totals"], json!({"coins": 9, "gems": 3 * MAX}));
    let gems = world.app.list("/v1/balances?prefix=customer:&asset=gems&limit=1").unwrap();
    assert_eq!(column(&gems, "id"), ["customer:0:gems", "customer:1:gems", "customer:2:gems"]);
    assert!(world.app.list("/v1/balances?prefix=%25").unwrap().is_empty());
}

#[test]
fn csv_is_whole_and_holds_no_formula() {
    let world = World::with_accounts();
    world.open("%3Dcmd()", "coins");
    let references = ["=1+1", " @x", "a;-2", "say \"hi\",\nbye"];
    for reference in references.iter().cycle().take(120) {
        world.transfer(&edited(&pay("a", "=cmd()", 1), json!({"reference": reference})));
    }
    let rows = |path: &str| {
        let answer = world.app.with("accept", "text/csv").get(path).unwrap();
        assert_eq!(answer.header("content-type"), Some("text/csv; charset=utf-8"));
        let mut file = csv::Reader::from_reader(answer.text.as_bytes());
        (file.deserialize().map(Result::unwrap).collect::<Vec<Vec<String>>>(), answer.header("next-after").is_some())
    };
    let (statement, more) = rows("/v1/accounts/a/entries");
    assert_eq!((statement.len(), more), (121, false));
    assert_eq!(statement[1][2..], ["'=cmd()", "-1", "4999", "'=1+1"]);
    assert_eq!(statement[2..5].iter().map(|row| &row[5]).collect::<Vec<_>>(), ["' @x", "a;'-2", references[3]]);
    assert!(rows("/v1/accounts/a/entries?limit=5").1);
    assert_eq!(rows("/v1/balances").0[0], ["'=cmd()", "coins", "120", "0", "120"]);
}
