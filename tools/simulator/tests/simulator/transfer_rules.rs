//! What a transfer's request may hold, at each limit and one past it.

use serde_json::{Value, json};

use crate::{
    books::{act, books, hold, make, open, pay},
    each, edited,
    rig::{body, request},
};

const MAX: i64 = (1 << 53) - 1;
const MALFORMED: &str = "malformed_request";

fn one_coin_with(fields: Value) -> Value {
    edited(pay("mint", "till", 1), fields)
}

#[test]
fn each_limit_of_a_transfer_is_exact() {
    type OfSize = fn(usize) -> Value;
    let limits: [(usize, OfSize); 6] = [
        (MAX as usize, |units| pay("well", "safe", units as i64)),
        (100, |count| json!({"legs": vec![pay("mint", "till", 1); count]})),
        (366 * 86_400_000, |ms| one_coin_with(json!({"hold": {"expires_in_ms": ms}}))),
        (255, |count| one_coin_with(json!({"reference": "é".repeat(count)}))),
        (8_192, |bytes| one_coin_with(json!({"metadata": {"m": "x".repeat(bytes - r#"{"m":""}"#.len())}}))),
        (200, |count| {
            one_coin_with(
                json!({"if_version": (0..count).map(|n| (format!("customer:{n}:coins"), 0)).collect::<Value>()}),
            )
        }),
    ];
    books(async |rig| {
        open(rig, "well", true).await;
        open(rig, "safe", false).await;
        for (limit, transfer) in limits {
            assert_eq!(make(rig, transfer(limit + 1)).await["code"], MALFORMED, "{limit}");
            assert_eq!(make(rig, transfer(limit)).await["code"], Value::Null, "{limit}");
        }
    });
}

#[test]
fn a_malformed_transfer_names_its_fault() {
    books(async |rig| {
        for (transfer, words) in [
            (json!({"legs": []}), "`legs`"),
            (one_coin_with(json!({"amount": 0})), "a whole number from 1 to 9007199254740991"),
            (one_coin_with(json!({"hold": {"expires_in_ms": 0}})), "`expires_in_ms`"),
            (one_coin_with(json!({"reference": "a\0"})), "`reference`"),
            (one_coin_with(json!({"metadata": [1]})), "`metadata`"),
            (one_coin_with(json!({"idempotency_key": "k"})), "`idempotency_key`"),
        ] {
            let problem = make(rig, transfer).await;
            assert!(problem["code"] == MALFORMED && problem["detail"].as_str().unwrap().contains(words), "{problem}");
        }
    });
}

#[test]
fn a_step_of_a_flow_takes_no_key_hold_or_dry_run_of_its_own() {
    books(async |rig| {
        for own in [json!({"idempotency_key": "k"}), json!({"hold": {"expires_in_ms": 1}}), json!({"dry_run": false})] {
            let saga = json!({"kind": "saga", "steps": [{"transfer": one_coin_with(own)}]});
            assert_eq!(rig.ask("POST /v1/transactions", saga).await["code"], MALFORMED);
        }
    });
}

#[test]
fn partial_amounts_are_one_a_leg_none_negative_and_not_all_zero() {
    books(async |rig| {
        let legs = json!({"legs": [pay("mint", "till", 5), pay("mint", "till", 5)]});
        let held = make(rig, edited(hold("mint", "till", 5), legs)).await;
        for amounts in [json!([0, 0]), json!([-1, 2]), json!([MAX + 1, 1]), json!([1])] {
            assert_eq!(act(rig, &held, "commit", json!({"amounts": amounts})).await["code"], MALFORMED, "{amounts}");
        }
        let committed = act(rig, &held, "commit", json!({"amounts": [0, 2]})).await;
        assert_eq!(each(&committed["legs"], "amount"), json!([0, 2]));
    });
}

#[test]
fn a_refused_reversal_says_how_much_is_left() {
    books(async |rig| {
        let paid = make(rig, pay("mint", "till", 10)).await;
        act(rig, &paid, "reverse", json!({"amount": 3})).await;
        assert_eq!(
            act(rig, &paid, "reverse", json!({"amount": 8})).await["detail"],
            "Only 7 of 10 is left to reverse."
        );
    });
}

#[test]
fn no_caller_pays_into_what_mirrors_a_bank_or_a_shelf() {
    books(async |rig| {
        for purpose in ["bank", "stock", "supply"] {
            let refusal = make(rig, pay("mint", &format!("system:{purpose}:x:coins"), 1)).await;
            assert_eq!(refusal["code"], "reserved_account");
        }
        assert_eq!(make(rig, pay("mint", "system:fees:coins", 1)).await["code"], "unknown_account");
    });
}

#[test]
fn only_our_own_account_names_may_be_longer_than_an_id_and_only_by_their_parts() {
    books(async |rig| {
        let (id, too_long) = ("x".repeat(128), "x".repeat(129));
        let system = |bytes| format!("system:{}", format!("{id}:").repeat(8))[..bytes].to_owned();
        for (name, code) in [
            (id.clone(), json!("not_found")),
            (too_long.clone(), json!(MALFORMED)),
            (format!("{id}:{id}"), json!(MALFORMED)),
            (format!("customer:{id}:{id}"), Value::Null),
            (format!("customer:{too_long}:coins"), json!(MALFORMED)),
            (format!("customer:ann:{too_long}"), json!(MALFORMED)),
            (format!("system:{too_long}"), json!(MALFORMED)),
            (system(1_024), json!("not_found")),
            (system(1_025), json!(MALFORMED)),
        ] {
            assert_eq!(rig.get(&format!("/v1/accounts/{name}")).await["code"], code, "{name}");
        }
    });
}

#[test]
fn an_account_is_opened_again_only_with_the_same_values_and_never_under_a_reserved_name() {
    books(async |rig| {
        assert_eq!(open(rig, "till", false).await["id"], "till");
        assert_eq!(open(rig, "till", true).await["code"], "account_exists");
        assert_eq!(rig.ask("PUT /v1/accounts/till", json!({"asset": "gems"})).await["code"], "account_exists");
        for id in ["customer:ann", "system:fees"] {
            assert_eq!(open(rig, id, false).await["code"], "reserved_account");
        }
    });
}

#[test]
fn a_batch_has_at_most_five_thousand_items() {
    books(async |rig| {
        for (count, status) in [(5_000, 200), (5_001, 413), (5_002, 413)] {
            // Malformed items are answered soonest.
            let batch = format!(r#"{{"transfers": [{}0]}}"#, "0,".repeat(count - 1));
            assert_eq!(rig.send(request("POST /v1/transfers/batch", &[], batch)).await.status(), status);
        }
    });
}

#[test]
fn a_batch_may_be_larger_than_other_bodies() {
    books(async |rig| {
        for (length, code) in [(16 << 20, Value::Null), ((16 << 20) + 1, json!("body_too_large"))] {
            let batch =
                request("POST /v1/transfers/batch", &[("content-length", &length.to_string())], r#"{"transfers": []}"#);
            assert_eq!(body(&rig.send(batch).await)["code"], code);
        }
    });
}

#[test]
fn a_malformed_commit_leaves_its_key_free() {
    books(async |rig| {
        let line =
            format!("POST /v1/transfers/{}/commit", make(rig, hold("mint", "till", 5)).await["id"].as_str().unwrap());
        for (amounts, status) in [(json!([1, 1]), 400), (json!([1]), 200)] {
            let commit = request(&line, &[("idempotency-key", "k")], json!({"amounts": amounts}));
            assert_eq!(rig.send(commit).await.status(), status);
        }
    });
}

#[test]
fn a_transfer_under_a_fence_that_holds_no_lock_is_refused() {
    books(async |rig| {
        let fenced = one_coin_with(json!({"fence": {"lock": "till", "token": 1}}));
        assert_eq!(make(rig, fenced).await["code"], "stale_fence");
    });
}

#[test]
fn a_write_with_a_query_that_would_be_ignored_is_refused() {
    books(async |rig| {
        let refusal = rig.ask("POST /v1/transfers?dry_run=true", pay("mint", "till", 1)).await;
        assert!(refusal["detail"].as_str().is_some_and(|detail| detail.contains("dry_run")), "{refusal}");
        assert_eq!(rig.get("/v1/accounts/till").await["balance"], 0);
    });
}
