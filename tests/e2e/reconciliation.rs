//! Finding and repairing what Apple never told us.

use harness::{at_once, eventually};
use sandbox::{Behaviour, purchase};
use serde_json::{Value, json};

use crate::{
    access::{next_period, period},
    world::{World, edited, expect, refused, text},
};

const RECONCILIATIONS: &str = "/v1/admin/reconciliations";

impl World {
    /// Starts a run and waits for its end.
    pub fn run(&self, path: &str, body: impl ureq::AsSendBody) -> Value {
        let started = expect(self.admin.send("POST", path, body), 202);
        let read =
            || expect(self.admin.with("prefer", "wait=60").get(&format!("{path}/{}", text(&started["id"]))), 200);
        (0..10).map(|_| read()).find(|run| run["status"] != "running").expect("the run ends")
    }

    pub fn reconcile(&self) -> Value {
        self.run(RECONCILIATIONS, r#"{"kind": "apple"}"#)
    }

    /// Apple knows of it, and so do we.
    fn bought(&self, customer: &str, transaction: Value) -> Value {
        self.store.record(customer, &transaction, None);
        self.submit(customer, &transaction);
        transaction
    }
}

pub fn findings(run: &Value) -> Vec<(&str, bool)> {
    let differences = run["differences"].as_array().unwrap().iter();
    let mut findings: Vec<_> = differences.map(|it| (text(&it["kind"]), it["repaired"] == true)).collect();
    findings.sort();
    findings
}

#[test]
fn with_a_third_of_a_thousand_customers_notifications_dropped_one_run_repairs_all_and_a_second_finds_nothing() {
    let world = World::with_api(&[]);
    world.define("pack", json!({"credits": {"coins": 100}}));
    let customer = |index: usize| {
        let name = format!("c{index}");
        let token = json!({"appAccountToken": world.sign_up(&name)});
        let (first, pack) =
            (edited(&period("pro", -40, -10), token.clone()), edited(&purchase::consumable("pack", 1), token));
        let second = next_period(&first, 20);
        let mut life = vec![first, second.clone(), pack.clone()];
        life.extend(index.is_multiple_of(4).then(|| purchase::refund(&second)));
        life.extend(index.is_multiple_of(5).then(|| purchase::refund(&pack)));
        for (step, transaction) in life.iter().enumerate() {
            world.store.record(&name, transaction, None);
            // One buyer in fifty is never seen at all. Of the others' lost news, half is not even in Apple's feed.
            match (index.is_multiple_of(50), (index + step) % 6) {
                (true, _) | (_, 0) => drop(world.store.log_notification("DID_RENEW", None, transaction, None)),
                (_, 3) => {}
                _ => world.notify(transaction, None),
            }
        }
    };
    at_once(20, |thread| (thread..1_000).step_by(20).for_each(customer));

    let first = world.reconcile();
    assert!(
        first["status"] == "done" && first["unrepaired"] == 0 && first["repaired"].as_i64() > Some(500),
        "{}",
        first["error"]
    );
    let check = |index: usize| {
        let shown = world.customer(&format!("c{index}"));
        assert_eq!(shown["entitlements"]["pro"]["active"], !index.is_multiple_of(4), "c{index}");
        assert_eq!(shown["balances"]["coins"], if index.is_multiple_of(5) { 0 } else { 100 }, "c{index}");
    };
    at_once(20, |thread| (thread..1_000).step_by(20).for_each(check));

    let events = world.count("journal");
    let second = world.reconcile();
    assert_eq!((text(&second["status"]), findings(&second), &second["checked"]), ("done", vec![], &json!(1_000)));
    assert_eq!(world.count("journal"), events + 1);
    assert!(second["calls_to_apple"].as_i64() < Some(2_100), "a history and a status each, and the feed");
}

#[test]
fn one_account_with_many_purchases_is_walked_once() {
    let world = World::with_api(&[]);
    let packs: Vec<_> = (0..200).map(|_| purchase::consumable("pack", 1)).collect();
    world.define("pack", json!({"credits": {"coins": 1}}));
    packs.iter().for_each(|pack| world.store.record("whale", pack, None));
    world.submit_legacy("whale", &packs);
    assert_eq!(world.reconcile()["checked"], 1);
    // Two feeds, and one page from the stored cursor.
    assert_eq!(world.reconcile()["calls_to_apple"], 3);
}

#[test]
fn history_claims_nothing_and_a_lost_cancellation_is_repaired() {
    let world = World::with_api(&[]);
    let subscription = world.bought("c", purchase::subscription("basic"));
    world.store.record("c", &subscription, Some(&purchase::renewal_info(&subscription, false)));
    world.store.record("c", &purchase::non_consumable("lifetime"), None);
    assert_eq!(findings(&world.reconcile()), [("missing_purchase", true), ("stale_renewal", true)]);
    assert_eq!((world.has("c", "pro"), &world.entitlement("c", "basic")["will_renew"]), (false, &json!(false)));
    assert_eq!(world.admin.list("/v1/admin/purchases?unclaimed=true").unwrap()[0]["product_id"], "lifetime");
}

#[test]
fn a_wrong_key_or_an_outage_fails_the_run_with_its_cause_and_revokes_nothing() {
    let mut world = World::with_api(&[]);
    world.bought("c", purchase::subscription("pro"));
    world.store.set_behaviour(Behaviour { down: true, ..Behaviour::default() });
    let outage = world.reconcile();
    assert!(outage["status"] == "failed" && text(&outage["error"]).contains("did not answer"), "{outage}");

    world.store.set_behaviour(Behaviour::default());
    world.server.settings.insert("apple_key_id".into(), "MISTYPED".into());
    world.restart();
    let refusal = world.reconcile();
    assert!(refusal["status"] == "failed" && text(&refusal["error"]).contains("apple_key_id"), "{refusal}");
    assert!(world.has("c", "pro") && world.server.log().contains("run_needs_attention"));
    assert_eq!(world.admin.list(&format!("{RECONCILIATIONS}?limit=1")).unwrap()[1]["id"], outage["id"]);

    world.server.settings.remove("apple_private_key");
    world.restart();
    assert!(
        refused(world.admin.post(RECONCILIATIONS, &json!({"kind": "apple"})), 503, "setting_missing")
            .contains("is off")
    );
}

#[test]
fn what_cannot_be_read_is_reported_and_met_again_while_the_rest_go_on() {
    let world = World::with_api(&[]);
    let refunds = ["garbled", "forged", "sound"].map(|name| {
        let refund = purchase::refund(&world.bought(name, purchase::non_consumable("lifetime")));
        world.store.record(name, &refund, None);
        refund
    });
    world.submit("unknown", &purchase::non_consumable("lifetime"));
    let (garbled_account, forged_transaction) =
        (Some("garbled".into()), Some(text(&refunds[1]["transactionId"]).into()));
    let troubles = Behaviour {
        garbled_account,
        forged_transaction,
        api_rate_limit_every: 4,
        api_fail_every: 5,
        ..Behaviour::default()
    };
    world.store.set_behaviour(troubles);
    let expected = [
        ("missing_refund", true),
        ("unknown_to_apple", false),
        ("unreadable_page", false),
        ("unreadable_payload", false),
    ];
    assert_eq!(findings(&world.reconcile()), expected);
    assert_eq!(["garbled", "forged", "sound", "unknown"].map(|name| world.has(name, "pro")), [true, true, false, true]);

    world.store.set_behaviour(Behaviour::default());
    assert_eq!(
        findings(&world.reconcile()),
        [("missing_refund", true), ("missing_refund", true), ("unknown_to_apple", false)]
    );
}

#[test]
fn an_unreleased_app_is_reconciled_in_the_sandbox_without_prolonging_test_access() {
    let world = World::with_api(&[]);
    world.store.set_behaviour(Behaviour { unreleased: true, ..Behaviour::default() });
    let in_sandbox = |transaction| edited(&transaction, json!({"environment": "Sandbox"}));
    world.bought("c", in_sandbox(purchase::non_consumable("lifetime")));
    let (before, refund) = (
        world.entitlement("c", "pro"),
        purchase::refund(&world.bought("c", in_sandbox(purchase::subscription("basic")))),
    );
    world.store.record("c", &refund, None);
    let run = world.reconcile();
    assert_eq!((text(&run["status"]), findings(&run)), ("done", vec![("missing_refund", true)]));
    assert_eq!(world.entitlement("c", "pro"), before);
}

#[test]
fn the_daily_run_starts_by_itself_and_resumes_after_a_crash() {
    let mut world = World::with_api(&[]);
    let refund = purchase::refund(&world.bought("c", purchase::subscription("pro")));
    world.store.record("c", &refund, None);
    world.store.set_behaviour(Behaviour { hold: true, ..Behaviour::default() });
    eventually("the schedule", || (world.count("tasks WHERE kind = 'daily_reconciliation'") == 1).then_some(()))
        .unwrap();
    world.execute("UPDATE tasks SET due_at = 0 WHERE kind = 'daily_reconciliation'");
    eventually("the first call", || (world.store.api_calls() > 0).then_some(())).unwrap();
    world.restart();
    world.store.set_behaviour(Behaviour::default());
    let done = eventually("the end", || world.events("reconciliation.").pop()).unwrap();
    assert_eq!(
        (text(&done["type"]), &done["data"]["repaired"], world.has("c", "pro")),
        ("reconciliation.done", &json!(1), false)
    );
}

#[test]
fn replaying_periods_that_follow_each_other_tells_of_no_expiry() {
    let world = World::with_api(&[("credits_since", "2001-01-01T00:00:00Z")]);
    let first = edited(&period("pro", -70, -40), json!({"appAccountToken": world.sign_up("c")}));
    let second = next_period(&first, -10);
    for period in [&first, &second, &next_period(&second, 20)] {
        world.store.record("c", period, None);
        world.store.log_notification("DID_RENEW", None, period, None);
    }
    world.reconcile();
    assert_eq!(world.event_types("purchase."), ["purchase.granted", "purchase.renewed", "purchase.renewed"]);
}
