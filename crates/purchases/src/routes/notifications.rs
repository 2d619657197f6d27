//! Apple's webhook: App Store Server Notifications V2.

use appstore::Notification;
use once::{
    Command, Stop, Tx,
    web::{Access, Call, Reply, Route},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{history::Source, notification, settings::Rules, verify};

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
    let notification = verify::notification(&call.node, &call.json::<Delivery>()?.signed_payload, true).await?;
    if let Some(Err(cause)) = notification.transaction.as_ref().map(|signed| &signed.fields) {
        call.node.log("warn", "notification_not_applied", json!({"id": notification.uuid, "cause": cause}));
    }
    call.commit(Apply(notification, *call.node.configured()?)).await
}

struct Apply(Notification, Rules);

impl Command for Apply {
    type Output = Reply;

    fn token(&self) -> Option<String> {
        Some(format!("notification:{}", self.0.uuid))
    }

    fn prefetch(&self, tx: &mut Tx) {
        notification::prefetch(tx, &self.0);
    }

    fn decide(&self, tx: &mut Tx) -> Result<Reply, Stop> {
        if let Some(recording) = notification::take(tx, &self.0, Source::Signed, &self.1)? {
            recording.save(tx)?;
        }
        Ok(Reply::json(200, &Received { id: &self.0.uuid }))
    }
}
