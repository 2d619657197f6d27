//! Each target, on its seeds and on a fixed series of damaged copies.

use std::{panic::catch_unwind, thread};

use fuzz::{STACK_BYTES, Target, damage};

fn run(target: &Target, input: &[u8]) -> bool {
    catch_unwind(|| target.run(input)).unwrap_or_else(|_| panic!("the input was {}", input.escape_ascii()))
}

fn survives(name: &'static str, cases: usize) {
    let (target, test) = (Target::named(name), thread::Builder::new().stack_size(STACK_BYTES));
    let work = move || {
        let seeds = (target.seeds)();
        let refused: Vec<_> =
            seeds.iter().filter(|seed| !run(target, seed)).map(|seed| String::from_utf8_lossy(seed)).collect();
        assert!(refused.is_empty(), "these seeds are not sound: {refused:?}");
        for case in 0..cases {
            let once_more = |input: Vec<u8>, round| damage(&input, &seeds, (case * 3 + round) as u64);
            run(target, &(0..=case / seeds.len() % 3).fold(seeds[case % seeds.len()].clone(), once_more));
        }
    };
    thread::scope(|scope| test.spawn_scoped(scope, work).unwrap().join().unwrap());
}

#[test]
fn every_route_accepts_a_request_of_some_story() {
    assert_eq!(fuzz::routes_without_a_seed(), [""; 0]);
}

#[test]
fn signed_payloads() {
    survives("jws", 600);
}

#[test]
fn certificates() {
    survives("certificates", 300);
}

#[test]
fn apple_replies() {
    survives("apple_replies", 2_000);
}

#[test]
fn cursors() {
    survives("cursors", 60);
}

#[test]
fn statements() {
    survives("statements", 2_000);
}

#[test]
fn imports() {
    survives("imports", 2_000);
}

#[test]
fn requests() {
    survives("requests", 500);
}

/// PostgreSQL cannot store one, and random damage would seldom try every field.
#[test]
fn a_nul_in_any_json_text_stays_out_of_the_database() {
    let target = Target::named("requests");
    for story in (target.seeds)() {
        for at in (3..story.len()).filter(|at| story[..*at].ends_with(b"\":\"")) {
            run(target, &[&story[..at], br"\u0000", &story[at..]].concat());
        }
    }
}
