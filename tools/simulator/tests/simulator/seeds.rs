use simulator::{Report, Weather, flows, life, run, sweep};

fn assert_pass(seeds: std::ops::Range<u64>, weather: Weather) {
    for seed in seeds {
        let report = run(seed, weather);
        assert!(report.failure.is_none(), "{report}seed {seed}, {weather:?}");
    }
}

/// Runs a few seeds, and more until each sign has shown, since a change to the product changes what a seed reaches.
fn assert_pass_and_reach(run: fn(u64, Weather) -> Report, mut signs: Vec<&str>, shows: fn(&Report, &str) -> bool) {
    for seed in 0..60 {
        let report = run(seed, Weather::Stormy);
        assert!(report.failure.is_none(), "{report}seed {seed}");
        signs.retain(|sign| !shows(&report, sign));
        if seed >= 7 && signs.is_empty() {
            return;
        }
    }
    panic!("no seed reached {signs:?}");
}

#[test]
fn every_reply_and_balance_is_the_models_under_faults() {
    assert_pass(0..20, Weather::Stormy);
}

#[test]
fn every_reply_and_balance_is_the_models_with_only_races_retries_and_clock_steps() {
    assert_pass(0..10, Weather::Calm);
}

/// In two processes, so that it also shows that nothing rests on the signing keys or the order of a hash map.
#[test]
fn a_seed_gives_the_same_history_twice() {
    let mut signed = 0;
    for seed in 0..8 {
        let here = run(seed, Weather::Stormy).to_string();
        let there = std::process::Command::new(env!("CARGO_BIN_EXE_simulator")).arg(format!("--seed={seed}")).output();
        assert!(here.as_bytes() == there.unwrap().stdout, "seed {seed} ran in two ways");
        signed += usize::from(!here.contains("Xcode"));
    }
    assert!(signed > 0, "none of these seeds uses signatures");
}

#[test]
fn lives_end_as_the_models_do_whatever_apple_lost() {
    let troubles = ["answers 429", "answers 500", "answers 503", "unreadable_page", "unreadable_payload"];
    let findings = ["missing_purchase", "missing_refund", "stale_renewal", "order_lookup", "test_notification"];
    let lives = ["grace_period", "billing_retry", "offer_redeemed", "FAMILY_SHARED", "coins.sandbox", "and has more"];
    let signs = [&troubles[..], &findings, &lives, &[r#"restore_policy: "transfer""#]].concat();
    assert_pass_and_reach(life::run, signs, |report, sign| report.to_string().contains(sign));
}

#[test]
fn a_life_gives_the_same_history_twice() {
    let there = std::process::Command::new(env!("CARGO_BIN_EXE_simulator")).args(["--life", "--seed=1"]).output();
    assert!(life::run(1, Weather::Stormy).to_string().as_bytes() == there.unwrap().stdout);
}

#[test]
fn flows_locks_webhooks_and_the_audit_ledger_keep_their_rules_under_faults() {
    let kinds = ["saga", "two_phase", "three_phase", "bank_transfer", "order"];
    let endings = kinds.map(|kind| ["committed", "rolled_back"].map(|end| format!("{kind} {end}"))).concat();
    let rare = ["after its undo", "from the queue", "stale fence", "taken twice", "passes during the run"];
    assert_pass_and_reach(flows::run, endings.iter().map(String::as_str).chain(rare).collect(), |report, sign| {
        report.paths.iter().any(|(path, is_reached)| *is_reached && path.contains(sign))
    });
}

#[test]
fn flows_give_the_same_history_twice() {
    let there = std::process::Command::new(env!("CARGO_BIN_EXE_simulator")).args(["--flows", "--seed=2"]).output();
    assert!(flows::run(2, Weather::Stormy).to_string().as_bytes() == there.unwrap().stdout);
}

fn assert_swept(kinds: Vec<&'static str>, most: usize) {
    for kind in kinds {
        let faults = sweep::sweep(kind, most).unwrap_or_else(|history| panic!("{history}"));
        assert!(faults > 0, "{kind} made no port calls");
    }
}

#[test]
fn a_sample_of_faults_and_a_retry_end_as_the_clean_run_does() {
    assert_swept(sweep::kinds(), 2);
}

#[test]
fn a_sample_of_faults_in_support_and_in_runs_end_as_the_clean_run_does() {
    assert_swept(sweep::life_kinds(), 2);
}

#[test]
fn a_sample_of_faults_in_flows_and_locks_end_as_the_clean_run_does() {
    assert_swept(sweep::flow_kinds(), 1);
}
