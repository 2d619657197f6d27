//! Accounts, and how one is found, opened and shown.

use once::{Fault, Timestamp, Tx};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{AccountId, Asset, customers::Alias, hold};

once::surrogate! {
    /// Stands for an account in rows that can never be erased, since its id may name a person.
    pub AccountNumber
}

once::row! {
    pub struct Account in "accounts" [customer_id] {
        id: String,
        number: AccountNumber,
        asset: String,
        customer_id: Option<String>,
        allow_negative: bool,
        frozen: bool,
        balance: i64,
        /// Promised to pending transfers.
        held: i64,
        /// Promised by pending transfers. Room is kept for it, so that their commit cannot overflow.
        incoming: i64,
        version: i64,
        last_entry_at: Timestamp,
    }
}

once::row! {
    pub struct AccountName in "account_names" {
        number: AccountNumber,
        id: String,
        asset: String,
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Account")]
pub struct AccountView {
    id: String,
    asset: String,
    balance: i64,
    /// Promised to pending transfers.
    pub held: i64,
    /// `balance` less `held`.
    pub available: i64,
    /// Rises with every change to the account. Pass it in `if_version`.
    version: i64,
    allow_negative: bool,
    frozen: bool,
}

impl Account {
    /// It has no number until it is opened.
    pub fn unopened(id: &AccountId, asset: &str, allow_negative: bool) -> Self {
        Self {
            id: id.to_string(),
            number: AccountNumber(0),
            asset: asset.into(),
            customer_id: id.customer_and_asset().map(|(customer_id, _)| customer_id.into()),
            allow_negative,
            frozen: false,
            balance: 0,
            held: 0,
            incoming: 0,
            version: 0,
            last_entry_at: Timestamp::EPOCH,
        }
    }

    pub fn ensure_open(&mut self, tx: &mut Tx) {
        if self.number == AccountNumber(0) {
            self.number = AccountNumber(tx.next_number());
            tx.put(AccountName { number: self.number, id: self.id.clone(), asset: self.asset.clone() });
        }
    }

    pub fn view(self) -> AccountView {
        let Self { id, asset, balance, held, version, allow_negative, frozen, .. } = self;
        AccountView { id, asset, balance, held, available: balance - held, version, allow_negative, frozen }
    }
}

pub fn want_account(tx: &mut Tx, id: &AccountId) {
    tx.want::<Account>(id);
    if let Some((customer_id, _)) = id.customer_and_asset() {
        tx.want::<Alias>(&customer_id.to_owned());
    }
}

/// The account as it stands now, with no hold that is past its deadline. A customer's account always exists.
pub fn find(tx: &mut Tx, id: &AccountId) -> Result<Option<Account>, Fault> {
    if let Some((customer_id, asset)) = id.customer_and_asset()
        && let Some(alias) = tx.get::<Alias>(&customer_id.to_owned())?
    {
        let asset = Asset::try_from(asset.to_owned()).map_err(Fault::Unreadable)?;
        return find_unaliased(tx, &AccountId::of_customer(&alias.target, &asset));
    }
    find_unaliased(tx, id)
}

fn find_unaliased(tx: &mut Tx, id: &AccountId) -> Result<Option<Account>, Fault> {
    match tx.get::<Account>(id)? {
        Some(account) if account.held > 0 || account.incoming > 0 => {
            hold::expire_due(tx)?;
            tx.get(&account.id)
        }
        Some(account) => Ok(Some(account)),
        None => Ok(id.customer_and_asset().map(|(_, asset)| Account::unopened(id, asset, false))),
    }
}

pub fn view_account(tx: &mut Tx, id: &AccountId) -> Result<Option<AccountView>, Fault> {
    Ok(find(tx, id)?.map(Account::view))
}

pub fn account_id(tx: &mut Tx, number: AccountNumber) -> Result<AccountId, Fault> {
    tx.require::<AccountName>(&number)?.id.try_into().map_err(Fault::Unreadable)
}

pub fn by_number(tx: &mut Tx, number: AccountNumber) -> Result<Account, Fault> {
    let name: AccountName = tx.require(&number)?;
    tx.require(&name.id)
}

/// Where an asset enters the books for one purpose. Its balance is minus all that stands given.
pub fn open_system_account(tx: &mut Tx, purpose: &str, asset: &Asset) -> Result<AccountId, Fault> {
    let id = AccountId::of_system(purpose, asset);
    open_if_absent(tx, &id, asset, true)?;
    Ok(id)
}

pub fn open_if_absent(tx: &mut Tx, id: &AccountId, asset: &Asset, allow_negative: bool) -> Result<(), Fault> {
    if tx.get::<Account>(id)?.is_none() {
        let mut account = Account::unopened(id, asset, allow_negative);
        account.ensure_open(tx);
        tx.put(account);
    }
    Ok(())
}
