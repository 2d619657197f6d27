//! Every account, here and at the participants, against the sum of what was committed.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    plan::{Change, number},
    setting::{BANKS, CLOSED, FUNDS, MINT, PEOPLE, SKUS, UNITS},
};
use crate::{
    message::{items, text},
    world::services::Services,
};

/// By account, with no entry for 0.
pub type Gains = BTreeMap<String, i64>;

pub fn sum(changes: impl IntoIterator<Item = Change>) -> Gains {
    let mut gains = Gains::new();
    changes.into_iter().for_each(|(account, gain)| *gains.entry(account).or_default() += gain);
    gains.retain(|_, gain| *gain != 0);
    gains
}

pub fn moved_by(transfer: &Value) -> impl Iterator<Item = Change> {
    items(&transfer["legs"]).iter().flat_map(|leg| {
        let amount = number(&leg["amount"]);
        [(text(&leg["from"]).into(), -amount), (text(&leg["to"]).into(), amount)]
    })
}

/// What each account has gained since the start. It fails if anything is still set aside.
pub fn found(services: &Services, balances: &[Value]) -> Result<Gains, String> {
    let ours = |it: &Value| (text(&it["id"]).to_owned(), number(&it["balance"]), number(&it["held"]));
    let mut accounts: Vec<_> = balances.iter().map(ours).collect();
    let banks = BANKS.into_iter().zip([&services.north, &services.south]);
    let banks = banks.flat_map(|(name, bank)| [PEOPLE[0], PEOPLE[1], CLOSED].map(|it| (name, it, bank.funds(it))));
    for (service, account, funds) in banks.chain(PEOPLE.map(|it| ("cards", it, services.cards.funds(it)))) {
        accounts.push((format!("{service}/{account}"), funds.balance - FUNDS, funds.frozen));
    }
    for sku in SKUS {
        let level = services.depot.level(sku);
        accounts.push((format!("depot/{sku}"), level.available - i64::from(UNITS), level.reserved));
    }
    for (account, _, set_aside) in &accounts {
        require!(*set_aside == 0, "{account} still has {set_aside} frozen, reserved or held");
    }
    Ok(sum(accounts.into_iter().map(|(account, gain, _)| (account, gain))))
}

/// The ledger as its events tell it.
#[derive(Default)]
pub struct Replay {
    pub balances: Gains,
    pub has_had_a_debt: bool,
    held: Gains,
    /// What refunds and merges have taken from each account. They alone may leave a debt.
    taken_back: Gains,
    /// For each account, what was available from each event on, by its place in the feed.
    available: BTreeMap<String, Vec<(usize, i64)>>,
}

impl Replay {
    /// It fails if an account was ever overdrawn, or stock was oversold.
    pub fn of(feed: &[Value]) -> Result<Self, String> {
        let (mut replay, mut holds) = (Self::default(), Vec::new());
        for (place, event) in feed.iter().enumerate() {
            let (Some(status), id) = (text(&event["type"]).strip_prefix("transfer."), &event["data"]["id"]) else {
                continue;
            };
            let holding = if status == "pending" { 1 } else { -i64::from(holds.contains(&id)) };
            holds.extend((status == "pending").then_some(id));
            for (account, gain) in moved_by(&event["data"]) {
                let balance = replay.balances.entry(account.clone()).or_default();
                let held = replay.held.entry(account.clone()).or_default();
                *balance += if status == "committed" { gain } else { 0 };
                *held += holding * (-gain).max(0);
                let is_stock = account.starts_with("system:stock:");
                // Money that a flow passes through an account is held there before it has come.
                let spare = if is_stock { *balance - *held } else { *balance };
                let (reference, taken_back) =
                    (text(&event["data"]["reference"]), replay.taken_back.entry(account.clone()).or_default());
                *taken_back += if reference.starts_with("apple:") || reference == "merge" { (-gain).max(0) } else { 0 };
                let may_owe = account == MINT || (account.starts_with("system:") && !is_stock);
                require!(may_owe || spare >= -*taken_back, "{account} is overdrawn by {} at {event}", -spare);
                replay.has_had_a_debt |= !may_owe && spare < 0;
                replay.available.entry(account).or_default().push((place, *balance - *held));
            }
        }
        replay.balances.retain(|_, balance| *balance != 0);
        Ok(replay)
    }

    /// Whether a payer was short at some time while the feed had from `first` to `last` events.
    pub fn was_short(&self, changes: &[Change], first: usize, last: usize) -> bool {
        sum(changes.to_vec()).into_iter().filter(|(_, gain)| *gain < 0).any(|(account, gain)| {
            let states = self.available.get(&account).map_or(&[][..], Vec::as_slice);
            let opening = states.iter().rfind(|(place, _)| *place < first).map_or(0, |(_, available)| *available);
            let later = states.iter().filter(|(place, _)| (first..last).contains(place));
            later.map(|(_, available)| *available).chain([opening]).any(|available| available < -gain)
        })
    }
}
