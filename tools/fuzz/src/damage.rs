//! Changes an input in one of the ways that keep most of its structure.

use std::{ops::Range, sync::LazyLock};

use fastrand::Rng;
use serde_json::Value;

/// The edges of 32 and 64 bits, of amounts, and of time in milliseconds.
const NUMBERS: &str = "0 1 -1 2 13 255 1000 1001 65536 100000 2147483648 4294967295 4294967296 9007199254740991 \
    -9007199254740991 9007199254740992 253402207200000 -253402207200000 9223372036854775807 -9223372036854775808 \
    18446744073709551615 99999999999999999999999999999999 1e300 1e999 0.5";
const JSON: &str = r#"null true false [] {} [[]] [null] "" "\u0000" "a\u0000" "\ud800" "\n" "é" {"$reply":"/0"}"#;
const PIECES: &str = ",|;|.|\"|'|\n|\r|\t| |-|−|(|)|:|/|%|%00|%ff|%2F|€|ü|İ|\0|\u{feff}|\\u0000|<|>|&|&#1;|[|{\"a\":|\
    <a>|DR|Mai|T|9999-12-31|0000-01-01|-009999-01-01|9999-12-31T23:59:59Z|1970-01-01T00:00:00Z|system:|customer:|\
    erased-|,debit,credit|,balance";
/// Deep enough to overflow the stack of a parser that has no limit.
const MAX_REPEATED_BYTES: usize = 60_000;

/// The names of fields and parameters in `openapi.json`, and the values that it lists.
static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    fn collect(json: &Value, words: &mut Vec<String>) {
        let listed = json["enum"].as_array().into_iter().flatten().chain([&json["const"], &json["name"]]);
        words.extend(listed.filter_map(Value::as_str).map(String::from));
        words.extend(json["properties"].as_object().into_iter().flat_map(|fields| fields.keys().cloned()));
        let fields = json.as_object().into_iter().flat_map(|fields| fields.values());
        fields.chain(json.as_array().into_iter().flatten()).for_each(|child| collect(child, words));
    }
    let mut words = Vec::new();
    collect(&::app::openapi(), &mut words);
    words.sort();
    words.dedup();
    words
});

/// `seeds` lend words and lines.
pub fn damage(input: &[u8], seeds: &[Vec<u8>], seed: u64) -> Vec<u8> {
    let random = &mut Rng::with_seed(seed);
    let (at, other) = (random.usize(..=input.len()), &seeds[random.usize(..seeds.len())]);
    let (word, span) = (word_near(input, at, is_in_word), at..input.len().min(at + random.usize(1..40)));
    let (number, piece) = (pick(random, NUMBERS, ' '), pick(random, PIECES, '|'));
    let name = &WORDS[random.usize(..WORDS.len())];
    let value = match random.u8(..10) {
        0..3 => number.into(),
        3..7 => pick(random, JSON, ' ').into(),
        7..9 => format!("{name:?}"),
        _ => {
            // Around serde's limit, since what is stored is wrapped in a few more levels.
            let depth = random.usize(115..135);
            "[".repeat(depth) + &"]".repeat(depth)
        }
    };
    let borrowed =
        |from: &[u8], random: &mut Rng, fits| from[word_near(from, random.usize(..=from.len()), fits)].to_vec();
    let after =
        |byte| input[at..].iter().position(|it| *it == byte).map_or(at..at, |found| at + found + 1..at + found + 1);
    let (place, new): (Range<usize>, Vec<u8>) = match random.u8(..16) {
        0..=2 => (word_near(input, at, |byte| byte.is_ascii_digit()), number.into()),
        3 => (word, name.clone().into()),
        4 => (word, borrowed(input, random, is_in_word)),
        5 => (word, borrowed(other, random, is_in_word)),
        6 => (word, piece.into()),
        7 => (word.end..word.end, piece.into()),
        8 | 9 => (value_near(input, at), value.into()),
        10 => (after(b'{'), format!("{name:?}:{value},").into()),
        11 => (after(b'?'), format!("{name}={number}&").into()),
        12 => (after(b'\n'), [borrowed(other, random, |byte| byte != b'\n'), b"\n".into()].concat()),
        13 => (span, Vec::new()),
        14 => (at..input.len().min(at + 1), vec![random.u8(..)]),
        _ => {
            let part = if random.bool() { piece.as_bytes() } else { &input[span] };
            (at..at, part.repeat((MAX_REPEATED_BYTES >> random.u8(..12)) / part.len().max(1)))
        }
    };
    [&input[..place.start], &new, &input[place.end..]].concat()
}

fn pick(random: &mut Rng, choices: &'static str, separator: char) -> &'static str {
    random.choice(choices.split(separator).collect::<Vec<_>>()).unwrap_or_default()
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.@".contains(&byte)
}

/// The first run of fitting bytes that ends after `at`.
fn word_near(input: &[u8], at: usize, fits: fn(u8) -> bool) -> Range<usize> {
    let inside = at + input[at..].iter().take_while(|byte| !fits(**byte)).count();
    let before = input[..inside].iter().rev().take_while(|byte| fits(**byte)).count();
    inside - before..inside + input[inside..].iter().take_while(|byte| fits(**byte)).count()
}

/// The value of the next JSON field.
fn value_near(input: &[u8], at: usize) -> Range<usize> {
    let start = input[at..].windows(2).position(|pair| pair == b"\":").map_or(at, |found| at + found + 2);
    let mut values = serde_json::Deserializer::from_slice(&input[start..]).into_iter::<Value>();
    values.next();
    start..start + values.byte_offset()
}
