//! Reads the rows that a transaction has asked for.

use super::{Cell, Json, Lookup, Value, to_json};
use crate::{Fault, ports::Sql};

/// The largest rows, those of a long flow or a crowded lock, have a few megabytes.
const VALUES_A_PART: usize = 16;

type Rows = Vec<Vec<Value>>;

/// Returns what each lookup found.
pub fn read(sql: &dyn Sql, lookups: &[Lookup]) -> Result<Vec<Rows>, Fault> {
    match read_together(sql, lookups) {
        Err(Fault::TooLarge) => lookups.iter().map(|lookup| read_in_parts(sql, lookup)).collect(),
        found => found,
    }
}

/// One statement for all the tables, since a call to the host costs more than the lookups do.
fn read_together(sql: &dyn Sql, lookups: &[Lookup]) -> Result<Vec<Rows>, Fault> {
    let values = lookups.iter().map(|lookup| Value::Text(to_json(&lookup.values))).collect();
    let cells = sql.execute(&sql.dialect().lookup_statement(lookups), values)?.pop().unwrap_or_default();
    cells.into_iter().map(|cell| Json::from_value(cell).map(|Json(rows)| rows).map_err(Fault::Unreadable)).collect()
}

fn read_in_parts(sql: &dyn Sql, lookup: &Lookup) -> Result<Rows, Fault> {
    let mut rows = Vec::new();
    for values in lookup.values.chunks(VALUES_A_PART) {
        rows.extend(read_together(sql, &[Lookup { values: values.to_vec(), ..*lookup }])?.into_iter().flatten());
    }
    Ok(rows)
}
