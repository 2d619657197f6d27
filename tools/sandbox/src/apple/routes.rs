//! The store over HTTP: Apple's `verifyReceipt`, and controls for people with curl.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    http::StatusCode,
    routing::{get, post, put},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Behaviour, api_routes, legacy, purchase, store::Shared};
use crate::now_ms;

pub const RECEIPT_PATH: &str = "/verifyReceipt";
pub const SANDBOX_RECEIPT_PATH: &str = "/sandbox/verifyReceipt";

type Store = State<Arc<Shared>>;
type Refusal = (StatusCode, String);
type Reply = Result<Json<Value>, Refusal>;

pub(super) fn router(shared: Arc<Shared>, settings: Vec<(String, String)>) -> Router {
    Router::new()
        .route(RECEIPT_PATH, post(|store, body| verify_receipt(store, body, "Production")))
        .route(SANDBOX_RECEIPT_PATH, post(|store, body| verify_receipt(store, body, "Sandbox")))
        .route("/purchases", post(buy))
        .route("/behaviour", put(set_behaviour))
        .route("/settings", get(Json(Value::from_iter(settings))))
        .merge(api_routes::router())
        .with_state(shared)
}

async fn verify_receipt(State(store): Store, body: Bytes, host: &str) -> Reply {
    store.receipt_calls.fetch_add(1, SeqCst);
    let behaviour = store.wait().await;
    if behaviour.down {
        return Err((StatusCode::SERVICE_UNAVAILABLE, "The App Store is down.\n".into()));
    }
    Ok(Json(behaviour.receipt_status.map_or_else(|| store.receipts().verify(&body, host), legacy::refusal)))
}

async fn set_behaviour(State(store): Store, body: Bytes) -> Result<Json<Behaviour>, Refusal> {
    let behaviour: Behaviour = read(&body)?;
    store.behaviour.send_replace(behaviour.clone());
    Ok(Json(behaviour))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Order {
    customer_id: String,
    product_id: String,
    #[serde(default, rename = "type")]
    kind: Kind,
    app_account_token: Option<Uuid>,
    /// Answers with a legacy receipt in place of a signed transaction.
    #[serde(default)]
    legacy: bool,
    /// Posts Apple's notification first.
    #[serde(default)]
    notify: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[default]
    #[serde(alias = "auto_renewing")]
    Subscription,
    OfferCode,
    NonRenewing,
    NonConsumable,
    Consumable,
}

/// Answers with the body that an app would post to `/v1/receipts`.
async fn buy(State(store): Store, body: Bytes) -> Reply {
    let order: Order = read(&body)?;
    let transaction = match order.kind {
        Kind::Subscription => purchase::subscription(&order.product_id),
        Kind::OfferCode => purchase::offer_code(&order.product_id),
        Kind::NonRenewing => purchase::non_renewing(&order.product_id),
        Kind::NonConsumable => purchase::non_consumable(&order.product_id),
        Kind::Consumable => purchase::consumable(&order.product_id, 1),
    };
    let transaction = purchase::with(transaction, json!({ "appAccountToken": order.app_account_token }));
    let renews = matches!(order.kind, Kind::Subscription | Kind::OfferCode);
    let renewal = renews.then(|| purchase::renewal_info(&transaction, true));
    // Each customer has an Apple Account of the same name.
    store.api().record(&order.customer_id, &transaction, renewal.as_ref());
    if order.notify {
        notify(store.clone(), &transaction, renewal.as_ref()).await?;
    }
    Ok(Json(if order.legacy {
        json!({ "customer_id": order.customer_id, "receipt": store.receipts().issue(&[transaction]) })
    } else {
        json!({ "customer_id": order.customer_id, "signed_transaction": store.signer.sign(&transaction) })
    }))
}

async fn notify(store: Arc<Shared>, transaction: &Value, renewal: Option<&Value>) -> Result<(), Refusal> {
    let (kind, subtype) =
        if renewal.is_some() { ("SUBSCRIBED", Some("INITIAL_BUY")) } else { ("ONE_TIME_CHARGE", None) };
    let notification = store.api().log_notification(kind, subtype, transaction, renewal, now_ms());
    let delivery = tokio::task::spawn_blocking(move || store.deliver(vec![notification]));
    // Apple would retry in silence, but a person at a terminal wants to know.
    match delivery.await.ok().flatten() {
        Some(statuses) if statuses.iter().any(|status| (200..=206).contains(status)) => Ok(()),
        Some(statuses) => Err((
            StatusCode::BAD_GATEWAY,
            format!("The notification was not accepted: statuses {statuses:?}, where 0 is no answer.\n"),
        )),
        None => Err((StatusCode::CONFLICT, "There is nowhere to notify: start with --deliver-to URL.\n".into())),
    }
}

/// Ignores the content type, because `curl -d` calls its JSON a form.
fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(|error| (StatusCode::BAD_REQUEST, format!("The body is wrong: {error}.\n")))
}
