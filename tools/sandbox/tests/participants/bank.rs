use http::Request;
use sandbox::participants::{Bank, Difference, Funds};
use serde_json::json;

use crate::caller::{NEW_YEAR_MS, ask, call, secret, signed};

fn bank() -> Bank {
    let bank = Bank::new();
    bank.open_account("ann", "EUR", 1_000);
    bank.open_account("bo", "EUR", 0);
    bank
}

fn instruct(bank: &Bank, op: &str, voucher: &str, amount: i64, at_ms: i64) -> u16 {
    let account = if op == "remit" { "bo" } else { "ann" };
    let body = json!({"voucher": voucher, "account": account, "amount": amount, "asset": "EUR"});
    bank.handle(call(op, voucher, &body), at_ms).status().as_u16()
}

fn statement(bank: &Bank, from: &str, to: &str) -> Vec<String> {
    let request = Request::get(format!("/statement?from={from}&to={to}")).body(Vec::new()).unwrap();
    let text = String::from_utf8(bank.handle(request, NEW_YEAR_MS).into_body()).unwrap();
    assert_eq!(text.lines().next(), Some("date,account,voucher,amount,currency,description"));
    text.lines().skip(1).map(Into::into).collect()
}

#[test]
fn a_transfer_over_midnight_is_booked_once_on_each_day() {
    let bank = bank();
    for (op, at_ms) in [("freeze", NEW_YEAR_MS - 2), ("remit", NEW_YEAR_MS - 1), ("settle", NEW_YEAR_MS)] {
        assert_eq!([0, 1].map(|later_ms| instruct(&bank, op, "v", 5, at_ms + later_ms)), [200, 200]);
    }
    assert_eq!(bank.books(), json!({"ann": {"balance": 995, "frozen": 0}, "bo": {"balance": 5, "frozen": 0}}));
    assert_eq!(statement(&bank, "2029-12-31", "2029-12-31"), ["2029-12-31,bo,v,0.05,EUR,Transfer in"]);
    assert_eq!(statement(&bank, "2030-01-01", "2030-01-02"), ["2030-01-01,ann,v,-0.05,EUR,Transfer out"]);
}

#[test]
fn a_closed_account_refuses_and_the_payer_is_unfrozen() {
    let bank = bank();
    bank.close_account("bo");
    assert_eq!(instruct(&bank, "freeze", "v", 600, NEW_YEAR_MS), 200);
    assert_eq!(instruct(&bank, "freeze", "other", 600, NEW_YEAR_MS), 409);
    assert_eq!(instruct(&bank, "remit", "v", 600, NEW_YEAR_MS), 409);
    assert_eq!(bank.funds("ann"), Funds { balance: 1_000, frozen: 600 });
    assert_eq!(instruct(&bank, "unfreeze", "v", 600, NEW_YEAR_MS), 200);
    assert_eq!(bank.funds("ann"), Funds { balance: 1_000, frozen: 0 });
    assert!(statement(&bank, "2030-01-01", "2030-01-01").is_empty());
}

#[test]
fn a_planted_difference_changes_the_statement_and_no_balance() {
    let (voucher, at_ms, line) = ("v", NEW_YEAR_MS, "2030-01-01,bo,v,12.50,EUR,Transfer in");
    let extra = Difference::Extra { account: "ann", voucher: "x", amount: -100, at_ms };
    for (difference, expected) in [
        (extra, vec![line, "2030-01-01,ann,x,-1.00,EUR,Transfer out"]),
        (Difference::Repeated { voucher }, vec![line, line]),
        (Difference::ChangedAmount { voucher, amount: 1_205 }, vec!["2030-01-01,bo,v,12.05,EUR,Transfer in"]),
        (Difference::Missing { voucher }, vec![]),
        (Difference::Returned { voucher, at_ms }, vec![line, "2030-01-01,bo,v,-12.50,EUR,Return"]),
    ] {
        let bank = bank();
        instruct(&bank, "remit", voucher, 1_250, at_ms);
        bank.plant(difference);
        assert_eq!(statement(&bank, "2030-01-01", "2030-01-01"), expected, "{difference:?}");
        assert_eq!(bank.funds("bo").balance, 1_250);
    }
}

#[test]
fn a_statement_takes_a_signature_and_two_dates() {
    let bank = bank();
    bank.set_secret(&secret("key")).unwrap();
    let request = |to: &str| {
        Request::get(format!("/statement?from=2030-01-01&to={to}"))
            .header("webhook-id", "any")
            .body(Vec::new())
            .unwrap()
    };
    assert_eq!(ask(&bank, request("2030-01-01")).0, 401);
    assert_eq!(ask(&bank, signed(request("2030-02-30"), "key", NEW_YEAR_MS)).0, 400);
    assert_eq!(bank.handle(signed(request("2030-01-01"), "key", NEW_YEAR_MS), NEW_YEAR_MS).status(), 200);
}
