//! The English and German words that banks use in headers and cells.

/// What a column holds. Where several could serve, the lowest rank does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Date,
    Amount,
    Debit,
    Credit,
    Indicator,
    Currency,
    Account,
    Balance,
    Status,
    Returned,
    Voucher,
    /// The kind of booking, which may or may not be its direction.
    Kind,
    Text,
}

pub enum Status {
    Booked,
    NotBooked,
    Unknown,
}

/// Lower-case letters and digits, with umlauts spelt out.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for c in text.chars().filter(|c| c.is_alphanumeric() || *c == '\u{308}').flat_map(char::to_lowercase) {
        match c {
            'ä' => folded.push_str("ae"),
            'ö' => folded.push_str("oe"),
            'ü' => folded.push_str("ue"),
            '\u{308}' => folded.push('e'),
            _ => folded.push(c),
        }
    }
    folded
}

/// A bare `IBAN` or `Kontonummer` is text, because it is usually the other party's.
pub fn role(name: &str) -> (Role, u8) {
    match fold(name).as_str() {
        "bookingdate" | "bookdate" | "bookedon" | "postingdate" | "postdate" | "posteddate" => (Role::Date, 0),
        "dateposted" | "completeddate" | "buchungstag" | "buchungsdatum" => (Role::Date, 0),
        "date" | "datum" | "datetime" | "entrydate" => (Role::Date, 1),
        "booked" | "buchung" | "transactiondate" | "transdate" | "txndate" | "transaktionsdatum" | "umsatzdatum" => {
            (Role::Date, 2)
        }
        "valuedate" | "valuta" | "valutadatum" | "wertstellung" | "wertstellungsdatum" => (Role::Date, 3),
        "amount" | "betrag" | "umsatz" | "buchungsbetrag" => (Role::Amount, 0),
        "transactionamount" | "amt" => (Role::Amount, 1),
        "debit" | "debits" | "debitamount" | "dr" | "paidout" | "moneyout" | "out" | "withdrawal" | "withdrawals"
        | "soll" | "belastung" | "lastschrift" | "ausgang" => (Role::Debit, 0),
        "credit" | "credits" | "creditamount" | "cr" | "paidin" | "moneyin" | "in" | "deposit" | "deposits"
        | "haben" | "gutschrift" | "eingang" => (Role::Credit, 0),
        "debitcredit"
        | "creditdebit"
        | "debitorcredit"
        | "creditordebit"
        | "debitcreditindicator"
        | "creditdebitindicator"
        | "cdtdbtind"
        | "drcr"
        | "crdr"
        | "dc"
        | "cd"
        | "indicator"
        | "direction"
        | "sign"
        | "vorzeichen"
        | "sollhaben"
        | "sollhabenkennzeichen"
        | "sh" => (Role::Indicator, 0),
        "currency" | "currencycode" | "ccy" | "asset" | "waehrung" | "wahrung" | "whrg" => (Role::Currency, 0),
        "auftragskonto" | "ibanauftragskonto" | "ownaccount" | "accountiban" => (Role::Account, 0),
        "account" | "accountid" | "konto" => (Role::Account, 1),
        "accountnumber" | "accountno" => (Role::Account, 2),
        "balance" | "runningbalance" | "runningbal" | "saldo" | "saldonachbuchung" | "kontostand" => (Role::Balance, 0),
        "status" | "bookingstatus" => (Role::Status, 0),
        "state" => (Role::Status, 1),
        "info" => (Role::Status, 2),
        "returned" | "return" | "reversal" | "reversed" | "storno" => (Role::Returned, 0),
        "voucher" => (Role::Voucher, 0),
        "type" | "transactiontype" | "typ" | "art" | "umsatzart" | "umsatztyp" | "buchungsart" | "buchungstext" => {
            (Role::Kind, 0)
        }
        "" if name.contains('±') || (name.contains('+') && name.contains(['-', '−'])) => (Role::Indicator, 0),
        _ => (Role::Text, 0),
    }
}

/// 1 for money in, -1 for money out.
pub fn direction(word: &str) -> Option<i64> {
    match (word, fold(word).as_str()) {
        ("+", _) | (_, "c" | "cr" | "crdt" | "credit" | "in" | "deposit") => Some(1),
        (_, "h" | "haben" | "gutschrift" | "eingang") => Some(1),
        ("-" | "−", _) | (_, "d" | "dr" | "db" | "dbit" | "debit" | "out" | "withdrawal") => Some(-1),
        (_, "s" | "soll" | "belastung" | "lastschrift" | "ausgang") => Some(-1),
        _ => None,
    }
}

pub fn status(cell: &str) -> Status {
    match fold(cell).trim_start_matches("umsatz") {
        "" | "complete" | "done" | "executed" | "paid" | "processed" | "success" | "successful" | "ausgefuehrt"
        | "book" | "booked" | "posted" | "completed" | "cleared" | "settled" | "gebucht" => Status::Booked,
        "pdng" | "pending" | "scheduled" | "failed" | "declined" | "rejected" | "cancelled" | "canceled"
        | "reverted" | "vorgemerkt" | "offen" | "ausstehend" | "abgelehnt" => Status::NotBooked,
        _ if is_return(cell) => Status::Booked,
        _ => Status::Unknown,
    }
}

pub fn is_return(cell: &str) -> bool {
    let word = fold(cell);
    let stems = ["return", "revers", "storn", "retoure", "ruecklastschrift", "rueckbuchung", "rueckueberweisung"];
    stems.iter().any(|stem| word.trim_start_matches("sepa").starts_with(stem))
}

pub fn flag(cell: &str) -> Option<bool> {
    match fold(cell).as_str() {
        "true" | "yes" | "y" | "1" | "x" | "ja" | "j" | "wahr" => Some(true),
        "" | "false" | "no" | "n" | "0" | "nein" | "falsch" => Some(false),
        _ => is_return(cell).then_some(true),
    }
}

/// The whole cell, give or take a date, names a balance.
pub fn is_balance_label(cell: &str) -> bool {
    const LABELS: [&str; 14] = [
        "openingbalance",
        "closingbalance",
        "beginningbalance",
        "startingbalance",
        "endingbalance",
        "balancebroughtforward",
        "balancecarriedforward",
        "anfangssaldo",
        "endsaldo",
        "schlusssaldo",
        "kontostand",
        "alterkontostand",
        "neuerkontostand",
        "saldovortrag",
    ];
    cell.len() < 60 && LABELS.contains(&fold(cell).trim_end_matches(|c: char| c.is_ascii_digit()))
}

/// The cell could start a row of totals. It could also name a payee, so a row with a date is never left out for it.
pub fn is_total_label(cell: &str) -> bool {
    const LABELS: [&str; 15] = [
        "total",
        "totals",
        "subtotal",
        "grand",
        "sum",
        "balance",
        "opening",
        "closing",
        "summe",
        "zwischensumme",
        "gesamt",
        "gesamtsumme",
        "gesamtbetrag",
        "saldo",
        "kontostand",
    ];
    cell.split_whitespace().next().is_some_and(|word| LABELS.contains(&fold(word).as_str()))
}
