//! What every reader of a CSV file needs, whatever its columns mean: spreadsheets and people vary the delimiter, put
//! titles above the header, and pad and group their cells.

mod cell;
mod header;
mod records;

pub use cell::{could_be_one_number, formula_text, is_digits, is_leading_group, is_scientific, shown, trim, ungrouped};
pub use header::{Start, fault, key, possible_headers};
pub use records::{Record, split, tidy, unify_line_ends};
