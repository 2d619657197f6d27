//! Files that would take time or memory out of proportion to their size.

use crate::{read, refused};

const HEADER: &str = "date,amount,currency\n";

#[test]
fn a_table_is_bounded_in_titles_width_and_length() {
    assert_eq!(read(format!("{}{HEADER}2026-01-02,5,EUR", "\n".repeat(999))).lines[0].place, 1_001);
    refused(format!("{}{HEADER}", "\n".repeat(1_000)), "line 1", "no header");
    refused(format!("{}\n{HEADER}", ",".repeat(1 << 20)), "line 1", "no header");
    refused(format!("{HEADER}{}", ",".repeat(16_384)), "line 2", "more than 16384 cells");
    refused(format!("{HEADER}{}", "a\n".repeat(1_000_001)), "line 1000002", "at most 1000000 lines");
}

#[test]
fn xml_is_bounded_in_the_elements_that_it_holds_at_once() {
    let entry = |elements| format!("<Ntry><Sts>INFO</Sts>{}</Ntry>\n", "<a/>".repeat(elements));
    let file = format!("<Document><BkToCstmrStmt><Stmt>\n{}{}{}", entry(100), entry(1_999_990), entry(2_000_000));
    refused(file, "line 4", "over 2000000 elements");
}
