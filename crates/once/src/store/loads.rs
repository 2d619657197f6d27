//! Divides a commit's writes among calls, since the host traps an instance that hands it 128 MiB in one.

use super::{Value, dialect::Write};

/// JSON can make text six times as long.
const LOAD_BYTES: usize = 8 << 20;

pub fn text_bytes(values: &[Value]) -> usize {
    values.iter().map(|value| if let Value::Text(text) = value { text.len() } else { 0 }).sum()
}

/// Nearly always there is one. Each ends with the row that fills it.
pub fn divide(writes: Vec<Write>) -> Vec<Vec<Write>> {
    let (mut loads, mut load, mut bytes) = (Vec::new(), Vec::new(), 0);
    for write in writes {
        let (mut cuts, mut length) = (Vec::new(), 0);
        for row in write.rows() {
            if bytes >= LOAD_BYTES {
                cuts.push(std::mem::take(&mut length));
                bytes = 0;
            }
            length += row.len();
            bytes += text_bytes(row);
        }
        let mut values = write.values.into_iter();
        for length in cuts {
            load.extend((length > 0).then(|| Write { values: values.by_ref().take(length).collect(), ..write }));
            loads.push(std::mem::take(&mut load));
        }
        load.push(Write { values: values.collect(), ..write });
    }
    loads.push(load);
    loads
}

#[cfg(test)]
mod tests {
    use super::{super::dialect::Action, *};

    #[test]
    fn every_row_goes_whole_into_one_load_in_order() {
        let write = |table, keys: std::ops::Range<i64>| {
            let values = keys.flat_map(|key| [Value::Integer(key), Value::Text("x".repeat(LOAD_BYTES / 2))]).collect();
            Write { table, columns: &["key", "text"], action: Action::Insert, values }
        };
        let loads = divide(vec![write("a", 0..2), write("b", 2..5), write("c", 5..6)]);
        let keys = |write: &Write| (write.table, write.rows().map(|row| row[0].clone()).collect::<Vec<_>>());
        let found: Vec<Vec<_>> = loads.iter().map(|load| load.iter().map(keys).collect()).collect();
        let part = |table, keys: &[i64]| (table, keys.iter().copied().map(Value::Integer).collect::<Vec<_>>());
        assert_eq!(found, [vec![part("a", &[0, 1])], vec![part("b", &[2, 3])], vec![part("b", &[4]), part("c", &[5])]]);
    }
}
