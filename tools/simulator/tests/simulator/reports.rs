//! Statements, balance reports and the search: their dates, pages, totals and files.

use serde_json::{Value, json};

use crate::{
    books::{books, hold, make, open, pay},
    each, edited,
    rig::{Rig, request},
};

const CSV: &[(&str, &str)] = &[("accept", "*/*, Text/CSV")];

/// Pays 1 in the last millisecond of 1 February, 2 in the first of the next day, and 4 at its noon.
async fn pay_around_midnight(rig: &Rig) {
    for (time, amount) in [("01T23:59:59.999", 1), ("02T00:00:00", 2), ("02T12:00:00", 4)] {
        rig.at(format!("2030-02-{time}Z").parse().unwrap(), make(rig, pay("mint", "till", amount))).await;
    }
}

/// One field of each item, page by page.
async fn pages(rig: &Rig, target: &str, field: &str) -> Value {
    let mut pages = vec![rig.get(target).await];
    while let Some(next) = pages.last().unwrap()["next"].as_str().filter(|_| pages.len() < 10) {
        pages.push(rig.get(&format!("{target}&after={next}")).await);
    }
    pages.iter().map(|page| each(&page["data"], field)).collect()
}

async fn file(rig: &Rig, target: &str) -> String {
    String::from_utf8(rig.send(request(&format!("GET {target}"), CSV, "")).await.into_body()).unwrap()
}

#[test]
fn a_statement_includes_its_start_and_the_whole_of_its_last_day_but_not_its_last_moment() {
    books(async |rig| {
        pay_around_midnight(rig).await;
        for (query, amounts) in [
            ("from=2030-02-02", json!([[2, 4]])),
            ("to=2030-02-01", json!([[1]])),
            ("to=2030-02-02T12:00:00Z", json!([[1, 2]])),
            ("from=2030-02-02T13:00:00+01:00", json!([[4]])),
            ("from=2030-02-02%2013:00:00+01:00", json!([[4]])),
            ("limit=2", json!([[1, 2], [4]])),
            ("limit=3", json!([[1, 2, 4]])),
        ] {
            assert_eq!(pages(rig, &format!("/v1/accounts/till/entries?{query}"), "amount").await, amounts, "{query}");
        }
        assert_eq!(rig.get("/v1/accounts/till/entries?from=yesterday").await["code"], "malformed_request");
    });
}

#[test]
fn a_report_of_a_past_day_is_of_its_last_millisecond() {
    books(async |rig| {
        pay_around_midnight(rig).await;
        for (at, balance) in [("2030-01-31", 0), ("2030-02-01", 1), ("2030-02-02T00:00:00Z", 3), ("2030-02-02", 7)] {
            let target = format!("/v1/balances?at={at}&limit=1");
            assert_eq!(pages(rig, &target, "balance").await, json!([[-balance], [balance]]), "{at}");
            assert_eq!(rig.get(&format!("{target}&prefix=t")).await["totals"], json!({"coins": balance}), "{at}");
        }
    });
}

#[test]
fn the_first_page_of_balances_totals_every_matching_account() {
    books(async |rig| {
        open(rig, "tin", false).await;
        make(rig, pay("mint", "till", 1 << 52)).await;
        make(rig, pay("mint", "tin", 7)).await;
        make(rig, hold("tin", "mint", 2)).await;
        let target = "/v1/balances?prefix=ti&limit=1";
        assert_eq!(pages(rig, target, "available").await, json!([[1_i64 << 52], [5]]));
        let first = rig.get(target).await;
        assert_eq!(first["totals"], json!({"coins": (1_i64 << 52) + 7}));
        assert_eq!(
            rig.get(&format!("{target}&after={}", first["next"].as_str().unwrap())).await["totals"],
            Value::Null
        );
    });
}

#[test]
fn a_file_has_every_row_unless_it_is_paged_and_json_has_a_hundred() {
    books(async |rig| {
        for count in [100, 1] {
            make(rig, json!({"legs": vec![pay("mint", "till", 1); count]})).await;
        }
        assert_eq!(file(rig, "/v1/accounts/till/entries").await.lines().count(), 1 + 101);
        assert_eq!(rig.get("/v1/accounts/till/entries").await["data"].as_array().unwrap().len(), 100);
        let page = rig.send(request("GET /v1/balances?limit=1&at=2031-01-01", CSV, "")).await;
        assert_eq!(str::from_utf8(page.body()).unwrap(), "id,asset,balance,held,available\nmint,coins,-101,,\n");
        let rest = file(rig, &format!("/v1/balances?after={}", page.headers()["next-after"].to_str().unwrap())).await;
        assert_eq!(rest, "id,asset,balance,held,available\ntill,coins,101,0,101\n");
    });
}

#[test]
fn a_file_holds_no_formula() {
    books(async |rig| {
        for (reference, cell) in [
            ("a=1", "a=1"),
            ("=1", "'=1"),
            (" @x", "' @x"),
            ("a;+1", "a;'+1"),
            ("\tx", "'\tx"),
            ("\"-1", "\"'\"\"-1\""),
        ] {
            make(rig, edited(pay("mint", "till", 1), json!({"reference": reference}))).await;
            let statement = file(rig, "/v1/accounts/till/entries").await;
            assert!(statement.ends_with(&format!(",{cell}\n")), "{statement}");
        }
    });
}

#[test]
fn a_page_has_one_to_a_thousand_items_and_only_a_cursor_of_ours_is_taken() {
    books(async |rig| {
        assert_eq!(pages(rig, "/v1/events?limit=1", "sequence").await, json!([[1], [2]]));
        assert_eq!(pages(rig, "/v1/events?limit=1000", "sequence").await, json!([[1, 2]]));
        for list in [
            "events?limit=0",
            "events?limit=1001",
            "events?after=-1",
            "balances?after=AA",
            "accounts/till/entries?after=1",
        ] {
            assert_eq!(rig.get(&format!("/v1/{list}")).await["code"], "malformed_request", "{list}");
        }
        let newest_first =
            |after: Option<&str>| once::web::Paging { after: after.map(Into::into), limit: None }.before_number();
        assert_eq!([None, Some("7")].map(newest_first), [Ok(i64::MAX), Ok(7)]);
    });
}

#[test]
fn the_search_finds_accounts_their_owners_and_transfers() {
    books(async |rig| {
        let paid = make(rig, edited(pay("mint", "customer:ann:coins", 1), json!({"reference": "order-1"}))).await;
        let id = paid["id"].as_str().unwrap();
        for (text, kind, found) in
            [("till", "account", "till"), ("ann", "customer", "ann"), ("order-1", "transfer", id), (id, "transfer", id)]
        {
            assert_eq!(rig.read(|tx| Ok(ledger::search(tx, &text.into()).unwrap())).await, [(kind, found.into())]);
        }
    });
}
