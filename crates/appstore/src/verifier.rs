//! Turns a signed payload into facts, or refuses it.
//!
//! The checks run from cheap to costly: the form, the app, the environment, the chain and the signature.

use serde_json::Value;

use crate::{
    Chains, Environment, Notification, Rejection, Renewal, Root, Signed, Transaction, chain::Trust, es256,
    fields::Fields, jws::Jws, notification::Section, rejection::quoted,
};

const TRANSACTION: &str = "signedTransactionInfo";
const RENEWAL: &str = "signedRenewalInfo";

/// An app whose purchases are ours.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct App {
    pub bundle_id: String,
    /// If set, Production notifications must carry it too.
    pub apple_id: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct Verifier {
    root: Root,
    apps: Vec<App>,
    allow_xcode: bool,
}

impl Verifier {
    /// With `allow_xcode`, anything that claims to be from Xcode or local testing is believed unchecked.
    pub fn new(root: Root, apps: Vec<App>, allow_xcode: bool) -> Self {
        Self { root, apps, allow_xcode }
    }

    /// Verifies a signed transaction. `now_ms` matters only to a payload with no `signedDate`.
    pub fn transaction(
        &self,
        jws: &str,
        now_ms: i64,
        chains: &mut dyn Chains,
    ) -> Result<Signed<Transaction>, Rejection> {
        let jws = Jws::decode(jws)?;
        self.app(jws.fields())?;
        self.authenticate(&jws, jws.fields().lenient("environment"), now_ms, &mut Trust::new(&self.root, chains))?;
        Ok(Signed { fields: Transaction::read(jws.fields()), json: jws.json })
    }

    /// Verifies signed renewal info that came by itself. Apple names no app in it, so the caller must match it to a
    /// transaction of its own by the original id.
    pub fn renewal(&self, jws: &str, now_ms: i64, chains: &mut dyn Chains) -> Result<Signed<Renewal>, Rejection> {
        let jws = Jws::decode(jws)?;
        // A transaction has every field that renewal info requires, and would read as "will not renew".
        if jws.payload.get("transactionId").is_some() {
            return Err(Rejection::Malformed("This is a transaction, not renewal info.".into()));
        }
        self.authenticate(&jws, jws.fields().lenient("environment"), now_ms, &mut Trust::new(&self.root, chains))?;
        Ok(Signed { fields: Renewal::read(jws.fields()), json: jws.json })
    }

    /// Verifies a notification's `signedPayload`, and the transaction and renewal info inside it.
    pub fn notification(&self, jws: &str, now_ms: i64, chains: &mut dyn Chains) -> Result<Notification, Rejection> {
        let jws = Jws::decode(jws)?;
        let fields = jws.fields();
        let uuid = fields.required("notificationUUID").map_err(Rejection::Malformed)?;
        let kind = fields.required("notificationType").map_err(Rejection::Malformed)?;
        let signed_ms = signed_ms(&jws, now_ms)?;
        let section = Section::find(&jws.payload)
            .ok_or_else(|| Rejection::Malformed("No part of the notification has a bundleId.".into()))?;
        let environment = section.environment();
        let app = self.app(section.fields)?;
        if environment == Some(Environment::Production) {
            check_apple_id(app, section.fields)?;
        }

        let mut trust = Trust::new(&self.root, chains);
        self.authenticate(&jws, environment, now_ms, &mut trust)?;
        let mut nested = |name| -> Result<Option<Jws>, Rejection> {
            let Some(text) = section.fields.optional(name).map_err(Rejection::Malformed)? else { return Ok(None) };
            let inner = Jws::decode(text)?;
            let inner_environment = inner.fields().lenient("environment");
            check_belongs(name, inner.fields(), app, environment)?;
            self.authenticate(&inner, inner_environment, now_ms, &mut trust)?;
            Ok(Some(inner))
        };
        let (transaction, renewal) = (nested(TRANSACTION)?, nested(RENEWAL)?);

        let decoded = [(TRANSACTION, &transaction), (RENEWAL, &renewal)];
        Ok(Notification {
            uuid,
            kind,
            subtype: fields.lenient("subtype"),
            bundle_id: app.bundle_id.clone(),
            environment,
            signed_ms,
            json: with_decoded(jws.payload.clone(), section.name, decoded).to_string(),
            transaction: transaction.map(|jws| Signed { fields: Transaction::read(jws.fields()), json: jws.json }),
            renewal: renewal.map(|jws| Signed { fields: Renewal::read(jws.fields()), json: jws.json }),
        })
    }

    fn app(&self, fields: Fields) -> Result<&App, Rejection> {
        let bundle_id: &str = fields.required("bundleId").map_err(Rejection::Malformed)?;
        self.apps.iter().find(|app| app.bundle_id == bundle_id).ok_or_else(|| {
            Rejection::WrongApp(format!("The payload is for another app, with the bundleId {}.", quoted(bundle_id)))
        })
    }

    fn authenticate(
        &self,
        jws: &Jws,
        environment: Option<Environment>,
        now_ms: i64,
        trust: &mut Trust,
    ) -> Result<(), Rejection> {
        if let Some(local) = environment.filter(|environment| environment.is_local()) {
            return self.allow_xcode.then_some(()).ok_or_else(|| {
                Rejection::NotSignedByApple(format!(
                    "{local} payloads are not signed by Apple; only a development setting allows them."
                ))
            });
        }
        let signature = jws.signature()?;
        // Devices hold transactions whose leaf has since expired, so certificates are judged at the time of signing.
        let key = trust.leaf_key(jws.certificates()?, signed_ms(jws, now_ms)?)?;
        if !es256::verify(&key, jws.message.as_bytes(), &signature) {
            return Err(Rejection::InvalidSignature(
                "The signature does not match: it is forged, or the payload was altered after signing.".into(),
            ));
        }
        Ok(())
    }
}

fn signed_ms(jws: &Jws, now_ms: i64) -> Result<i64, Rejection> {
    Ok(jws.fields().optional_ms("signedDate").map_err(Rejection::Malformed)?.unwrap_or(now_ms))
}

fn check_apple_id(app: &App, section: Fields) -> Result<(), Rejection> {
    let Some(ours) = app.apple_id else { return Ok(()) };
    match section.lenient::<u64>("appAppleId") {
        Some(theirs) if theirs == ours => Ok(()),
        Some(theirs) => {
            Err(Rejection::WrongApp(format!("The notification is for another app, with the appAppleId {theirs}.")))
        }
        None => Err(Rejection::WrongApp("The notification is from Production, yet has no appAppleId.".into())),
    }
}

/// Callers file a nested payload under its notification's app and environment. Without this check, an unsigned Xcode
/// notification could pair a real transaction with made-up renewal info.
fn check_belongs(name: &str, inner: Fields, app: &App, environment: Option<Environment>) -> Result<(), Rejection> {
    if let Some(other) = inner.lenient::<&str>("bundleId").filter(|bundle_id| *bundle_id != app.bundle_id) {
        let other = quoted(other);
        return Err(Rejection::WrongApp(format!("The {name} is for another app, with the bundleId {other}.")));
    }
    match (inner.lenient::<Environment>("environment"), environment) {
        (Some(inner), Some(outer)) if inner != outer => {
            Err(Rejection::Malformed(format!("The {name} is from {inner}, but its notification is from {outer}.")))
        }
        _ => Ok(()),
    }
}

fn with_decoded(mut payload: Value, section: &str, nested: [(&str, &Option<Jws>); 2]) -> Value {
    for (name, jws) in nested {
        if let (Some(slot), Some(jws)) = (payload.get_mut(section).and_then(|section| section.get_mut(name)), jws) {
            *slot = jws.payload.clone();
        }
    }
    payload
}
