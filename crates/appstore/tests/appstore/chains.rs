use appstore::Rejection::*;
use sandbox::{Flaw, Signer, now_ms, purchase};
use serde_json::json;

use crate::support::*;

const NEW_YEAR_2020_MS: i64 = 1_577_836_800_000;
const NEW_YEAR_2021_MS: i64 = 1_609_459_200_000;

fn genuine(signer: &Signer) -> String {
    signer.sign(&purchase::subscription("pro"))
}

#[test]
fn the_rate_limit_stops_only_unknown_chains() {
    let mut memory = Memory::default();
    submit(&genuine(&APPLE), &mut memory).unwrap();
    memory.refuse_unknown = true;
    submit(&genuine(&APPLE), &mut memory).unwrap();

    let rotated = genuine(&APPLE.with_new_leaf());
    assert_eq!(submit(&rotated, &mut memory), Err(TooManyNewChains));
    memory.refuse_unknown = false;
    submit(&rotated, &mut memory).unwrap();
    assert_eq!(memory.chains.len(), 2);
}

#[test]
fn forgeries_under_the_genuine_chain_draw_on_the_rate_limit_once() {
    let (forged, mut memory) = (genuine(&APPLE.with_flaw(Flaw::ForgedSignature)), Memory::default());
    for _ in 0..3 {
        assert_refused(submit(&forged, &mut memory), InvalidSignature, "forged");
    }
    assert_eq!(memory.admissions, 1);
}

#[test]
fn a_chain_learnt_under_one_root_is_not_trusted_under_the_next() {
    let (next, mut memory) = (Signer::new(), Memory::default());
    submit(&genuine(&APPLE), &mut memory).unwrap();
    let mut verify = |jws: &str| trusting(&next, false).transaction(jws, now_ms(), &mut memory);
    assert_refused(verify(&genuine(&APPLE)), InvalidSignature, "another root");

    let mut regrafted = x5c(&genuine(&APPLE));
    regrafted[2] = next.root_base64();
    let jws = unsigned(&regrafted, &purchase::subscription("pro"));
    assert_refused(verify(&jws), InvalidSignature, "not signed by the trusted root");
}

#[test]
fn a_strangers_leaf_cannot_borrow_the_genuine_intermediate() {
    let mut chain = x5c(&genuine(&APPLE));
    chain[0] = x5c(&genuine(&Signer::new())).remove(0);
    let mut memory = Memory::default();
    let result = submit(&unsigned(&chain, &purchase::subscription("pro")), &mut memory);
    assert_refused(result, InvalidSignature, "not signed by the intermediate");
    assert!(memory.chains.is_empty());
}

#[test]
fn a_known_chain_is_still_judged_at_each_signed_date() {
    let (old, mut memory) = (APPLE.with_flaw(Flaw::ExpiredLeaf), Memory::default());
    let mut at =
        |ms: i64| submit(&old.sign(&edited(purchase::subscription("pro"), json!({ "signedDate": ms }))), &mut memory);
    at(NEW_YEAR_2020_MS).unwrap();
    at(NEW_YEAR_2021_MS).unwrap();
    assert_refused(at(NEW_YEAR_2020_MS - 1), InvalidSignature, "not yet valid");
    assert_refused(at(NEW_YEAR_2021_MS + 1), InvalidSignature, "expired");
    assert_eq!(memory.admissions, 1);
}

#[test]
fn a_damaged_memory_is_repaired() {
    let mut memory = Memory::default();
    submit(&genuine(&APPLE), &mut memory).unwrap();
    let sound = memory.chains.clone();
    memory.chains.values_mut().for_each(|chain| chain.leaf_key.truncate(10));
    submit(&genuine(&APPLE), &mut memory).unwrap();
    assert_eq!(memory.chains, sound);
}
