//! Reads one trimmed cell. An error gives the cause and the remedy; the caller adds the place.

/// The largest whole number that every JSON reader keeps exact.
const MAX_BALANCE: i64 = (1 << 53) - 1;
/// Each row copies its assets' names, so their length must be bounded.
const MAX_ASSET_BYTES: usize = 255;

pub fn customer_id(cell: &str) -> Result<&str, String> {
    let id = formula_text(cell).or(cell.strip_prefix('\'').filter(|rest| is_digits(rest))).unwrap_or(cell);
    if id.is_empty() {
        Err("the customer id is missing; fill it in or delete the row".into())
    } else if id.contains(char::is_control) {
        Err(format!("{} holds a line break or a control character; remove it", shown(id)))
    } else if matches!(id, "#N/A" | "#REF!" | "#VALUE!" | "#NAME?" | "#DIV/0!" | "#NUM!" | "#NULL!" | "#ERROR!") {
        Err(format!("{} is a spreadsheet's error; enter the customer id", shown(id)))
    } else if is_scientific(id) {
        Err(rounded(id))
    } else {
        Ok(id)
    }
}

pub fn transaction_id(cell: &str) -> Result<Option<&str>, String> {
    let id = formula_text(cell).or(cell.strip_prefix('\'')).unwrap_or(cell);
    if id.is_empty() {
        Ok(None)
    } else if is_digits(id) {
        Ok(Some(id))
    } else if is_scientific(id) {
        Err(rounded(id))
    } else {
        Err(format!("{} is not a transaction id; write digits only, or leave the cell empty", shown(cell)))
    }
}

pub fn asset(cell: &str) -> Result<&str, String> {
    if cell.is_empty() {
        Err("the asset is missing; name it, such as coins".into())
    } else if cell.len() > MAX_ASSET_BYTES || cell.contains(char::is_control) {
        Err(format!("{} is not an asset; write a short name on one line", shown(cell)))
    } else {
        Ok(cell)
    }
}

pub fn balance(cell: &str) -> Result<i64, String> {
    let refuse = |cause: &str| Err(format!("{} {cause}", shown(cell)));
    let (sign, number) = match cell.strip_prefix(['-', '−']) {
        Some(rest) => (-1, rest),
        None => (1, cell.strip_prefix('+').unwrap_or(cell)),
    };
    if is_scientific(number) {
        return Err(rounded(cell));
    }
    let (whole, decimals) = match number.rfind(['.', ',']) {
        // A mark that occurs twice can only separate thousands.
        Some(at) if !number[..at].contains(&number[at..=at]) => (&number[..at], Some(&number[at + 1..])),
        _ => (number, None),
    };
    let Some(digits) = ungrouped(whole).filter(|_| decimals.is_none_or(is_digits)) else {
        return refuse("is not a whole number; write digits only, such as 300 or -300");
    };
    if let Some(decimals) = decimals {
        if decimals.len() == 3 && is_leading_group(whole) {
            return refuse("is ambiguous: the mark may set off thousands or decimals; write digits only");
        }
        if decimals.bytes().any(|digit| digit != b'0') {
            return refuse("has a fraction; write a whole number of the asset's smallest unit");
        }
    }
    match digits.parse::<i64>() {
        Ok(units) if units <= MAX_BALANCE => Ok(sign * units),
        _ => refuse(&format!("is out of range; write a balance within ±{MAX_BALANCE}")),
    }
}

/// Whether two cells could be the halves of a number such as `1,500`.
pub fn could_be_one_number(left: &str, right: &str) -> bool {
    let group = right.split('.').next().unwrap_or_default();
    is_leading_group(left.trim_start_matches(['-', '−', '+'])) && group.len() == 3 && is_digits(group)
}

/// A cell as a message quotes it: escaped, and cut short.
pub fn shown(cell: &str) -> String {
    match cell.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &cell[..end]),
        None => format!("{cell:?}"),
    }
}

fn ungrouped(whole: &str) -> Option<String> {
    let Some(mark) = whole.chars().find(|c| !c.is_ascii_digit()) else {
        return is_digits(whole).then(|| whole.to_owned());
    };
    let mut groups = whole.split(mark);
    let regular = groups.next().is_some_and(is_leading_group) && groups.all(|g| g.len() == 3 && is_digits(g));
    (regular && ".,'’ \u{a0}\u{202f}".contains(mark)).then(|| whole.replace(mark, ""))
}

fn is_leading_group(text: &str) -> bool {
    text.len() <= 3 && is_digits(text) && !text.starts_with('0')
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit())
}

/// A bare `12e34` is left alone, since it may be a hexadecimal customer id.
fn is_scientific(text: &str) -> bool {
    text.split_once(['E', 'e']).is_some_and(|(mantissa, exponent)| {
        (exponent.starts_with('+') || mantissa.contains(['.', ',']))
            && is_digits(&mantissa.replacen(['.', ','], "", 1))
            && is_digits(exponent.trim_start_matches('+'))
    })
}

fn formula_text(cell: &str) -> Option<&str> {
    cell.strip_prefix("=\"")?.strip_suffix('"').map(str::trim)
}

fn rounded(cell: &str) -> String {
    format!(
        "a spreadsheet rounded this to {}; format the column as text and fill it again from the source",
        shown(cell)
    )
}
