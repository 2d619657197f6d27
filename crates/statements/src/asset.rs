//! Names an asset, and turns its major units into smallest units exactly.

use iso_currency::Currency;
use rust_decimal::Decimal;
use sheet::shown;

use crate::Options;

/// The largest whole number that every JSON reader keeps exact.
const MAX_UNITS: i64 = (1 << 53) - 1;
const MAX_DECIMALS: u32 = 18;

pub struct Asset {
    pub name: String,
    decimals: u32,
}

impl Asset {
    /// The asset that the file names, or else the one in the options.
    pub fn resolve(named: Option<&str>, options: &Options) -> Result<Self, String> {
        let name = named.or(options.asset.as_deref()).filter(|name| !name.is_empty());
        let name = name.ok_or("the currency is missing; give it in the file, or set the option asset")?;
        if let Some(currency) = currency(name)
            && let Some(exponent) = currency.exponent()
        {
            return Ok(Self { name: currency.code().into(), decimals: exponent.into() });
        }
        match options.decimals {
            Some(decimals @ ..=MAX_DECIMALS) => Ok(Self { name: crate::name(name)?, decimals }),
            Some(_) => Err(format!("the option decimals is too large; set it to at most {MAX_DECIMALS}")),
            None => Err(format!(
                "{} is not an ISO 4217 currency with a minor unit; correct it, or set the option decimals",
                shown(name)
            )),
        }
    }

    /// Whether a code or a symbol beside an amount can mean this asset.
    pub fn goes_by(&self, label: &str) -> bool {
        label.eq_ignore_ascii_case(&self.name)
            || Currency::from_code(&self.name).is_some_and(|own| match (currency(label), label) {
                (Some(named), _) => named == own,
                (None, "$") => own.symbol().symbol.contains('$'),
                (None, "Fr" | "Fr.") => own == Currency::CHF,
                (None, _) => own.symbol().symbol == label,
            })
    }

    /// `number` is digits with at most one decimal point.
    pub fn units(&self, number: &str) -> Result<i64, String> {
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if !sheet::is_digits(&[whole, fraction].concat()) {
            return Err("is not an amount; write it like 1234.50".into());
        }
        let fraction = fraction.trim_end_matches('0');
        if fraction.len() > self.decimals as usize {
            let Self { name, decimals } = self;
            return Err(format!("has more than the {decimals} decimals of {name} and is never rounded; correct it"));
        }
        Decimal::from_str_exact(&format!("0{}.{fraction}", whole.trim_start_matches('0')))
            .ok()
            .and_then(|major| major.checked_mul(Decimal::from(10_u64.pow(self.decimals))))
            .and_then(|units| i64::try_from(units).ok())
            .filter(|units| *units <= MAX_UNITS)
            .ok_or_else(|| format!("is out of range; keep it within ±{MAX_UNITS} smallest units"))
    }

    pub fn show(&self, units: i128) -> String {
        match Decimal::try_from_i128_with_scale(units, self.decimals) {
            Ok(major) => format!("{major} {}", self.name),
            Err(_) => format!("{units} smallest units of {}", self.name),
        }
    }
}

/// `$` and `¥` are absent because each stands for several currencies.
pub fn currency(label: &str) -> Option<Currency> {
    match label {
        "€" | "Euro" | "EURO" | "euro" => Some(Currency::EUR),
        "£" => Some(Currency::GBP),
        "US$" => Some(Currency::USD),
        _ => Currency::from_code(&label.to_ascii_uppercase()),
    }
}
