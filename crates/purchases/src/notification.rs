//! Stores a notification and applies what it holds, whether Apple posted it or we found it in Apple's history.

use appstore::{Notification, Transaction};
use once::{Fault, Timestamp, Tx};

use crate::{
    history::{Source, period_key},
    purchase::{purchase_id, purchase_id_of},
    record::{self, Recording},
    settings::Rules,
};

once::row! {
    pub struct StoredNotification in "apple_notifications" {
        uuid: String,
        bundle_id: String,
        kind: String,
        purchase: Option<String>,
        /// As Apple sent it, with the signed parts decoded. None once its customer has been erased.
        payload: Option<String>,
        received_at: Timestamp,
    }
}

fn transaction(notification: &Notification) -> Option<&Transaction> {
    notification.transaction.as_ref()?.fields.as_ref().ok()
}

pub fn prefetch(tx: &mut Tx, notification: &Notification) {
    tx.want::<StoredNotification>(&notification.uuid);
    transaction(notification).into_iter().for_each(|transaction| record::prefetch(tx, transaction));
}

/// Returns the purchase that it is about, to be saved. Access follows the snapshots inside, never the type.
pub fn take(
    tx: &mut Tx,
    notification: &Notification,
    source: Source,
    rules: &Rules,
) -> Result<Option<Recording>, Fault> {
    let Notification { uuid, bundle_id, kind, json, environment, renewal, .. } = notification;
    let renewal = renewal.as_ref().and_then(|signed| signed.fields.as_ref().ok());
    let by_renewal = || Some(purchase_id(bundle_id, (*environment)?, &renewal?.original_id));
    let purchase = transaction(notification).map(purchase_id_of).or_else(by_renewal);
    let recording = purchase.clone().map(|id| Recording::open(tx, id, rules)).transpose()?;
    if tx.get::<StoredNotification>(uuid)?.is_none() {
        let erased =
            recording.as_ref().zip(transaction(notification)).is_some_and(|(it, period)| it.history.is_erased(period));
        let (uuid, bundle_id, kind, payload) =
            (uuid.clone(), bundle_id.clone(), kind.clone(), (!erased).then(|| json.clone()));
        tx.put(StoredNotification { uuid, bundle_id, kind, purchase, payload, received_at: tx.now() });
    }
    let Some(mut recording) = recording else { return Ok(None) };
    if let Some(transaction) = transaction(notification) {
        recording.add(tx, transaction, source)?;
        // No snapshot shows that a refund has been asked for.
        if let Some(period) = recording.history.periods.get_mut(&period_key(transaction)) {
            period.refund_requested |= kind == "CONSUMPTION_REQUEST";
        }
    }
    renewal.into_iter().for_each(|renewal| recording.history.add_renewal(renewal));
    Ok(Some(recording))
}
