//! The settings that purchases read.

use appstore::{App, Root, Verifier, api::Credentials};
use base64::{Engine, prelude::BASE64_STANDARD};
use once::{Configured, Node, Problem, Settings, Timestamp, Tx};

use crate::record::Takes;

/// Checks every setting of this subject. Returns `ready`, or what is missing, for receipts and for reconciliation.
pub fn check_settings(node: &Node) -> Result<[String; 2], Problem> {
    node.configured::<Rules>()?;
    node.configured::<ReceiptService>()?;
    let readiness = |loaded: Result<(), Problem>| match loaded {
        Err(problem) if problem.code == "setting_missing" => Ok(problem.detail),
        other => other.map(|()| "ready".to_owned()),
    };
    Ok([readiness(node.configured::<Apple>().map(drop))?, readiness(node.configured::<ServerApi>().map(drop))?])
}

pub struct Apple {
    pub verifier: Verifier,
    pub bundle_ids: Vec<String>,
}

impl Configured for Apple {
    fn load(settings: &Settings) -> Result<Self, Problem> {
        let root = match settings.get("apple_root") {
            None => Root::apple(),
            Some(text) => BASE64_STANDARD
                .decode(text.split_whitespace().collect::<String>())
                .map_err(|_| "it must be a DER certificate in base64".to_owned())
                .and_then(|der| Root::from_der(&der))
                .map_err(|cause| Settings::malformed("apple_root", cause))?,
        };
        let allow_xcode = settings.parse("apple_allow_xcode")?.unwrap_or(false);
        let apps = apps(settings)?;
        let bundle_ids = apps.iter().map(|app| app.bundle_id.clone()).collect();
        Ok(Self { verifier: Verifier::new(root, apps, allow_xcode), bundle_ids })
    }
}

fn apps(settings: &Settings) -> Result<Vec<App>, Problem> {
    let (bundle_ids, apple_ids) = (settings.list("bundle_id"), settings.list("app_apple_id"));
    if bundle_ids.is_empty() {
        return Err(Settings::missing("bundle_id", "your app's bundle ID, and `app_apple_id` to its Apple ID"));
    }
    if apple_ids.is_empty() {
        return Err(Settings::missing("app_apple_id", "the Apple ID that App Store Connect shows for your app"));
    }
    if apple_ids.len() != bundle_ids.len() {
        return Err(Settings::malformed("app_apple_id", "it needs one number for each `bundle_id`, in the same order"));
    }
    let app = |(bundle_id, apple_id): (&str, &str)| match apple_id.parse() {
        Ok(apple_id) => Ok(App { bundle_id: bundle_id.into(), apple_id: Some(apple_id) }),
        Err(_) => Err(Settings::malformed("app_apple_id", "an app's Apple ID is a number")),
    };
    bundle_ids.into_iter().zip(apple_ids).map(app).collect()
}

/// What happens when a customer submits a purchase that is another's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RestorePolicy {
    Keep,
    Transfer,
}

/// The operator's choices about who gets what.
#[derive(Clone, Copy)]
pub struct Rules {
    pub restore_policy: RestorePolicy,
    /// What was bought before this was credited by an earlier system.
    pub credits_since: Option<Timestamp>,
}

impl Rules {
    /// When we took over from an earlier system.
    pub fn takeover(&self, tx: &Tx) -> Timestamp {
        self.credits_since.unwrap_or(tx.first_start())
    }

    /// Whose purchases a customer takes by submitting them.
    pub fn restore_takes(&self) -> Takes {
        if self.restore_policy == RestorePolicy::Transfer { Takes::Anyones } else { Takes::AnonymousCustomers }
    }
}

impl Configured for Rules {
    fn load(settings: &Settings) -> Result<Self, Problem> {
        let restore_policy = match settings.get("restore_policy").map(str::to_ascii_lowercase).as_deref() {
            None | Some("keep") => RestorePolicy::Keep,
            Some("transfer") => RestorePolicy::Transfer,
            Some(_) => return Err(Settings::malformed("restore_policy", "it must be `keep` or `transfer`")),
        };
        Ok(Self { restore_policy, credits_since: settings.parse("credits_since")? })
    }
}

/// Apple's `verifyReceipt`.
pub struct ReceiptService {
    pub production: http::Uri,
    pub sandbox: http::Uri,
    pub shared_secret: Option<String>,
}

impl Configured for ReceiptService {
    fn load(settings: &Settings) -> Result<Self, Problem> {
        Ok(Self {
            production: settings.url("apple_receipt_url", "https://buy.itunes.apple.com/verifyReceipt")?,
            sandbox: settings.url("apple_sandbox_receipt_url", "https://sandbox.itunes.apple.com/verifyReceipt")?,
            shared_secret: settings.get("apple_shared_secret").map(String::from),
        })
    }
}

/// The App Store Server API.
pub struct ServerApi {
    pub credentials: Credentials,
    pub production: http::Uri,
    pub sandbox: http::Uri,
}

impl Configured for ServerApi {
    fn load(settings: &Settings) -> Result<Self, Problem> {
        let production = settings.url("apple_api_url", "https://api.storekit.apple.com")?;
        let sandbox = settings.url("apple_sandbox_api_url", "https://api.storekit-sandbox.apple.com")?;
        let part = |name| {
            let purpose = "that part of an App Store Server API key. Until then, reconciliation is off";
            settings.get(name).ok_or_else(|| Settings::missing(name, purpose))
        };
        let credentials = Credentials::new(part("apple_issuer_id")?, part("apple_key_id")?, part("apple_private_key")?);
        Ok(Self {
            credentials: credentials.map_err(|cause| Settings::malformed("apple_private_key", cause))?,
            production,
            sandbox,
        })
    }
}
