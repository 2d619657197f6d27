//! Random bytes rarely get past the first check, so these damage inputs that are otherwise sound.

use appstore::{
    Rejection, Root,
    legacy::{Verdict, read_reply},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use sandbox::purchase;
use serde_json::{Value, json};

use crate::support::*;

fn any_json() -> impl Strategy<Value = Value> {
    let extremes = vec![json!(i64::MIN), json!(u64::MAX), json!(1e300), json!(""), json!("-9223372036854775808")];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<String>().prop_map(Value::from),
        prop::sample::select(extremes),
    ];
    leaf.prop_recursive(1, 4, 2, |inner| {
        prop_oneof![inner.clone().prop_map(|it| json!([it])), inner.prop_map(|it| json!({ "bundleId": it }))]
    })
}

/// Replaces one member of an object, or a member of that member.
fn damage(object: &mut Value, path: &[Index], with: Value) {
    match (object.as_object_mut(), path) {
        (Some(members), [first, rest @ ..]) => {
            let index = first.index(members.len());
            damage(members.values_mut().nth(index).unwrap(), rest, with);
        }
        _ => *object = with,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn noise_is_refused(text in "[a-zA-Z0-9._é-]{0,40}", bytes in any::<Vec<u8>>()) {
        prop_assert!(submit(&text, &mut Memory::default()).is_err());
        prop_assert!(trusting(&APPLE, true).notification(&text, 0, &mut Memory::default()).is_err());
        prop_assert!(Root::from_der(&bytes).is_err());
        prop_assert!(matches!(read_reply(&bytes, 0), Verdict::Retry(_)));
    }

    #[test]
    fn one_changed_character_is_refused(at: Index, with: char) {
        let mut jws = APPLE.sign(&purchase::subscription("pro"));
        let at = at.index(jws.len());
        prop_assume!(!jws[at..].starts_with(with));
        jws.replace_range(at..=at, with.encode_utf8(&mut [0; 4]));
        prop_assert!(submit(&jws, &mut Memory::default()).is_err());
    }

    #[test]
    fn a_damaged_certificate_is_never_learnt(which in 0..3usize, at: Index, flip in 1..=u8::MAX, cut: bool) {
        let payload = purchase::subscription("pro");
        let mut chain = x5c(&APPLE.sign(&payload));
        let mut der = STANDARD.decode(&chain[which]).unwrap();
        let at = at.index(der.len());
        if cut { der.truncate(at) } else { der[at] ^= flip }
        chain[which] = STANDARD.encode(der);
        let mut memory = Memory::default();
        let result = submit(&unsigned(&chain, &payload), &mut memory);
        prop_assert!(matches!(result, Err(Rejection::InvalidSignature(_))));
        // A root is known by its key, and the rest of the sender's copy is ignored.
        if which == 2 {
            submit(&APPLE.sign(&payload), &mut memory).unwrap();
        }
        prop_assert_eq!(memory.chains.len(), usize::from(which == 2));
    }

    #[test]
    fn odd_fields_never_change_the_app(layer in 0..3usize, path: [Index; 2], with in any_json()) {
        let transaction = edited(purchase::refund(&purchase::offer_code("pro")), json!({ "environment": "Xcode" }));
        let mut layers = [purchase::renewal_info(&transaction, true), transaction];
        if let Some(inner) = layers.get_mut(layer) {
            damage(inner, &path[..1], with.clone());
        }
        let mut payload = APPLE.notification_payload("REFUND", None, &layers[1], Some(&layers[0]));
        if layer == 2 {
            damage(&mut payload, &path, with);
        }
        match trusting(&APPLE, true).notification(&unsigned(&[], &payload), i64::MIN, &mut Memory::default()) {
            Ok(read) => prop_assert_eq!(read.bundle_id, sandbox::BUNDLE_ID),
            Err(why) => prop_assert!(why.to_string().ends_with('.')),
        }
    }

    #[test]
    fn an_odd_legacy_purchase_is_never_a_final_refusal(at: Index, with in any_json()) {
        let mut entry = json!({
            "transaction_id": "2", "original_transaction_id": "1", "product_id": "a", "quantity": "1",
            "purchase_date_ms": "5", "expires_date_ms": "6", "cancellation_date_ms": "7", "auto_renew_status": "1",
        });
        damage(&mut entry, &[at], with);
        let reply = json!({
            "status": 0, "environment": "Sandbox",
            "receipt": { "bundle_id": "a", "in_app": [entry] }, "pending_renewal_info": [entry],
        });
        let verdict = read_reply(reply.to_string().as_bytes(), i64::MAX);
        prop_assert!(matches!(verdict, Verdict::Valid(_) | Verdict::Retry(_)));
    }
}
