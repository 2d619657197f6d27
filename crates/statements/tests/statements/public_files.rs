//! Published camt.053 samples. They live beside the workspace, in `../shared/data`; without it these tests say so and
//! pass.

use std::{io::Write, path::Path};

use jiff::civil::date;
use statements::Statement;

use crate::{amounts, assert_notes, read};

fn sample(name: &str) -> Option<Statement> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/statements");
    if !directory.is_dir() {
        // Written directly, because the harness hides what a passing test prints.
        let _ = writeln!(std::io::stderr(), "skipped: the sample statements are absent from {}", directory.display());
        return None;
    }
    Some(read(std::fs::read(directory.join(name)).unwrap()))
}

#[test]
fn two_chained_statements_add_up() {
    let Some(statement) = sample("camt053-v02-two-statements.xml") else { return };
    assert_eq!(amounts(&statement), [885, -700]);
    for (line, reference) in statement.lines.iter().zip(["000000001", "000000002"]) {
        assert!(line.text.contains(reference), "{line:?}");
        assert_eq!((line.account.as_deref(), line.asset.as_str()), (Some("NL26VAYB8060476890"), "EUR"));
    }
    assert_notes(&statement, &[]);
}

#[test]
fn extra_decimals_are_exact_and_the_wrong_balance_is_noted() {
    let Some(statement) = sample("camt053-v02-extra-decimals.xml") else { return };
    assert_eq!(amounts(&statement), [885]);
    assert!(statement.notes[0].ends_with("18.15 EUR plus entries of 8.85 EUR is not the closing balance 27.05 EUR"));
}

#[test]
fn version_8_is_read_and_its_mixed_currencies_are_noted() {
    let Some(statement) = sample("camt053-v08-unbalanced.xml") else { return };
    assert_eq!(amounts(&statement), [885]);
    assert_eq!(statement.lines[0].booked_on, date(2014, 12, 31));
    assert!(statement.lines[0].text.contains("MUELL/FINP/RA12345"));
    assert_notes(&statement, &["mixes EUR and SEK", "one page of several"]);
}
