//! Holds stored rows against a replay, a page at a time.

use std::collections::BTreeSet;

use ledger::{
    AccountNumber,
    for_audit::{Account, AccountName, Entry, Transfer, TransferNumber, is_open_hold, sum_of_entries},
};
use once::{Fault, Timestamp, Tx, params};
use serde::{Deserialize, Serialize};

use crate::{
    replay::{EntrySum, Replay, Standing},
    vault::Balance,
};

const ROWS_A_PAGE: i64 = 5_000;
const BEFORE_ALL: AccountNumber = AccountNumber(i64::MIN);

once::words! {
    #[schemars(rename = "AuditProblemKind")]
    pub enum Kind {
        /// The audit ledger's own records do not give its hashes, or the head that was kept.
        ChainBroken = "chain_broken",
        /// An event or its transfer is not what the audit ledger copied.
        LedgersDiffer = "ledgers_differ",
        /// An account's balance or holds are not what its transfers give.
        BalanceWrong = "balance_wrong",
        /// An account's entries are not those of its transfers.
        EntryWrong = "entry_wrong",
        /// The entries do not sum to zero.
        Unbalanced = "unbalanced",
        /// An account's row is missing, or its name leads elsewhere.
        AccountWrong = "account_wrong",
        AuditBalanceWrong = "audit_balance_wrong",
        /// The run could not be made.
        AuditAway = "audit_away",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub detail: String,
    pub account: Option<AccountNumber>,
    pub transfer: Option<TransferNumber>,
    pub sequence: Option<i64>,
}

impl Finding {
    pub fn new(kind: Kind, account: Option<AccountNumber>, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into(), account, transfer: None, sequence: None }
    }
}

/// The replay, with the few events laid over it that the main database has had since.
pub struct Expected<'a>(pub &'a Replay, pub Replay);

impl Expected<'_> {
    fn standing(&self, account: AccountNumber) -> Standing {
        self.1.accounts.get(&account).copied().unwrap_or_else(|| self.0.standing(account))
    }

    /// Those after `after`, and before `before` if it is given.
    fn between(&self, after: AccountNumber, before: Option<AccountNumber>) -> BTreeSet<AccountNumber> {
        let of = |replay: &Replay| {
            let later = replay.accounts.range(after..).map(|(account, _)| *account).filter(|account| *account > after);
            later.take_while(|account| before.is_none_or(|before| *account < before)).collect::<Vec<_>>()
        };
        of(self.0).into_iter().chain(of(&self.1)).collect()
    }
}

fn funds_differ(kind: Kind, account: AccountNumber, stored: [i64; 3], expected: [i64; 3]) -> Option<Finding> {
    let index = (0..3).find(|index| stored[*index] != expected[*index])?;
    let what = ["balance", "held amount", "incoming amount"][index];
    Some(Finding::new(
        kind,
        Some(account),
        format!("Its {what} is {}, and its transfers give {}.", stored[index], expected[index]),
    ))
}

/// What one account has too much of.
pub struct Excess {
    pub account: AccountNumber,
    pub funds: [i64; 3],
    /// Whether its entries add up to the replay's balance too.
    pub entries_agree: bool,
}

#[derive(Default)]
pub struct AccountCheck {
    after: Option<String>,
    seen: BTreeSet<AccountNumber>,
    pub excesses: Vec<Excess>,
}

impl AccountCheck {
    /// Returns whether that was the last page.
    pub fn page(&mut self, tx: &mut Tx, expected: &Expected, found: &mut Vec<Finding>) -> Result<bool, Fault> {
        let clause = if self.after.is_some() {
            "WHERE id > ?1 ORDER BY id LIMIT ?2"
        } else {
            "WHERE id >= ?1 ORDER BY id LIMIT ?2"
        };
        let mut accounts = tx.scan::<Account>(clause, params![self.after.take().unwrap_or_default(), ROWS_A_PAGE])?;
        let is_last = (accounts.len() as i64) < ROWS_A_PAGE;
        self.after = accounts.last().map(|last| last.id.clone());
        self.seen.extend(accounts.iter().map(|account| account.number));
        if is_last {
            // Those that were opened or renamed behind the scan, and those that are gone.
            for number in expected.between(BEFORE_ALL, None).difference(&self.seen) {
                let account =
                    tx.get::<AccountName>(number)?.map(|name| tx.get::<Account>(&name.id)).transpose()?.flatten();
                match account.filter(|account| account.number == *number) {
                    Some(account) => accounts.push(account),
                    None => {
                        found.push(Finding::new(Kind::AccountWrong, Some(*number), "It has transfers, and no row."))
                    }
                }
            }
        }
        accounts.iter().for_each(|account| tx.want::<AccountName>(&account.number));
        for Account { id, number, asset, balance, held, incoming, .. } in accounts {
            let (stored, due) = ([balance, held, incoming], expected.standing(number).funds);
            if tx.get::<AccountName>(&number)?.is_none_or(|name| name.id != id || name.asset != asset) {
                found.push(Finding::new(
                    Kind::AccountWrong,
                    Some(number),
                    "Its row has another id or asset than it was opened with.",
                ));
            } else if let Some(finding) = funds_differ(Kind::BalanceWrong, number, stored, due) {
                found.push(finding);
                let funds = std::array::from_fn(|index| stored[index].wrapping_sub(due[index]));
                self.excesses.push(Excess {
                    account: number,
                    funds,
                    entries_agree: sum_of_entries(tx, number)? == i128::from(due[0]),
                });
            }
        }
        Ok(is_last)
    }
}

/// A hold that has had no ending must still be able to have one.
pub fn check_holds(tx: &mut Tx, Expected(replay, later): &Expected, found: &mut Vec<Finding>) {
    let open = replay.holds.difference(&later.holds).copied();
    open.clone().for_each(|number| tx.want::<Transfer>(&number));
    for number in open.filter(|number| !is_open_hold(tx, *number)) {
        let detail = "The journal has this hold as pending, and its row has another status, amount or deadline.";
        found.push(Finding { transfer: Some(number), ..Finding::new(Kind::LedgersDiffer, None, detail) });
    }
}

pub struct EntryCheck {
    /// The last entry read.
    after: (AccountNumber, Timestamp, i64),
    /// Of that entry's account so far: its entries, their total, the balance that the last notes, and whether one was named.
    sum: EntrySum,
    total: i64,
    balance: i64,
    is_named: bool,
    /// What all entries add up to, beyond what they should.
    surplus: i64,
}

impl Default for EntryCheck {
    fn default() -> Self {
        Self {
            after: (BEFORE_ALL, Timestamp::EPOCH, 0),
            sum: EntrySum::default(),
            total: 0,
            balance: 0,
            is_named: false,
            surplus: 0,
        }
    }
}

impl EntryCheck {
    /// Returns whether that was the last page.
    pub fn page(&mut self, tx: &mut Tx, expected: &Expected, found: &mut Vec<Finding>) -> Result<bool, Fault> {
        let clause = "WHERE (account, at, position) > (?1, ?2, ?3) ORDER BY account, at, position LIMIT ?4";
        let entries = tx.scan::<Entry>(clause, params![self.after.0, self.after.1, self.after.2, ROWS_A_PAGE])?;
        let is_last = (entries.len() as i64) < ROWS_A_PAGE;
        for Entry { account, at, position, transfer, counterparty, amount, balance } in entries {
            if account != self.after.0 {
                self.close(Some(account), expected, found);
            }
            if balance != self.balance.wrapping_add(amount) && !std::mem::replace(&mut self.is_named, true) {
                let detail = format!(
                    "Its entry of {amount} takes it from {} to {balance}. That entry was changed, or the one before it removed.",
                    self.balance
                );
                found.push(Finding {
                    transfer: Some(transfer),
                    ..Finding::new(Kind::EntryWrong, Some(account), detail)
                });
            }
            self.sum.add(expected.0.salt, transfer.0, counterparty, amount);
            (self.after, self.total, self.balance) =
                ((account, at, position), self.total.wrapping_add(amount), balance);
        }
        if is_last {
            self.close(None, expected, found);
            if self.surplus != 0 {
                found.push(Finding::new(Kind::Unbalanced, None, format!("All entries sum to {}.", self.surplus)));
            }
        }
        Ok(is_last)
    }

    /// Judges the account whose entries have ended, and those before `next` that have none.
    fn close(&mut self, next: Option<AccountNumber>, expected: &Expected, found: &mut Vec<Finding>) {
        for account in [self.after.0].into_iter().chain(expected.between(self.after.0, next)) {
            let (due, sum) = (expected.standing(account), std::mem::take(&mut self.sum));
            self.surplus = self.surplus.wrapping_add(std::mem::take(&mut self.total).wrapping_sub(due.funds[0]));
            if !std::mem::take(&mut self.is_named) && sum != due.entries {
                let detail =
                    format!("Its {} entries are not the {} that its transfers made.", sum.count, due.entries.count);
                found.push(Finding::new(Kind::EntryWrong, Some(account), detail));
            }
        }
        self.balance = 0;
    }
}

/// Of the audit ledger's own balances.
pub struct VaultCheck(AccountNumber);

impl Default for VaultCheck {
    fn default() -> Self {
        Self(BEFORE_ALL)
    }
}

impl VaultCheck {
    pub fn read(&self, tx: &mut Tx) -> Result<Vec<Balance>, Fault> {
        tx.scan("WHERE account > ?1 ORDER BY account LIMIT ?2", params![self.0, ROWS_A_PAGE])
    }

    /// Returns whether that was the last page.
    pub fn page(&mut self, rows: Vec<Balance>, expected: &Expected, found: &mut Vec<Finding>) -> bool {
        let is_last = (rows.len() as i64) < ROWS_A_PAGE;
        for row in rows.iter().map(Some).chain(is_last.then_some(None)) {
            let absent =
                expected.between(self.0, row.map(|row| row.account)).into_iter().map(|account| (account, [0; 3]));
            for (account, funds) in absent.chain(row.map(|row| (row.account, row.funds()))) {
                found.extend(funds_differ(Kind::AuditBalanceWrong, account, funds, expected.standing(account).funds));
                self.0 = account;
            }
        }
        is_last
    }
}
