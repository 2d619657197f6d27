//! Compares all that a bank has booked under one voucher with what we asked of it.

use flows::for_statements::{Expected, Standing};
use once::Json;

use crate::{
    difference::{Finding, Kind},
    items::{Booking, plain_account},
};

/// Unlike lines that are kept for one voucher. Two already make a difference.
pub const MAX_BOOKINGS: usize = 100;

once::row! {
    /// From every statement so far.
    pub struct Booked in "bank_bookings" {
        id: String,
        bookings: Json<Vec<Booking>>,
    }
}

impl Booked {
    pub fn id(voucher: &str, bank: &str) -> String {
        format!("{voucher}{bank}")
    }

    /// Statements overlap and get corrected, so the latest one to show a voucher on an account and a day stands.
    /// That goes by `arrival`, since a short file is judged before a long one that came first.
    pub fn add(&mut self, bookings: &[Booking], arrival: i64) {
        let mut bookings: Vec<_> = bookings.iter().map(|it| Booking { arrival: Some(arrival), ..it.clone() }).collect();
        for later in self.bookings.iter().filter(|known| known.arrival > Some(arrival)) {
            bookings.retain(|booking| !booking.shares_day_and_account(later));
        }
        self.bookings.retain(|known| !bookings.iter().any(|booking| booking.shares_day_and_account(known)));
        self.bookings.extend(bookings);
        self.bookings.truncate(MAX_BOOKINGS);
    }
}

fn names(booking: &Booking, side: &Expected) -> Option<bool> {
    booking.account.as_deref().map(|account| plain_account(account) == plain_account(&side.account))
}

fn is_return(booking: &Booking, side: &Expected) -> bool {
    booking.returned || (booking.amount < 0) != (side.amount < 0)
}

/// The bookings that belong to one of the sides. Where a bank has both, the account tells them apart, or else the sign.
pub fn bookings_of<'a>(side: &Expected, sides: &[Expected], bookings: &'a [Booking]) -> Vec<&'a Booking> {
    let fit = |booking: &Booking, side: &Expected| {
        (names(booking, side), ((booking.amount < 0) == (side.amount < 0)) != booking.returned)
    };
    bookings.iter().filter(|booking| sides.iter().all(|other| fit(booking, other) <= fit(booking, side))).collect()
}

pub fn judge(voucher: &str, side: &Expected, bookings: &[&Booking]) -> Vec<Finding> {
    let (returns, moves): (Vec<_>, Vec<_>) = bookings.iter().copied().partition(|booking| is_return(booking, side));
    let picked = |wrong: &dyn Fn(&Booking) -> bool| moves.iter().copied().filter(|booking| wrong(booking)).collect();
    let count: i64 = moves.iter().map(|booking| booking.count).sum();
    let suspects = [
        (
            Kind::MissingHere,
            picked(&|_| side.standing == Standing::NotMoved),
            "The bank booked it, though it refused or was never asked.",
        ),
        (Kind::Repeated, picked(&|_| count > 1), "The bank booked it more than once."),
        (
            Kind::AmountDiffers,
            picked(&|booking| booking.amount != side.amount || !booking.asset.eq_ignore_ascii_case(&side.asset)),
            "The bank booked another amount or currency.",
        ),
        (
            Kind::AccountDiffers,
            picked(&|booking| names(booking, side) == Some(false)),
            "The bank booked it to another account.",
        ),
        (Kind::Returned, returns, "The bank took the booking back."),
    ];
    let found = suspects.into_iter().filter(|(_, lines, _)| !lines.is_empty());
    found.map(|(kind, lines, detail)| finding(kind, Some(voucher), Some(side), &lines, detail)).collect()
}

pub fn finding(
    kind: Kind,
    voucher: Option<&str>,
    side: Option<&Expected>,
    lines: &[&Booking],
    detail: &str,
) -> Finding {
    let sum = lines.iter().fold(0i64, |sum, line| sum.saturating_add(line.amount.saturating_mul(line.count)));
    Finding {
        kind,
        voucher: voucher.map(String::from),
        account: lines.first().and_then(|line| line.account.clone()).or(side.map(|side| side.account.clone())),
        expected: side.filter(|side| side.standing != Standing::NotMoved).map(|side| side.amount),
        booked: lines.first().map(|_| sum),
        asset: lines.first().map(|line| &line.asset).or(side.map(|side| &side.asset)).cloned().unwrap_or_default(),
        booked_on: lines.iter().map(|line| line.day).max(),
        detail: detail.into(),
    }
}

pub fn missing_at_bank(voucher: &str, side: &Expected) -> Finding {
    finding(
        Kind::MissingAtBank,
        Some(voucher),
        Some(side),
        &[],
        "The bank said that it was done, and has no line for it.",
    )
}
