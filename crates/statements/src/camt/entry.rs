//! Reads one `Ntry` into a line, or a batch into a line for each payment.

use jiff::civil::Date;
use sheet::shown;

use super::xml::Element;
use crate::{Line, Options, asset::Asset, join_words, notes::Notes};

/// Where the versions put a payment's amount. Only one in the entry's currency counts.
const PAYMENT_AMOUNTS: [&str; 4] = ["Amt", "AmtDtls/TxAmt/Amt", "AmtDtls/CntrValAmt/Amt", "AmtDtls/InstdAmt/Amt"];

pub fn read(entry: &Element, place: u64, options: &Options, notes: &mut Notes) -> Result<Vec<Line>, String> {
    match entry.first_text(&["Sts/Cd", "Sts/Prtry", "Sts"]).unwrap_or_default() {
        "BOOK" => {}
        status @ ("PDNG" | "INFO" | "FUTR") => {
            notes.add(format!("entry {place} is left out: it is not booked ({status})"));
            return Ok(Vec::new());
        }
        status => return Err(format!("the status {} does not say whether it is booked", shown(status))),
    }
    let (asset, amount) = money(entry, options)?;
    let booked_on = entry.first_text(&["BookgDt/Dt", "BookgDt/DtTm", "ValDt/Dt", "ValDt/DtTm"]);
    let booked_on = date(booked_on.ok_or("the booking date (BookgDt) is missing")?)?;
    let entry_returned = is_return(entry);
    let line = |amount, source, returned: bool| Line {
        place,
        account: None,
        booked_on,
        amount,
        asset: asset.name.clone(),
        text: text(source),
        returned: returned || entry_returned,
    };

    let payments: Vec<_> = entry.all("NtryDtls").flat_map(|details| details.all("TxDtls")).collect();
    if payments.len() > 1 {
        let entry_sign = sign(entry)?;
        let shares: Option<Vec<_>> = payments.iter().map(|payment| share(payment, &asset, entry_sign)).collect();
        if let Some(shares) = shares
            && shares.iter().copied().map(i128::from).sum::<i128>() == amount.into()
        {
            let lines = payments.iter().zip(shares).map(|(payment, share)| line(share, payment, is_return(payment)));
            return Ok(lines.collect());
        }
        notes.add(format!(
            "entry {place} is kept as one line: the amounts of its {} payments are missing or do not add up to {}",
            payments.len(),
            asset.show(amount.into())
        ));
    }
    let all_returned = !payments.is_empty() && payments.iter().all(|payment| is_return(payment));
    Ok(vec![line(amount, entry, all_returned)])
}

/// The signed amount of an entry or a balance. A reversal's indicator already gives the way that the money moved.
pub fn money(element: &Element, options: &Options) -> Result<(Asset, i64), String> {
    let amount = element.at("Amt").ok_or("the amount (Amt) is missing")?;
    let asset = Asset::resolve(amount.currency.as_deref(), options)?;
    let units = units(amount, &asset)?;
    Ok((asset, sign(element)? * units))
}

/// The day as the bank wrote it, whatever time and offset follow.
pub fn date(text: &str) -> Result<Date, String> {
    text.get(..10).and_then(|day| day.parse().ok()).ok_or_else(|| format!("{} is not a date", shown(text)))
}

fn units(amount: &Element, asset: &Asset) -> Result<i64, String> {
    let text = amount.text();
    asset.units(text.strip_prefix('+').unwrap_or(text)).map_err(|cause| format!("{} {cause}", shown(text)))
}

fn sign(element: &Element) -> Result<i64, String> {
    match element.first_text(&["CdtDbtInd"]) {
        Some("CRDT") => Ok(1),
        Some("DBIT") => Ok(-1),
        _ => Err("the direction (CdtDbtInd) is neither CRDT nor DBIT".into()),
    }
}

fn share(payment: &Element, asset: &Asset, entry_sign: i64) -> Option<i64> {
    let mut amounts = PAYMENT_AMOUNTS.iter().filter_map(|path| payment.at(path));
    let amount = amounts.find(|amount| amount.currency.as_deref() == Some(&asset.name))?;
    let sign = if payment.at("CdtDbtInd").is_some() { sign(payment).ok()? } else { entry_sign };
    Some(sign * units(amount, asset).ok()?)
}

fn is_return(element: &Element) -> bool {
    matches!(element.first_text(&["RvslInd"]), Some("true" | "1"))
        || element.at("RtrInf").is_some()
        // The transaction codes of a returned transfer and of an unpaid direct debit.
        || matches!(element.first_text(&["BkTxCd/Domn/Fmly/SubFmlyCd"]), Some("RRTN" | "UPDD"))
}

fn text(element: &Element) -> String {
    let mut fields = Vec::new();
    collect_references(element, false, &mut fields);
    join_words(fields)
}

fn collect_references<'a>(element: &'a Element, within_references: bool, fields: &mut Vec<&'a str>) {
    let wanted = match element.name.as_str() {
        "Tp" | "BkTxCd" | "Orgtr" | "OrgnlBkTxCd" => return,
        "Refs" | "RmtInf" | "RtrInf" | "NtryRef" | "AcctSvcrRef" | "MsgId" | "PmtInfId" | "RmtId" => true,
        "AddtlNtryInf" | "AddtlTxInf" => true,
        _ => within_references,
    };
    // SEPA's word for a reference that the payer left out.
    if wanted && element.text() != "NOTPROVIDED" {
        fields.push(element.text());
    }
    for child in &element.children {
        collect_references(child, wanted, fields);
    }
}
