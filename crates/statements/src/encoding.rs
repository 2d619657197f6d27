//! Turns a file's bytes into text whose lines end in `\n`.

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

pub fn decode(bytes: &[u8]) -> Result<String, String> {
    if [&b"PK\x03\x04"[..], b"%PDF", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"].iter().any(|magic| bytes.starts_with(magic)) {
        return Err("line 1: this is a workbook, an archive or a PDF; send one CSV or camt.053 file".into());
    }
    let unmarked = match bytes {
        [_, 0, ..] => UTF_16LE,
        [0, ..] => UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => UTF_8,
        _ => WINDOWS_1252,
    };
    // A byte-order mark overrules the guess.
    let (text, _, damaged) = unmarked.decode(bytes);
    let text = sheet::unify_line_ends(&text);
    match text.find(|c| c == '\0' || (damaged && c == char::REPLACEMENT_CHARACTER)) {
        Some(at) => Err(format!("line {}: the text is damaged; export the file again as UTF-8", line_at(&text, at))),
        None => Ok(text),
    }
}

pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}
