//! The only code that changes a balance. It checks nothing: callers have done so.

use once::{Fault, Timestamp, Tx};

use crate::{
    account::{self, Account, AccountNumber},
    transfer::{Leg, Transfer, TransferNumber},
};

once::record! {
    /// One side of a leg that has moved. It is never changed or deleted.
    pub struct Entry in "entries" {
        account: AccountNumber,
        /// Never before the account's last entry, even if the clock steps back.
        at: Timestamp,
        position: i64,
        transfer: TransferNumber,
        counterparty: AccountNumber,
        amount: i64,
        /// The account's balance after it.
        balance: i64,
    }
}

/// The accounts that one transfer touches, each once.
#[derive(Default)]
pub struct Books(pub Vec<Account>);

impl Books {
    pub fn of(tx: &mut Tx, transfer: &Transfer) -> Result<Self, Fault> {
        transfer.want_names(tx);
        let mut numbers: Vec<_> = transfer.legs.iter().flat_map(|leg| [leg.from, leg.to]).collect();
        numbers.sort();
        numbers.dedup();
        numbers.into_iter().map(|number| account::by_number(tx, number)).collect::<Result<_, _>>().map(Self)
    }

    pub fn account(&mut self, number: AccountNumber) -> &mut Account {
        self.0.iter_mut().find(|account| account.number == number).expect("the books were opened for these legs")
    }

    pub fn hold(&mut self, legs: &[Leg]) {
        self.promise(legs, 1);
    }

    pub fn release(&mut self, legs: &[Leg]) {
        self.promise(legs, -1);
    }

    /// Credits go first, so that a statement never shows a dip that did not happen.
    pub fn enter(&mut self, tx: &mut Tx, transfer: TransferNumber, legs: &[Leg]) {
        let credits = legs.iter().map(|leg| (leg.to, leg.from, leg.amount));
        let debits = legs.iter().map(|leg| (leg.from, leg.to, -leg.amount));
        // All the entries bear one time, so that the books balance at every moment of the past.
        let at = self.0.iter().map(|account| account.last_entry_at).fold(tx.now(), Timestamp::max);
        for (number, counterparty, amount) in credits.chain(debits).filter(|(_, _, amount)| *amount != 0) {
            let account = self.account(number);
            account.balance += amount;
            account.last_entry_at = at;
            let (position, balance) = (tx.next_number(), account.balance);
            tx.append(Entry { account: number, at, position, transfer, counterparty, amount, balance });
        }
    }

    pub fn save(self, tx: &mut Tx) {
        self.0.into_iter().for_each(|account| tx.put(Account { version: account.version + 1, ..account }));
    }

    fn promise(&mut self, legs: &[Leg], sign: i64) {
        for leg in legs {
            self.account(leg.from).held += sign * leg.held;
            self.account(leg.to).incoming += sign * leg.held;
        }
    }
}
