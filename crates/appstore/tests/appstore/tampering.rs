//! Whatever is changed in a signed payload, it is refused. `tools/fuzz` tries odd contents under a sound signature.

use appstore::Rejection;
use base64::{Engine, engine::general_purpose::STANDARD};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use sandbox::purchase;

use crate::support::*;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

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
}
