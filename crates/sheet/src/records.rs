//! Splits text, whose lines end in `\n`, into records that know their line.

use crate::trim;

/// A spreadsheet's own limit. An empty cell takes one byte in a file, and many more in memory.
const MAX_CELLS: usize = 16_384;

pub struct Record {
    pub line: u32,
    pub cells: Vec<String>,
}

enum Quoting {
    CellStart,
    Bare,
    Open,
    JustClosed,
    Closed,
}

pub fn unify_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Drops the padding before cells and checks their quotes. The `csv` crate does neither: it takes a padded quote for
/// text, and lets an unclosed one swallow the rows below.
pub fn tidy(text: &str, delimiter: char, first_line: u32) -> Result<String, String> {
    let unclosed = |(line, column): (u32, usize)| {
        format!(
            "line {line}, column {column}: a quote is not closed at the end of its cell; close it or remove it, and \
             double any quote inside the cell"
        )
    };
    let mut tidied = String::with_capacity(text.len());
    let (mut line, mut column) = (first_line, 1);
    let mut opened = (line, column);
    let mut state = Quoting::CellStart;
    for c in text.chars() {
        line = line.saturating_add(u32::from(c == '\n'));
        state = match state {
            Quoting::Open if c == '"' => Quoting::JustClosed,
            Quoting::Open => Quoting::Open,
            Quoting::JustClosed if c == '"' => Quoting::Open,
            _ if c == '\n' || c == delimiter => {
                column = if c == '\n' { 1 } else { column + 1 };
                if column > MAX_CELLS {
                    return Err(format!(
                        "line {line}: the row has more than {MAX_CELLS} cells; remove the unused ones"
                    ));
                }
                Quoting::CellStart
            }
            Quoting::CellStart if c.is_whitespace() => continue,
            Quoting::CellStart if c == '"' => {
                opened = (line, column);
                Quoting::Open
            }
            Quoting::CellStart | Quoting::Bare => Quoting::Bare,
            Quoting::JustClosed | Quoting::Closed if c.is_whitespace() => Quoting::Closed,
            Quoting::JustClosed | Quoting::Closed => return Err(unclosed(opened)),
        };
        tidied.push(c);
    }
    if matches!(state, Quoting::Open) { Err(unclosed(opened)) } else { Ok(tidied) }
}

/// The records that hold anything, with their cells trimmed.
pub fn split(text: &str, delimiter: char, first_line: u32) -> impl Iterator<Item = Result<Record, String>> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter as u8)
        .from_reader(text.as_bytes());
    reader.into_records().filter_map(move |record| {
        let record = match record {
            Ok(record) => record,
            Err(error) => return Some(Err(format!("{error}; save the file again as \"CSV UTF-8\""))),
        };
        let (byte, line) = record.position().map_or((0, 1), |at| (at.byte() as usize, at.line()));
        // The reader's position lies before the blank lines that it skipped.
        let blank = text.as_bytes()[byte..].iter().take_while(|&&b| b == b'\n').count() as u64;
        let line = u32::try_from(u64::from(first_line) + line - 1 + blank).unwrap_or(u32::MAX);
        let cells: Vec<_> = record.iter().map(|cell| trim(cell).to_owned()).collect();
        cells.iter().any(|cell| !cell.is_empty()).then_some(Ok(Record { line, cells }))
    })
}
