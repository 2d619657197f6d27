//! Where a header may stand, and how its names are compared and quoted.

use crate::{shown, trim};

/// Titles are read more slowly than rows are, so a file must not be all titles.
const MAX_HEADER_LINE: u32 = 1_000;
const MAX_HEADER_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Start {
    pub offset: usize,
    pub line: u32,
    pub delimiter: char,
}

/// Each line, once for each delimiter in it. The file's delimiter is the one that sets the header's names apart, so a
/// `sep=` line is just one more title.
pub fn possible_headers(text: &str) -> impl Iterator<Item = (Start, &str)> {
    let mut end = 0;
    let lines = text.split_inclusive('\n').take_while(|line| line.len() <= MAX_HEADER_BYTES);
    lines.zip(1..=MAX_HEADER_LINE).flat_map(move |(names, line)| {
        let offset = end;
        end += names.len();
        // Tab is last because it also serves as padding.
        let delimiters = [',', ';', '|', '\t'].into_iter().filter(move |&delimiter| names.contains(delimiter));
        delimiters.map(move |delimiter| (Start { offset, line, delimiter }, names))
    })
}

/// A column's name without its letter case, spacing and quotes.
pub fn key(name: &str) -> String {
    let kept = trim(name).chars().filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-' | '.' | '"'));
    kept.flat_map(char::to_lowercase).collect()
}

/// A message that starts with its place: the line, and the column by number and name.
pub fn fault(names: &[String], line: u32, index: usize, cause: &str) -> String {
    let name = names.get(index).map(|name| format!(" ({})", shown(name))).unwrap_or_default();
    format!("line {line}, column {}{name}: {cause}", index + 1)
}
