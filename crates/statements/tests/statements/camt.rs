use jiff::civil::date;

use crate::{amounts, assert_notes, read, refused};

fn document(statements: &[&str]) -> String {
    let account = "<Acct><Id><IBAN>DE02</IBAN></Id></Acct>";
    let statements: String = statements.iter().map(|body| format!("<Stmt>{account}\n{body}</Stmt>")).collect();
    format!("<Document><BkToCstmrStmt>{statements}</BkToCstmrStmt></Document>")
}

fn entry(amount: &str, direction: &str, rest: &str) -> String {
    format!(
        "<Ntry><Amt Ccy=\"EUR\">{amount}</Amt><CdtDbtInd>{direction}</CdtDbtInd><Sts>BOOK</Sts>\
         <BookgDt><Dt>2026-01-02</Dt></BookgDt>{rest}</Ntry>"
    )
}

pub fn batch(total: &str) -> String {
    let payments = "<NtryDtls><TxDtls><Refs><EndToEndId>ow1</EndToEndId></Refs>\
                    <AmtDtls><TxAmt><Amt Ccy=\"EUR\">1.00</Amt></TxAmt></AmtDtls></TxDtls>\
                    <TxDtls><Refs><EndToEndId>NOTPROVIDED</EndToEndId></Refs><Amt Ccy=\"EUR\">2</Amt>\
                    <RmtInf><Ustrd>ow2 A&amp;B &#228;</Ustrd><Ustrd><![CDATA[<c>]]></Ustrd></RmtInf>\
                    <RtrInf><Rsn><Cd>AC04</Cd></Rsn></RtrInf></TxDtls></NtryDtls>";
    document(&[&entry(total, "DBIT", payments)])
}

#[test]
fn a_batch_gives_a_line_for_each_payment() {
    let statement = read(batch("3"));
    let lines: Vec<_> = statement.lines.iter().map(|l| (l.place, l.amount, l.text.as_str(), l.returned)).collect();
    assert_eq!(lines, [(1, -100, "ow1", false), (1, -200, "ow2 A&B ä <c> AC04", true)]);
}

#[test]
fn a_batch_that_does_not_add_up_stays_one_line() {
    let statement = read(batch("3.50"));
    assert_eq!(amounts(&statement), [-350]);
    assert!(statement.lines[0].text.starts_with("ow1 ow2"));
    assert_notes(&statement, &["do not add up to -3.50 EUR"]);
}

#[test]
fn prefixes_and_encodings_change_nothing() {
    let plain = batch("3");
    let prefixed = ["Document", "BkToCstmrStmt", "Stmt", "Ntry", "TxDtls"].iter().fold(plain.clone(), |xml, name| {
        xml.replace(&format!("<{name}>"), &format!("<c:{name} xmlns:c=\"urn:c\">"))
            .replace(&format!("</{name}>"), &format!("</c:{name}>"))
    });
    assert_eq!(read(prefixed), read(&plain));
    let utf16: Vec<_> = format!("\u{feff}\r\n{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16), read(&plain));
}

#[test]
fn only_booked_entries_count_and_a_reversal_keeps_its_direction() {
    let pending = entry("1", "CRDT", "").replace("BOOK", "<Cd>PDNG</Cd>");
    let statement = read(document(&[&pending, &entry("2", "CRDT", "<RvslInd>true</RvslInd>")]));
    let lines: Vec<_> = statement.lines.iter().map(|line| (line.place, line.amount, line.returned)).collect();
    assert_eq!(lines, [(2, 200, true)]);
    assert_notes(&statement, &["entry 1 is left out"]);
}

#[test]
fn the_period_has_only_days_that_the_statements_cover() {
    let range =
        |from, to| format!("<FrToDt><FrDtTm>2026-01-{from}T00:00:00</FrDtTm><ToDtTm>2026-01-{to}</ToDtTm></FrToDt>");
    let first = range("01", "02T00:00:00");
    let period = |second: &str| read(document(&[&first, second])).period;
    assert_eq!(period(&range("02", "03T23:59:59")), Some((date(2026, 1, 1), date(2026, 1, 3))));
    assert_eq!(period(&range("03", "03T23:59:59")), None);
    assert_eq!(period(""), None);
    let page = "<GrpHdr><MsgPgntn><PgNb>1</PgNb><LastPgInd>false</LastPgInd></MsgPgntn></GrpHdr><Stmt>";
    assert_eq!(read(document(&[&first]).replace("<Stmt>", page)).period, None);
    let late = format!("{}{}", range("01", "01T23:59:59"), entry("1", "CRDT", ""));
    assert_notes(&read(document(&[&late])), &["outside the stated period"]);
}

#[test]
fn a_doubtful_document_is_refused() {
    let file = document(&[&entry("1", "CRDT", "")]);
    refused(file.replace(">1<", ">1.001<"), "line 2: entry 1", "never rounded");
    refused(file.replace(">1<", ">-1<"), "line 2: entry 1", "not an amount");
    refused(file.replace("CRDT", ""), "line 2: entry 1", "CdtDbtInd");
    refused(file.replace("BOOK", "X"), "line 2: entry 1", "status");
    refused(file.replace("</Document>", ""), "line 2", "cut short");
    refused(file.replace("</Ntry>", ""), "line 2", "malformed");
    refused(file.replace("DE02", "&x;"), "line 1", "entity");
    refused(format!("<!DOCTYPE d [<!ENTITY x \"y\">]>{file}"), "line 1", "DOCTYPE");
    refused(file.replace("BkToCstmrStmt", "BkToCstmrAcctRpt"), "line 1", "no statement");
    refused("<a>".repeat(100), "line 1", "nested");
}
