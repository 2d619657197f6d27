//! The `account.*` and `transfer.*` events. The journal holds only a row's number.

use once::{
    Fault, Tx,
    journal::{Entry, Presenter},
};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    account::AccountName,
    transfer::{Status, Transfer, TransferView},
};

pub const PENDING: &str = "transfer.pending";

pub fn transfer_changed(tx: &mut Tx, transfer: &Transfer) {
    let kind = match transfer.status {
        Status::Pending => PENDING,
        Status::Committed => "transfer.committed",
        Status::RolledBack => "transfer.rolled_back",
    };
    tx.emit(kind, &transfer.number);
}

pub const TRANSFER_EVENTS: Presenter = Presenter {
    subject: "transfer",
    happenings: "pending committed rolled_back",
    schema: SchemaGenerator::subschema_for::<TransferView>,
    prefetch: |tx, entries| {
        for entry in entries {
            tx.want::<Transfer>(&entry.parse()?);
        }
        for entry in entries {
            tx.require::<Transfer>(&entry.parse()?)?.want_names(tx);
        }
        Ok(())
    },
    present: present_transfer,
};

/// Shows the transfer as it stood then, so that an event reads the same whenever it is read.
fn present_transfer(tx: &mut Tx, entry: &Entry) -> Result<Value, Fault> {
    let mut transfer: Transfer = tx.require(&entry.parse()?)?;
    transfer.legs.iter_mut().for_each(|leg| leg.reversed = 0);
    if entry.kind == PENDING {
        transfer.status = Status::Pending;
        transfer.legs.iter_mut().for_each(|leg| leg.amount = leg.held);
        transfer.details.iter_mut().for_each(|details| details.expired = false);
    }
    serde_json::to_value(transfer.view(tx)?).map_err(|cause| Fault::Unreadable(cause.to_string()))
}

#[derive(Serialize, JsonSchema)]
struct AccountEvent {
    id: String,
    asset: String,
}

pub const ACCOUNT_EVENTS: Presenter = Presenter {
    subject: "account",
    happenings: "opened frozen unfrozen",
    schema: SchemaGenerator::subschema_for::<AccountEvent>,
    prefetch: |tx, entries| entries.iter().try_for_each(|entry| entry.parse().map(|it| tx.want::<AccountName>(&it))),
    present: |tx, entry| {
        tx.require::<AccountName>(&entry.parse()?).map(|name| json!(AccountEvent { id: name.id, asset: name.asset }))
    },
};
