//! Apple's webhook: App Store Server Notifications V2.

use appstore::{Notification, Transaction};
use once::{
    Command, Stop, Timestamp, Tx,
    web::{Access, Call, Reply, Route},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    history::{Source, purchase_id, purchase_id_of},
    record::{self, Recording},
    settings::Rules,
    verify,
};

pub const ROUTES: &[Route] = &[Route::post(
    "/v1/apple/notifications",
    Access::Open,
    |call| Box::pin(receive(call)),
    |doc| {
        doc.summary("receive_notification", "Take a notification from Apple").body::<Delivery>();
        doc.reply::<Received>(200, "It is stored and applied, now or earlier");
        doc.refusals(422, &["invalid_signature", "wrong_app"]).refusals(429, &["too_many_new_chains"]);
    },
)];

once::row! {
    struct StoredNotification in "apple_notifications" write_once {
        uuid: String,
        bundle_id: String,
        kind: String,
        /// As Apple sent it, with the signed parts decoded.
        payload: String,
        received_at: Timestamp,
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Delivery {
    signed_payload: String,
}

#[derive(Serialize, JsonSchema)]
struct Received<'a> {
    /// Apple's `notificationUUID`.
    id: &'a str,
}

async fn receive(call: Call) -> Result<Reply, Stop> {
    let notification = verify::notification(&call.node, &call.json::<Delivery>()?.signed_payload).await?;
    if let Some(Err(cause)) = notification.transaction.as_ref().map(|signed| &signed.fields) {
        call.node.log("warn", "notification_not_applied", json!({"id": notification.uuid, "cause": cause}));
    }
    // Anyone may call this route, so it takes no idempotency key: a stranger could use up the app's.
    call.node.commit(Apply(notification, *call.node.configured()?)).await
}

struct Apply(Notification, Rules);

impl Apply {
    fn transaction(&self) -> Option<&Transaction> {
        self.0.transaction.as_ref()?.fields.as_ref().ok()
    }
}

impl Command for Apply {
    type Output = Reply;

    fn token(&self) -> Option<String> {
        Some(format!("notification:{}", self.0.uuid))
    }

    fn prefetch(&self, tx: &mut Tx) {
        tx.want::<StoredNotification>(&self.0.uuid);
        if let Some(transaction) = self.transaction() {
            record::prefetch(tx, transaction);
        }
    }

    /// Only the snapshots inside count. The notification's type changes nothing.
    fn decide(&self, tx: &mut Tx) -> Result<Reply, Stop> {
        let Notification { uuid, bundle_id, kind, json, environment, renewal, .. } = &self.0;
        if tx.get::<StoredNotification>(uuid)?.is_none() {
            let (uuid, bundle_id, kind, payload) = (uuid.clone(), bundle_id.clone(), kind.clone(), json.clone());
            tx.put(StoredNotification { uuid, bundle_id, kind, payload, received_at: tx.now() });
        }
        let renewal = renewal.as_ref().and_then(|signed| signed.fields.as_ref().ok());
        let by_renewal = || Some(purchase_id(bundle_id, (*environment)?, &renewal?.original_id));
        if let Some(id) = self.transaction().map(purchase_id_of).or_else(by_renewal) {
            let mut recording = Recording::open(tx, id, &self.1)?;
            if let Some(transaction) = self.transaction() {
                recording.add(tx, transaction, Source::Signed)?;
            }
            if let Some(renewal) = renewal {
                recording.add_renewal(renewal);
            }
            recording.save(tx)?;
        }
        Ok(Reply::json(200, &Received { id: uuid }))
    }
}
