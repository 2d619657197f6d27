//! The spellings of one cell.

/// Pasted text brings zero-width marks, which would make one customer two.
pub fn trim(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{200e}' | '\u{200f}'))
}

/// A cell as a message quotes it: escaped, and cut short.
pub fn shown(cell: &str) -> String {
    match cell.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &cell[..end]),
        None => format!("{cell:?}"),
    }
}

/// The text of `="007"`, which is how exports keep a spreadsheet from reading it as a number.
pub fn formula_text(cell: &str) -> Option<&str> {
    cell.strip_prefix("=\"")?.strip_suffix('"').map(str::trim)
}

/// The digits of a whole number, if any marks in it set off thousands.
pub fn ungrouped(whole: &str) -> Option<String> {
    let Some(mark) = whole.chars().find(|c| !c.is_ascii_digit()) else {
        return is_digits(whole).then(|| whole.to_owned());
    };
    let mut groups = whole.split(mark);
    let regular = groups.next().is_some_and(is_leading_group) && groups.all(|g| g.len() == 3 && is_digits(g));
    (regular && ".,'’ \u{a0}\u{202f}".contains(mark)).then(|| whole.replace(mark, ""))
}

/// Whether two cells could be the halves of a number such as `1,500`.
pub fn could_be_one_number(left: &str, right: &str) -> bool {
    let group = right.split('.').next().unwrap_or_default();
    is_leading_group(left.trim_start_matches(['-', '−', '+'])) && group.len() == 3 && is_digits(group)
}

pub fn is_leading_group(text: &str) -> bool {
    text.len() <= 3 && is_digits(text) && !text.starts_with('0')
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit())
}

/// A bare `12e34` is left alone, since it may be a hexadecimal id.
pub fn is_scientific(text: &str) -> bool {
    text.split_once(['E', 'e']).is_some_and(|(mantissa, exponent)| {
        (exponent.starts_with('+') || mantissa.contains(['.', ',']))
            && is_digits(&mantissa.replacen(['.', ','], "", 1))
            && is_digits(exponent.trim_start_matches('+'))
    })
}
