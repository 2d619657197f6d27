use simulator::{Kind, Report, Weather, sweep};

fn assert_pass(kind: Kind, seeds: std::ops::Range<u64>, weather: Weather) {
    for seed in seeds {
        let report = kind.run(seed, weather);
        assert!(report.failure.is_none(), "{report}seed {seed}, {weather:?}");
    }
}

/// Runs a few seeds, and more until each sign has shown, since a change to the product changes what a seed reaches.
fn assert_pass_and_reach(kind: Kind, least: u64, mut signs: Vec<&str>, shows: fn(&Report, &str) -> bool) {
    for seed in 0..100 {
        let report = kind.run(seed, Weather::Stormy);
        assert!(report.failure.is_none(), "{report}seed {seed}");
        signs.retain(|sign| !shows(&report, sign));
        if seed + 1 >= least && signs.is_empty() {
            return;
        }
    }
    panic!("no seed reached {signs:?}");
}

fn reaches(report: &Report, sign: &str) -> bool {
    report.paths.iter().any(|(path, is_reached)| *is_reached && path.contains(sign))
}

fn simulator(arguments: &str) -> std::process::Output {
    std::process::Command::new(env!("CARGO_BIN_EXE_simulator")).args(arguments.split(' ')).output().unwrap()
}

#[test]
fn every_reply_and_balance_is_the_models_under_faults() {
    assert_pass(Kind::Short, 0..40, Weather::Stormy);
    assert_pass(Kind::Replies, 0..20, Weather::Stormy);
}

#[test]
fn every_reply_and_balance_is_the_models_with_only_races_retries_and_clock_steps() {
    assert_pass(Kind::Replies, 0..10, Weather::Calm);
}

/// In two processes, so that it also shows that nothing rests on the signing keys, the order of a hash map or the seeds
/// that used the database before.
#[test]
fn a_seed_gives_the_same_history_twice() {
    let mut signed = 0;
    let others = [(Kind::Life, 1), (Kind::Flows, 2), (Kind::Mixed, 3)];
    for (kind, seed) in others.into_iter().chain((0..8).map(|seed| (Kind::Replies, seed))) {
        let (here, arguments) = (kind.run(seed, Weather::Stormy), format!("--seed {seed} --kind {}", kind.name()));
        assert!(here.to_string().as_bytes() == simulator(&arguments).stdout, "{arguments} ran in two ways");
        signed += usize::from(kind == Kind::Replies && !here.to_string().contains("Xcode"));
    }
    assert!(signed > 0, "none of these seeds uses signatures");
}

#[test]
fn a_soak_runs_each_seed_of_its_range_once() {
    let output = simulator("--soak 3..9");
    let table = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && table.contains("0 of 6 seeds failed"), "{table}");
}

#[test]
fn lives_end_as_the_models_do_whatever_apple_lost() {
    let troubles = ["answers 429", "answers 500", "answers 503", "unreadable_page", "unreadable_payload"];
    let findings = ["missing_purchase", "missing_refund", "stale_renewal", "order_lookup", "test_notification"];
    let lives = ["grace_period", "billing_retry", "offer_redeemed", "FAMILY_SHARED", "coins.sandbox", "and has more"];
    let signs = [&troubles[..], &findings, &lives, &[r#"restore_policy: "transfer""#]].concat();
    assert_pass_and_reach(Kind::Life, 8, signs, |report, sign| report.to_string().contains(sign));
}

#[test]
fn flows_locks_webhooks_and_the_audit_ledger_keep_their_rules_under_faults() {
    let kinds = ["saga", "two_phase", "three_phase", "bank_transfer", "order"];
    let endings = kinds.map(|kind| ["committed", "rolled_back"].map(|end| format!("{kind} {end}"))).concat();
    let rare = ["after its undo", "from the queue", "stale fence", "taken twice", "passes during the run"];
    assert_pass_and_reach(Kind::Flows, 16, endings.iter().map(String::as_str).chain(rare).collect(), reaches);
}

#[test]
fn every_feature_keeps_its_rules_in_one_history() {
    let signs = vec!["takes back what was spent", "order committed", "a hold expires", "finds missing", "taken twice"];
    assert_pass_and_reach(Kind::Mixed, 4, signs, reaches);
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
