//! Bank reconciliation.

use harness::eventually;
use sandbox::participants::{Difference, Fault, Misbehaviour};
use serde_json::{Value, json};

use crate::{
    services::{Town, alice_to_bob, ending},
    world::{DAY_MS, days_from_now, expect, refused, text, time},
};

const HEADER: &str = "date,account,voucher,amount,currency,description\n";

fn day(days: i64) -> String {
    text(&time(&days_from_now(days).into()))[..10].to_owned()
}

fn pay(town: &Town, amount: i64) -> String {
    text(&town.run("bank-transfers", &alice_to_bob(amount))["id"]).to_owned()
}

fn try_upload(town: &Town, query: &str, file: impl AsRef<[u8]>) -> anyhow::Result<harness::Answer> {
    town.admin.with("prefer", "wait=60").send(
        "POST",
        &format!("/v1/admin/participants/south/statements?{query}"),
        file.as_ref(),
    )
}

fn upload(town: &Town, query: &str, rows: &str) -> Value {
    expect(try_upload(town, query, format!("{HEADER}{rows}")), 200)
}

fn fetch(town: &Town, bank: &str) -> Value {
    expect(
        town.admin
            .with("prefer", "wait=60")
            .post(&format!("/v1/admin/participants/{bank}/statements/fetch"), &json!({})),
        200,
    )
}

/// Each as its kind and voucher, sorted.
fn found(differences: &Value) -> Vec<String> {
    let differences = differences.as_array().unwrap().iter();
    let mut found: Vec<_> = differences.map(|it| format!("{} {}", text(&it["kind"]), text(&it["voucher"]))).collect();
    found.sort();
    found
}

fn open(town: &Town) -> Value {
    town.admin.list("/v1/admin/bank-differences?limit=2").unwrap().into()
}

#[test]
fn each_kind_of_difference_is_found_once_and_can_be_closed() {
    let town = Town::with(json!({"statement_path": "/statement", "booking_delay_ms": 0}));
    let [_, changed, missing, repeated, returned] = [1, 2, 3, 4, 5].map(|amount| pay(&town, amount));
    let extra = format!("ow{}", "f".repeat(32));
    town.south.plant(Difference::ChangedAmount { voucher: &changed, amount: 20 });
    town.south.plant(Difference::Missing { voucher: &missing });
    town.south.plant(Difference::Repeated { voucher: &repeated });
    town.south.plant(Difference::Returned { voucher: &returned, at_ms: sandbox::now_ms() });
    town.south.plant(Difference::Extra { account: "bob", voucher: &extra, amount: 9, at_ms: sandbox::now_ms() });
    let kinds = ["amount_differs", "missing_at_bank", "missing_here", "repeated", "returned"];
    let expected: Vec<_> = kinds
        .iter()
        .zip([changed, missing, extra, repeated, returned])
        .map(|(kind, it)| format!("{kind} {it}"))
        .collect();

    let (clean, first, second) = (fetch(&town, "north"), fetch(&town, "south"), fetch(&town, "south"));
    assert_eq!((&clean["matched"], &clean["differences"]), (&json!(5), &json!([])));
    assert_eq!(
        [found(&first["differences"]), found(&second["differences"]), found(&open(&town))],
        [(); 3].map(|()| expected.clone())
    );
    assert_eq!([&first["new"], &second["new"], &second["unrepaired"]], [5, 0, 5]);

    let closed =
        town.order(&format!("bank-differences/{}/close", text(&open(&town)[0]["id"])), json!({"reason": "Known"}));
    assert_eq!(
        (&closed["status"], &closed["reason"], &fetch(&town, "south")["unrepaired"]),
        (&json!("closed"), &json!("Known"), &json!(4))
    );
    assert_eq!((town.north.funds("alice").balance, town.count("transfers")), (985, 0));
}

#[test]
fn a_line_moves_a_stuck_transfer_on_only_if_it_proves_the_step() {
    let town = Town::new();
    town.south.served.misbehave(Misbehaviour::always(Fault::DropReply));
    let [proved, short, elsewhere] = [(); 3].map(|()| town.begin("bank-transfers", &alice_to_bob(100)));
    for id in [&proved, &short, &elsewhere] {
        eventually("the remittance", || town.south.ops(id).pop()).unwrap();
    }
    assert_eq!(upload(&town, "", &format!("2001-01-01,bob,{short},1.00,EUR,\n"))["repaired"], 0);
    town.execute("DELETE FROM bank_bookings");
    let rows = [(&proved, "bob", "1.00"), (&short, "bob", "0.99"), (&elsewhere, "eve", "1.00")];
    let report = upload(
        &town,
        "",
        &rows.map(|(id, account, amount)| format!("{},{account},{id},{amount},EUR,\n", day(0))).concat(),
    );
    let expected =
        [format!("account_differs {elsewhere}"), format!("amount_differs {short}"), format!("unanswered {proved}")];
    assert_eq!((found(&report["differences"]), &report["repaired"]), (expected.into(), &json!(1)));
    assert_eq!(ending(&town.ended(&proved)), ("committed", ""));
    assert_eq!([&town.flow(&short)["stage"], &town.flow(&elsewhere)["stage"]], ["frozen", "frozen"]);
}

#[test]
fn a_transfer_just_before_midnight_is_missing_only_once_the_next_day_lacks_it_too() {
    let town = Town::new();
    let [late, lost] = [1, 2].map(|amount| pay(&town, amount));
    let before_midnight = days_from_now(-2) / DAY_MS * DAY_MS - 1_000;
    town.execute(&format!(
        "UPDATE bank_moves SET at = {before_midnight}; \
         UPDATE flows SET created_at = {before_midnight}, ended_at = {before_midnight}"
    ));
    for id in [&late, &lost] {
        let remitted_at = town.flow(id)["steps"][1]["history"][0]["at"].clone();
        town.execute(&format!(
            "UPDATE flows SET course = replace(course, '{remitted_at}', '{}')",
            time(&before_midnight.into())
        ));
    }
    let only = |days| format!("from={0}&to={0}", day(days));
    assert_eq!(upload(&town, &only(-3), "")["differences"], json!([]));
    let elsewhere = upload(&town, &format!("{}&account=other", only(-2)), "");
    assert_eq!(elsewhere["differences"], json!([]));
    let next_day = upload(&town, &only(-2), &format!("{},bob,{late},0.01,EUR,\n", day(-2)));
    assert_eq!(found(&next_day["differences"]), [format!("missing_at_bank {lost}")]);
    upload(&town, &only(-1), &format!("{},bob,{lost},0.02,EUR,\n", day(-1)));
    assert_eq!(open(&town), json!([]));
}

#[test]
fn identical_rows_both_count_and_the_same_lines_in_another_spelling_change_nothing() {
    let town = Town::new();
    let (voucher, today) = (pay(&town, 110), day(0));
    let fee = format!("{today},bob,,-3.00,EUR,Fee\n");
    let clean = upload(&town, "", &format!("{today},bob,{voucher},1.10,EUR,\n{fee}{fee}"));
    assert_eq!([&clean["lines"], &clean["matched"], &clean["new"]], [3, 1, 2]);

    let dotted = today.rsplit('-').collect::<Vec<_>>().join(".");
    let fee = format!("{dotted};bob;;-3,0 €;Fee\r\n");
    let rows = format!("{dotted};bob;{};1,1 €;\r\n\r\n{fee}{fee}", voucher.to_uppercase());
    let saved = expect(
        try_upload(&town, "", format!("\u{feff}Kontoauszug\r\n\r\nDatum;Konto;Voucher;Betrag;Description\r\n{rows}")),
        200,
    );
    assert_eq!(
        (&saved["differences"], &saved["matched"], &saved["new"]),
        (&clean["differences"], &json!(1), &json!(0))
    );

    let detail = refused(
        try_upload(&town, "", format!("{HEADER}{today},bob,,-3.00,EUR,\n{today},bob,,x,EUR,")),
        400,
        "malformed_request",
    );
    assert!(detail.to_lowercase().contains("line 3"), "{detail}");
    assert_eq!(town.count("statements"), 2);
}

#[test]
fn a_public_camt_file_is_read() {
    let Ok(file) =
        std::fs::read(harness::project_dir().join("../shared/data/statements/camt053-v02-two-statements.xml"))
    else {
        return crate::world::skipped("a camt.053 upload, which needs ../shared/data/statements");
    };
    let report = expect(try_upload(&Town::new(), "", file), 200);
    assert!(report["lines"].as_i64() >= Some(2) && report["lines"] == report["new"], "{report}");
}

#[test]
fn a_bank_with_a_statement_path_is_reconciled_by_itself_and_a_failure_has_its_cause() {
    let town = Town::new();
    let extra = format!("ow{}", "a".repeat(32));
    town.south.plant(Difference::Extra { account: "bob", voucher: &extra, amount: 9, at_ms: days_from_now(-1) });
    refused(town.admin.post("/v1/admin/participants/south/statements/fetch", &json!({})), 409, "no_statement_path");
    for (name, bank, path) in [("south", &town.south, "/statement"), ("north", &town.north, "/absent")] {
        expect(
            town.admin.put(
                &format!("/v1/admin/participants/{name}"),
                &json!({"url": bank.served.url(), "statement_path": path}),
            ),
            200,
        );
    }
    let both = || {
        Some(town.admin.list("/v1/admin/statements").unwrap())
            .filter(|all| all.len() == 2 && all.iter().all(|it| it["finished_at"].is_string()))
    };
    let failed = eventually("both runs", both).unwrap().into_iter().find(|run| run["bank"] == "north").unwrap();
    assert!(failed["status"] == "failed" && text(&failed["error"]).contains("answered"), "{failed}");
    assert_eq!(found(&open(&town)), [format!("missing_here {extra}")]);
    assert_eq!(town.count(&format!("tasks WHERE kind = 'daily_statement' AND due_at > {}", sandbox::now_ms())), 2);
}

#[test]
fn a_corrected_file_replaces_a_wrong_one_but_another_account_or_currency_is_another_line() {
    let town = Town::new();
    town.south.served.misbehave(Misbehaviour::always(Fault::DropReply));
    let id = town.begin("bank-transfers", &alice_to_bob(1_000));
    town.south.await_calls("remit", 1);
    let line =
        |day: &str, account: &str, amount: &str| upload(&town, "", &format!("{day},{account},{id},{amount},EUR,\n"));
    let unsure = format!("date,voucher,amount,currency,status\n{},{id},10.00,EUR,on hold\n", day(0));
    assert!(refused(try_upload(&town, "", unsure), 400, "malformed_request").contains("on hold"));
    assert_eq!(found(&line(&day(0), "bob", "1000.00")["differences"]), [format!("amount_differs {id}")]);
    assert_eq!(found(&line(&day(0), "bob", "10.00")["differences"]), [format!("unanswered {id}")]);
    assert_eq!(
        found(&line(&day(0), "eve", "10.00")["differences"]),
        [format!("account_differs {id}"), format!("repeated {id}")]
    );
    assert_eq!(
        upload(&town, "", &["EUR", "USD"].map(|asset| format!("{},bob,,-5.00,{asset},Fee\n", day(0))).concat())["new"],
        2
    );
}
