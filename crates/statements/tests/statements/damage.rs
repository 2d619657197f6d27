//! However a file is damaged, it is read within bounds or refused with its place. Nothing panics.

use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use statements::Options;

use crate::{camt, csv};

const PIECES: &[&str] = &[
    "",
    ",",
    ";",
    ".",
    "\"",
    "\n",
    "-",
    "−",
    "(",
    ")",
    ":",
    "€",
    "ü",
    "'",
    " ",
    "0",
    "99999999999999999999999999999999",
    "DR",
    "Mai",
    "T",
    "<",
    ">",
    "&",
    "<Stmt>",
    "</Ntry>",
    "\u{feff}",
    "9999-12-31",
    ",debit,credit",
    ",balance",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(53),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_is_read_within_bounds_or_refused_with_its_place(
        file in select(vec![csv::CLEAN.to_owned(), csv::GERMAN.to_owned(), camt::batch("3")]),
        edits in prop::collection::vec((any::<Index>(), 0..4_usize, select(PIECES)), 1..5),
        noise in prop::option::weighted(0.2, (any::<Index>(), any::<u8>())),
        decimals in prop::option::of(0..30_u32),
    ) {
        let mut file = file.into_bytes();
        for (at, removed, piece) in edits {
            let at = at.index(file.len());
            file.splice(at..file.len().min(at + removed), piece.bytes());
        }
        if let Some((at, byte)) = noise {
            *at.get_mut(&mut file) = byte;
        }
        match statements::read(&file, &Options { decimals, ..Options::default() }) {
            Ok(statement) => prop_assert!(statement.lines.iter().all(|line| line.amount.abs() < 1 << 53)),
            Err(message) => prop_assert!(message.starts_with("line "), "{message}"),
        }
    }
}
