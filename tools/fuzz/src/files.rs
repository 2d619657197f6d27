//! Bank statements and import files: each is read within bounds, or refused with its place.

use statements::{DateOrder, DecimalMark, Options};

const MAX_UNITS: i64 = (1 << 53) - 1;
const MAX_ROWS: usize = 100;

pub fn statement(file: &[u8]) -> bool {
    let given = Options {
        asset: Some("coins".into()),
        account: Some("main".into()),
        decimals: Some(file.len() as u32 % 20),
        decimal_mark: Some(DecimalMark::Comma),
        date_order: Some(DateOrder::MonthFirst),
    };
    let read = |options| {
        let statement = statements::read(file, &options);
        is_sound(statement.map(|statement| statement.lines.into_iter().map(|line| line.amount)))
    };
    [Options::default(), given].map(read).contains(&true)
}

pub fn import(file: &[u8]) -> bool {
    is_sound(roster::read(file, MAX_ROWS).map(|rows| rows.into_iter().flat_map(|row| row.balances.into_values())))
}

fn is_sound(amounts: Result<impl Iterator<Item = i64>, String>) -> bool {
    let checked = amounts.map(|amounts| amounts.for_each(|amount| assert!(amount.abs() <= MAX_UNITS, "{amount}")));
    checked.inspect_err(|message| assert!(message.starts_with("line "), "{message}")).is_ok()
}
