//! Reads ISO 20022 camt.053, of any version, by its elements' local names.

mod entry;
mod period;
mod xml;

use std::mem::take;

use self::{period::Period, xml::Element};
use crate::{Line, MAX_LINES, Options, Statement, notes::Notes, too_many_lines};

#[derive(Default)]
struct File {
    lines: Vec<Line>,
    notes: Notes,
    entries: u64,
    /// Each finished statement's account and period.
    finished: Vec<(Option<String>, Option<Period>)>,
    /// The parts of the open statement, other than its entries.
    open: Element,
    first_open_line: usize,
}

pub fn read(text: &str, options: &Options) -> Result<Statement, String> {
    let mut file = File::default();
    xml::walk(text, |part| match part.name.as_str() {
        "Ntry" => file.add_entry(&part, options),
        "Stmt" => file.finish_statement(options),
        _ => {
            file.open.children.push(part);
            Ok(())
        }
    })?;
    let File { lines, mut notes, finished, .. } = file;
    if finished.is_empty() {
        return Err("line 1: the XML holds no statement (BkToCstmrStmt/Stmt); ask the bank for camt.053".into());
    }
    let period = period::common(finished);
    notes.check_period(period, &lines);
    Ok(Statement { lines, period, notes: notes.finish() })
}

impl File {
    fn add_entry(&mut self, entry: &Element, options: &Options) -> Result<(), String> {
        self.entries += 1;
        let lines = entry::read(entry, self.entries, options, &mut self.notes).map_err(|cause| {
            let remedy = if cause.contains(';') { "" } else { "; ask the bank for a corrected statement" };
            format!("entry {}: {cause}{remedy}", self.entries)
        })?;
        self.lines.extend(lines);
        if self.lines.len() > MAX_LINES { Err(too_many_lines()) } else { Ok(()) }
    }

    fn finish_statement(&mut self, options: &Options) -> Result<(), String> {
        let statement = take(&mut self.open);
        let ordinal = self.finished.len() + 1;
        let account = statement.first_text(&["Acct/Id/IBAN", "Acct/Id/Othr/Id", "Acct/Id/PrtryAcct/Id"]);
        let account = account.or(options.account.as_deref()).map(crate::name).transpose()?;
        let lines = &mut self.lines[self.first_open_line..];
        for line in lines.iter_mut() {
            line.account.clone_from(&account);
        }
        if let Err(cause) = check_balances(&statement, lines, options) {
            self.notes.add(format!("statement {ordinal}: {cause}"));
        }
        let mut period = statement.at("FrToDt").and_then(|range| period::stated(range, lines));
        if is_one_page_of_several(&statement) {
            self.notes.add(format!("statement {ordinal} is one page of several, so it covers no whole period"));
            period = None;
        }
        self.finished.push((account, period));
        self.first_open_line = self.lines.len();
        Ok(())
    }
}

fn is_one_page_of_several(statement: &Element) -> bool {
    ["StmtPgntn", "GrpHdr/MsgPgntn"].iter().filter_map(|path| statement.at(path)).any(|page| {
        matches!(page.first_text(&["LastPgInd"]), Some("false" | "0"))
            || page.first_text(&["PgNb"]).and_then(|number| number.parse::<u32>().ok()) > Some(1)
    })
}

fn check_balances(statement: &Element, lines: &[Line], options: &Options) -> Result<(), String> {
    let balance = |code| statement.all("Bal").find(|b| b.first_text(&["Tp/CdOrPrtry/Cd", "Tp/Cd"]) == Some(code));
    let (Some(opening), Some(closing)) = (balance("OPBD").or_else(|| balance("PRCD")), balance("CLBD")) else {
        return Ok(());
    };
    let money = |balance| entry::money(balance, options).map_err(|cause| format!("a balance is unreadable: {cause}"));
    let ((asset, opening), (closing_asset, closing)) = (money(opening)?, money(closing)?);
    let mut names = lines.iter().map(|line| &line.asset).chain([&closing_asset.name]);
    if let Some(other) = names.find(|name| **name != asset.name) {
        return Err(format!("the balances cannot add up, since it mixes {} and {other}", asset.name));
    }
    let moved: i128 = lines.iter().map(|line| i128::from(line.amount)).sum();
    if i128::from(opening) + moved == closing.into() {
        return Ok(());
    }
    let [opening, moved, closing] = [opening.into(), moved, closing.into()].map(|units| asset.show(units));
    Err(format!("the opening balance {opening} plus entries of {moved} is not the closing balance {closing}"))
}
