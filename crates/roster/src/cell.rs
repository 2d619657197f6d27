//! Reads one trimmed cell. An error gives the cause and the remedy; the caller adds the place.

use sheet::{formula_text, is_digits, is_leading_group, is_scientific, shown, ungrouped};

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

fn rounded(cell: &str) -> String {
    format!(
        "a spreadsheet rounded this to {}; format the column as text and fill it again from the source",
        shown(cell)
    )
}
