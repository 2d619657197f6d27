use jiff::civil::date;
use statements::{DateOrder, DecimalMark, Line, Options};

use crate::{amounts, assert_notes, read, refused};

const HEADER: &str = "date,account,voucher,amount,currency,description\n";
pub const CLEAN: &str = "date,account,voucher,amount,currency,description\n\
                         2026-01-02,main,ow1,-3000.00,EUR,Miete für Mai\n\
                         2026-01-13,main,ow2,110.70,EUR,Refund\n";
pub const GERMAN: &str = "Umsätze Girokonto\nZeitraum:;01.01.2026 - 31.01.2026\nKontostand:;1.110,70 €\n\n\
                          Buchungstag;Valuta;Auftragskonto;Verwendungszweck;Betrag (€);Saldo\n\
                          02.01.26;03.01.26;main;ow1 Miete für Mai;-3.000;1.000\n\
                          13.01.26;14.01.26;main;ow2 Refund;110,7 €;1.110,70\n\
                          Summe;;;;-2.889,30;\nSeite 1 von 1\n";

fn column(cells: &[&str]) -> String {
    cells.iter().fold("date;amount;currency\n".into(), |file, cell| format!("{file}2026-01-02;{cell};EUR\n"))
}

fn dates(cells: &[&str]) -> String {
    cells.iter().fold("date;amount;currency\n".into(), |file, cell| format!("{file}{cell};1;EUR\n"))
}

#[test]
fn saved_and_typed_forms_give_the_clean_result() {
    let line = |day, amount, text: &str| Line {
        place: 0,
        account: Some("main".into()),
        booked_on: date(2026, 1, day),
        amount,
        asset: "EUR".into(),
        text: text.into(),
        returned: false,
    };
    let clean = [line(2, -300_000, "ow1 Miete für Mai"), line(13, 11_070, "ow2 Refund")];
    let reshaped = |names, out, into| CLEAN.replace("amount", names).replace("-3000.00", out).replace("110.70", into);
    let texts = [
        CLEAN.into(),
        GERMAN.into(),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | "),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",,\r\n\r\n,,\r\n"),
        CLEAN.replace("EUR", "eur").replace("date", "Booking Date (UTC)").replace("amount", "AMOUNT"),
        CLEAN.replace("2026-01-02", "1/2/2026").replace("2026-01-13", "1/13/2026 11:59 PM"),
        CLEAN.replace("main", "=\"main\""),
        format!("\u{feff}sep=,\n\"Statement, January\n\n{CLEAN}{HEADER}Total,,,-2889.30,,\nEnd of statement\n"),
        format!("{CLEAN}2026-01-31,main,,500.00,EUR,Closing balance\n"),
        reshaped("Paid out,Paid in", "3000,", ",110.70"),
        reshaped("Soll,Haben", "-3000,0.00", "-,110.70"),
        reshaped("Umsatz,Soll/Haben", "3000,S", "110.70,H"),
        reshaped("amount,D/C", "-3000,D", "110.70,C"),
        reshaped("amount,+/-", "3000,-", "110.70,+"),
        reshaped("Betrag,Vorzeichen", "3000,-", "110.70,+"),
        reshaped("Betrag,Status", "-3000,Ausgeführt", "110.70,Gebucht"),
        reshaped("amount,debit", "-3000,true", "110.70,false"),
    ];
    let utf16 = [u16::to_le_bytes, u16::to_be_bytes]
        .into_iter()
        .flat_map(|order| ["\u{feff}", ""].map(|mark| [mark, CLEAN].concat().encode_utf16().flat_map(order).collect()));
    let windows = encoding_rs::WINDOWS_1252.encode(GERMAN).0.into_owned();
    for file in texts.map(String::into_bytes).into_iter().chain(utf16).chain([windows]) {
        let lines: Vec<_> = read(&file).lines.into_iter().map(|line| Line { place: 0, ..line }).collect();
        assert_eq!(lines, clean, "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn places_the_period_and_rows_left_out_are_reported() {
    let statement = read(GERMAN);
    assert_eq!(statement.lines.iter().map(|line| line.place).collect::<Vec<_>>(), [6, 7]);
    assert_eq!(statement.period, Some((date(2026, 1, 1), date(2026, 1, 31))));
    assert_notes(&statement, &["line 8 is left out", "line 9 is left out"]);
    assert_notes(&read(format!("{CLEAN}2026-01-31,,,5,EUR,TOTAL")), &["may be a total"]);
    assert_eq!(read(CLEAN).period, None);
    assert_eq!(read(HEADER), Default::default());
}

#[test]
fn identical_rows_both_count() {
    assert_eq!(amounts(&read(column(&["5", "5"]))), [500, 500]);
}

#[test]
fn an_amount_with_one_meaning_is_read_exactly() {
    for (cell, units) in [
        ("-110,7 €", -11_070),
        ("1'234.50", 123_450),
        ("1\u{202f}234,50", 123_450),
        ("1.234.567", 123_456_700),
        ("(12.00)", -1200),
        ("12.00-", -1200),
        ("12.00 DR", -1200),
        ("12,00 H", 1200),
        ("EUR −12", -1200),
        ("-€.50", -50),
        ("12,-", 1200),
        ("0.100", 10),
        ("90071992547409.91", (1 << 53) - 1),
    ] {
        assert_eq!(amounts(&read(column(&[cell]))), [units], "{cell}");
    }
}

#[test]
fn a_doubtful_amount_is_refused() {
    for (cell, cause) in [
        ("-3.000", "decimal_mark"),
        ("0.001", "never rounded"),
        ("90071992547409.92", "out of range"),
        ("1.2E+15", "rounded by a spreadsheet"),
        ("12 USD", "is marked"),
        ("$12", "is marked"),
        ("12k", "is marked"),
        ("-12 CR", "both debit and credit"),
        ("(12", "not an amount"),
        ("1,23,4", "not an amount"),
        ("", "missing"),
    ] {
        refused(column(&[cell]), "line 2, column 2", cause);
    }
    refused(column(&["1.50", "1,50"]), "line 3", "\"1.50\" on line 2");
    refused(column(&["1.50 CR", "1.50"]), "line 3", "only credits are marked");
}

#[test]
fn the_column_or_an_option_decides_the_decimal_mark() {
    assert_eq!(amounts(&read(column(&["-3.000", "1,5"]))), [-300_000, 150]);
    assert_eq!(amounts(&read(column(&["-3.000", "1.5"]))), [-300, 150]);
    let options = Options { decimal_mark: Some(DecimalMark::Comma), ..Options::default() };
    assert_eq!(amounts(&statements::read(column(&["-3.000"]).as_bytes(), &options).unwrap()), [-300_000]);
    assert!(statements::read(column(&["1.50"]).as_bytes(), &options).unwrap_err().contains("option decimal_mark"));
}

#[test]
fn the_asset_sets_the_smallest_unit() {
    assert_eq!(amounts(&read("date,amount,currency\n2026-01-02,5,JPY\n2026-01-02,5.5,KWD")), [5, 5500]);
    refused("date,amount\n2026-01-02,5", "line 2", "option asset");
    refused("date,amount,asset\n2026-01-02,5,coins", "line 2", "option decimals");
    let options =
        Options { asset: Some("coins".into()), account: Some("a".into()), decimals: Some(1), ..Options::default() };
    let line = &statements::read(b"date,amount\n2026-01-02,5", &options).unwrap().lines[0];
    assert_eq!((line.amount, line.asset.as_str(), line.account.as_deref()), (50, "coins", Some("a")));
}

#[test]
fn a_date_with_one_meaning_is_read() {
    for cell in [
        "2026/3/2",
        "20260302",
        "2026-03-02T23:59:59-08:00",
        "2.3.26",
        "02-Mar-26",
        "Mon, March 2nd, 2026",
        "2. März 2026",
    ] {
        assert_eq!(read(dates(&[cell])).lines[0].booked_on, date(2026, 3, 2), "{cell}");
    }
}

#[test]
fn the_column_or_an_option_decides_the_date_order() {
    assert_eq!(read(dates(&["01/02/2026", "13/02/2026"])).lines[0].booked_on, date(2026, 2, 1));
    assert_eq!(read(dates(&["01/02/2026", "02/13/2026"])).lines[0].booked_on, date(2026, 1, 2));
    let options = Options { date_order: Some(DateOrder::MonthFirst), ..Options::default() };
    let statement = statements::read(dates(&["01/02/2026"]).as_bytes(), &options).unwrap();
    assert_eq!(statement.lines[0].booked_on, date(2026, 1, 2));
    refused(dates(&["01/02/2026"]), "line 2, column 1", "date_order");
    refused(dates(&["26-01-02"]), "line 2, column 1", "year may come first");
    refused(dates(&["13/02/2026", "02/13/2026"]), "line 3", "on line 2");
    for cell in ["2026-02-30", "31.02.2026", "46024", ""] {
        refused(dates(&[cell]), "line 2, column 1", "not a date");
    }
}

#[test]
fn unsigned_amounts_take_their_direction_from_a_column_or_are_refused() {
    let file = |names: &str, rows: [&str; 2]| {
        format!("date,currency,{names}\n2026-01-02,EUR,{}", rows.join("\n2026-01-02,EUR,"))
    };
    assert_eq!(amounts(&read(file("amount,type", ["1,Debit", "2,Credit"]))), [-100, 200]);
    assert_eq!(amounts(&read(file("amount,type", ["-1,Debit", "2,Fee refund"]))), [-100, 200]);
    refused(file("amount,type", ["1,Debit", "2,Fee"]), "line 3", "which way");
    refused(file("amount,flow", ["1,Debit", "2,Credit"]), "line 2, column 4", "debit_credit");
    refused(file("amount,flow", ["1,+", "2,-"]), "line 3, column 4", "debit_credit");
    refused(file("amount,debit", ["1,true", "2,false"]), "line 2, column 4", "debit_credit");
    assert_eq!(amounts(&read(file("amount,note", ["1,-", "2,-"]))), [100, 200]);
    refused(file("debit,credit", ["-1,", "2,"]), "line 3", "ambiguous");
    refused(file("debit,credit", ["1,", "2,3"]), "line 3", "both");
}

#[test]
fn pending_rows_are_left_out_and_returns_are_marked() {
    let statement = read(
        "date,amount,currency,status,returned\n,1,EUR,Pending,\n2026-01-02,2,EUR,booked,true\n\
         2026-01-02,3,EUR,Reversed,\n2026-01-02,4,EUR,done,no",
    );
    let lines: Vec<_> = statement.lines.iter().map(|line| (line.amount, line.returned)).collect();
    assert_eq!(lines, [(200, true), (300, true), (400, false)]);
    assert_notes(&statement, &["line 2 is left out"]);
    let unsure = statements::read(b"date,amount,currency,status\n2026-01-02,4,EUR,on hold", &Default::default());
    assert!(unsure.unwrap_err().contains("unknown status"));
}

#[test]
fn the_running_balance_is_checked_in_either_order() {
    let file = |rows: &[&str]| {
        rows.iter().fold("date,currency,amount,balance".to_owned(), |file, row| format!("{file}\n2026-01-02,EUR,{row}"))
    };
    assert_notes(&read(file(&["1,11", "2,", "-4,9"])), &[]);
    assert_notes(&read(file(&["-4,9", "2,13", "1,11"])), &[]);
    assert_notes(&read(file(&["1,11", "2,13", "-4,8"])), &["line 4: the running balance"]);
}

#[test]
fn a_damaged_table_is_refused_at_its_line() {
    for (rows, cause) in [
        ("2026-01-02,a,v,12,50,EUR,x", "longer"),
        ("2026-01-02,a,v,12,50,EUR,", "split"),
        ("2026-01-02;a;v;12;EUR;x", "does not fit"),
        ("2026-01-02,a,v,1,EUR,\"x\n2026-01-02,a,v,2,EUR,y", "not closed"),
        ("2026-01-02,a,v,1,EUR,\"x\n2026-01-02,a,v,2,EUR,y\"", "not closed"),
        ("amount,date", "second table"),
        ("46085,a,booked,1500,JPY,debit", "46085"),
    ] {
        refused(format!("{HEADER}{rows}"), "line 2", cause);
    }
    refused(format!("2026-01-02,a,v,1,EUR,x\n{CLEAN}"), "line 1", "above the header");
    refused("date,amount,Betrag\n", "line 1, column 3", "same as column 2");
    refused("date,amount (cents)\n2026-01-02,5", "line 1", "no header");
    refused("", "line 1", "no header");
    refused("%PDF-1.7", "line 1", "PDF");
    refused(b"\xef\xbb\xbfdate,amount\n\xff", "line 2", "damaged");
}
