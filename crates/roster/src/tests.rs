use super::*;

const HEADER: &str = "customer_id,transaction_id,balance:Coins\n";
const CLEAN: &str = "customer_id,transaction_id,balance:Coins\nzoë,123,300\nbob,456,\n";

fn row(line: u32, customer: &str, transaction: Option<&str>, coins: Option<i64>) -> Row {
    let balances = coins.map(|units| ("Coins".to_owned(), units)).into_iter().collect();
    Row { line, customer_id: customer.into(), transaction_id: transaction.map(Into::into), balances }
}

#[track_caller]
fn refused(file: impl AsRef<[u8]>, place: &str, cause: &str) {
    let message = read(file.as_ref(), 3).unwrap_err();
    assert!(message.starts_with(place) && message.contains(cause), "{message}");
}

#[test]
fn saved_and_typed_forms_give_the_clean_result() {
    let texts = [
        CLEAN.into(),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', ",,\n\n,,\n"),
        CLEAN.replace("300", "300.00").replace("456,", "456,0"),
        CLEAN.replace("456,", "456"),
        CLEAN.replace("123", "=\"123\"").replace("456", "'456"),
        CLEAN.replace("123", "\"=\"\"123\"\"\""),
        format!("\u{feff}{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("\"Subscribers; May, all\n\n{CLEAN}"),
        "BALANCE : Coins,Email,Original Transaction ID,Customer ID\n300, \"a, b\" ,123,zoë\n,,456,bob".into(),
        "customer_id,transaction_id,asset,opening_balance\nzoë,123,Coins,300\nbob,456,,".into(),
    ];
    let utf16 = [u16::to_le_bytes, u16::to_be_bytes]
        .map(|order| format!("\u{feff}{CLEAN}").encode_utf16().flat_map(order).collect());
    for file in texts.map(String::into_bytes).into_iter().chain(utf16) {
        let rows: Vec<_> = read(&file, 2).unwrap().into_iter().map(|row| Row { line: 0, ..row }).collect();
        assert_eq!(rows, [row(0, "zoë", Some("123"), Some(300)), row(0, "bob", Some("456"), None)]);
    }
}

#[test]
fn lines_count_titles_blanks_and_breaks_in_cells() {
    let file = b"Title\r\n\r\ncustomer_id,balance:Coins,note\r\n\r\na,1,\"x\r\ny\"\r\n\r\na,1,";
    assert_eq!(read(file, 2).unwrap(), [row(5, "a", None, Some(1)), row(8, "a", None, Some(1))]);
}

#[test]
fn a_balance_with_one_meaning_is_read() {
    for (text, units) in
        [("300,00", 300), ("1,000,000", 1_000_000), ("1.000,00", 1000), ("-9007199254740991", 1 - (1 << 53))]
    {
        assert_eq!(cell::balance(text), Ok(units));
    }
}

#[test]
fn a_doubtful_row_is_refused_at_its_cell() {
    for (rows, column, cause) in [
        (",1,5", 1, "missing"),
        ("1.2E+15,1,5", 1, "rounded"),
        ("#N/A,1,5", 1, "error"),
        ("Total,,5", 1, "totals"),
        ("a;1;5", 1, "one cell"),
        ("a,2E+15,5", 2, "rounded"),
        ("a,12x,5", 2, "digits only"),
        ("a,1,1.000", 3, "ambiguous"),
        ("a,1,\"1,000\"", 3, "ambiguous"),
        ("a,1,2.5", 3, "fraction"),
        ("a,1,5 €", 3, "not a whole number"),
        ("a,1,-9007199254740992", 3, "out of range"),
        ("a,1,1,000", 4, "longer"),
        ("a,\"1,5\nb,2,6", 2, "not closed"),
        ("\"a,1,5\n\"b\",2,6", 1, "not closed"),
        ("\"a,1,5\nb\",2,6", 1, "not closed"),
    ] {
        refused(format!("{HEADER}{rows}"), &format!("line 2, column {column}"), cause);
    }
    refused("customer_id,balance:a,balance:b\nx,1,500,", "line 2, column 2", "split");
    refused("customer_id,asset,balance\nx,,5", "line 2, column 2", "missing");
    refused([HEADER.as_bytes(), b"a,\xeb,5"].concat(), "line 2, column 2", "UTF-8");
}

#[test]
fn a_doubtful_header_is_refused() {
    for (names, cause) in [
        ("transaction_id,coin balance", "looks like a balance"),
        ("balance:a,Apple transaction id", "looks like a transaction"),
        ("transaction_id,original_transaction_id", "repeats column 2"),
        ("balance:a,Balance: a", "repeats column 2"),
        ("balance:a,asset,balance", "one way"),
        ("balance:", "asset is missing"),
        ("balance", "no asset"),
        ("asset", "no balance"),
        ("email", "nothing to import"),
    ] {
        refused(format!("customer_id,{names}\na,1"), "line 1", cause);
    }
    refused("", "line 1", "no header");
    refused(format!("a,1,5\n{CLEAN}"), "line 1", "above the header");
}

#[test]
fn rows_that_contradict_each_other_name_both_lines() {
    refused(format!("{CLEAN}zoë,,0"), "line 4, column 3", "300 on line 2");
    refused(format!("{CLEAN}eve,456,"), "line 4, column 2", "\"bob\" on line 3");
}

#[test]
fn the_number_of_rows_is_bounded() {
    refused(HEADER, "line 1", "no rows");
    refused(format!("{CLEAN}c,7,\nd,8,"), "line 5", "more than 3 rows");
}

#[test]
fn a_file_cannot_take_memory_out_of_proportion_to_its_size() {
    let assets: String = (0..16).map(|n| format!(",balance:a{n}")).collect();
    refused(format!("customer_id{assets}\na{0}\nb{0}", ",1".repeat(16)), "line 3", "more than 30 balances");
    refused(format!("{HEADER}a,1,5{}", ",".repeat(20_000)), "line 2", "more than 16384 cells");
}

#[test]
fn a_large_file_is_read_whole() {
    let rows: String = (0..200_000).map(|n| format!("c{n},{n},{n}\n")).collect();
    assert_eq!(read(format!("{HEADER}{rows}").as_bytes(), 200_000).unwrap().len(), 200_000);
}
