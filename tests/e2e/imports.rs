//! Moving in from an earlier system.

use sandbox::purchase;
use serde_json::json;

use crate::{
    access::{next_period, period},
    reconciliation::findings,
    world::{World, days_from_now, edited, refused, text},
};

const IMPORTS: &str = "/v1/admin/imports";

#[test]
fn an_import_brings_access_and_balances_quietly_and_a_second_changes_nothing() {
    let world = World::with_api(&[]);
    world.define("pro", json!({"entitlements": ["pro"], "credits": {"coins": 10}}));
    world.define("pack", json!({"credits": {"coins": 100}}));
    let mut periods = vec![period("pro", -750, -720)];
    (1..=25).for_each(|month| periods.push(next_period(periods.last().unwrap(), -720 + 30 * month - 1)));
    let pack = edited(&purchase::consumable("pack", 1), json!({"purchaseDate": days_from_now(0) - 3_600_000}));
    let siblings = purchase::non_consumable("lifetime");
    periods.iter().chain([&pack, &siblings]).for_each(|transaction| world.store.record("family", transaction, None));
    let (first, second) = (text(&periods[3]["transactionId"]), text(&siblings["transactionId"]));

    let clean = format!(
        "customer_id,transaction_id,balance:coins\nelder,{first},250\nyounger,{second},\ndebtor,,-5\nlost,123,\n"
    );
    let run = world.run(IMPORTS, clean);
    assert_eq!((text(&run["status"]), &run["checked"], &run["total"]), ("done", &json!(4), &json!(4)));
    assert_eq!((findings(&run), &run["differences"][0]["line"]), (vec![("unknown_to_apple", false)], &json!(5)));
    assert_eq!(
        ["elder", "younger"].map(|name| world.entitlement(name, "pro")["product_id"].take()),
        ["pro", "lifetime"]
    );
    world.notify(&pack, None);
    assert_eq!(["elder", "debtor"].map(|name| world.customer(name)["balances"]["coins"].take()), [250, -5]);
    assert_eq!(world.event_types("purchase.").len(), 2, "only what is in force is news");

    let (events, elder) = (world.count("journal"), world.customer("elder"));
    let as_saved = format!(
        "\u{feff}Subscribers;;\r\n\r\nCustomer ID;Balance:coins;Transaction ID\r\nelder;250;{first}\r\nyounger;;{second}\r\n"
    );
    assert!(findings(&world.run(IMPORTS, as_saved)).is_empty());
    assert_eq!((world.count("journal"), world.customer("elder"), world.count("import_rows")), (events + 1, elder, 0));
    assert_eq!(
        findings(&world.run(IMPORTS, "customer_id,balance:coins\nelder,300\n")),
        [("opening_balance_differs", false)]
    );
}

#[test]
fn a_file_that_a_spreadsheet_has_damaged_is_refused_by_line_and_nothing_is_stored() {
    let world = World::with_api(&[]);
    for row in ["c,2E+15,1".to_owned(), "c,5,1.000".into(), format!("{},5,1", "c".repeat(129))] {
        let file = format!("customer_id,transaction_id,balance:coins\nsound,7,1\n{row}\n");
        let detail = refused(world.admin.send("POST", IMPORTS, file), 400, "malformed_request");
        assert!(detail.to_lowercase().contains("line 3"), "{detail}");
    }
    assert_eq!(world.count("runs") + world.count("customers"), 0);
}
