//! A report as CSV that is safe to open in a spreadsheet.

use once::{
    Problem, Stop,
    web::{Call, Page, Reply},
};
use serde::Serialize;
use serde_json::Value;

/// A file that is not paged has the whole report or is refused, since nothing in it could show that it was cut.
pub const MAX_ROWS: u32 = 100_000;

pub fn is_wanted(call: &Call) -> bool {
    call.header_items("accept")
        .find(|kind| !kind.contains("*/*"))
        .is_some_and(|first| first.to_ascii_lowercase().starts_with("text/csv"))
}

/// `columns` name fields of the page's items. A paged file gives its cursor in a header.
pub fn reply<T: Serialize>(columns: &[&str], page: &Page<T>, paged: bool) -> Result<Reply, Stop> {
    if page.next.is_some() && !paged {
        let advice = format!("The report has over {MAX_ROWS} rows. Narrow it, or page it with `limit` and `after`.");
        return Err(Problem::new(413, "report_too_large", advice).into());
    }
    let text = write(columns, &page.data).expect("writing our own types to memory cannot fail");
    let reply = Reply::text(200, "text/csv; charset=utf-8", text);
    Ok(page.next.iter().fold(reply, |reply, next| reply.with_header("next-after", next.clone())))
}

fn write<T: Serialize>(columns: &[&str], rows: &[T]) -> Result<String, Box<dyn std::error::Error>> {
    let mut file = csv::Writer::from_writer(Vec::new());
    file.write_record(columns)?;
    for row in rows {
        let row = serde_json::to_value(row)?;
        file.write_record(columns.iter().map(|column| cell(&row[column])))?;
    }
    Ok(String::from_utf8(file.into_inner()?)?)
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => defuse(text),
        number => number.to_string(),
    }
}

/// Puts an apostrophe before whatever a spreadsheet could run as a formula. Where lists are separated by semicolons
/// or tabs, it starts a new cell after each of those too.
fn defuse(text: &str) -> String {
    let part = |part: &str| {
        let starts_formula =
            part.trim_start_matches(|it: char| it.is_whitespace() || it == '"').starts_with(['=', '+', '-', '@']);
        if starts_formula { format!("'{part}") } else { part.to_owned() }
    };
    let defused: String = text.split_inclusive([';', '\t', '\r', '\n']).map(part).collect();
    if defused.starts_with(['\t', '\r', '\n']) { format!("'{defused}") } else { defused }
}
