//! What the records say that each account must have. Sums wrap, since damaged rows may hold any number.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use ledger::{
    AccountNumber,
    for_audit::{Effect, TransferNumber},
};

use crate::{chain::Record, vault::Balance};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Standing {
    /// The balance, what is held and what is incoming.
    pub funds: [i64; 3],
    pub entries: EntrySum,
}

/// Stands for a set of entries, in any order.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct EntrySum {
    pub count: i64,
    fingerprint: u64,
}

#[derive(Default)]
pub struct Replay {
    pub accounts: BTreeMap<AccountNumber, Standing>,
    /// Those that are open. In a replay made by [`Self::after`], those that have changed.
    pub holds: BTreeSet<TransferNumber>,
    /// New for each run, so that no set of false entries can be made to match.
    pub salt: u64,
}

impl EntrySum {
    pub fn add(&mut self, salt: u64, transfer: i64, counterparty: AccountNumber, amount: i64) {
        let mut hasher = DefaultHasher::new();
        (salt, transfer, counterparty.0, amount).hash(&mut hasher);
        *self = Self { count: self.count + 1, fingerprint: self.fingerprint.wrapping_add(hasher.finish()) };
    }
}

impl Balance {
    pub fn funds(&self) -> [i64; 3] {
        [self.balance, self.held, self.incoming]
    }
}

impl Replay {
    pub fn standing(&self, account: AccountNumber) -> Standing {
        self.accounts.get(&account).copied().unwrap_or_default()
    }

    pub fn apply(&mut self, record: &Record) {
        for &Effect(from, to, moved, held) in record.effects() {
            let transfer = record.3.parse().unwrap_or(0);
            if held > 0 {
                self.holds.insert(TransferNumber(transfer));
            } else if held < 0 {
                self.holds.remove(&TransferNumber(transfer));
            }
            for (account, other, change) in [(from, to, [moved.wrapping_neg(), held, 0]), (to, from, [moved, 0, held])]
            {
                let standing = self.accounts.entry(account).or_default();
                standing.funds = std::array::from_fn(|index| standing.funds[index].wrapping_add(change[index]));
                if moved != 0 {
                    standing.entries.add(self.salt, transfer, other, change[0]);
                }
            }
        }
    }

    /// The accounts that these records touch, as they would stand after them.
    pub fn after(&self, records: &[Record]) -> Self {
        let accounts = touched(records).map(|account| (account, self.standing(account))).collect();
        let mut later = Self { accounts, salt: self.salt, holds: BTreeSet::new() };
        records.iter().for_each(|record| later.apply(record));
        later.holds = records.iter().filter_map(|record| record.3.parse().ok().map(TransferNumber)).collect();
        later
    }
}

pub fn touched(records: &[Record]) -> impl Iterator<Item = AccountNumber> {
    records.iter().flat_map(Record::effects).flat_map(|effect| [effect.0, effect.1])
}
