//! The settings that purchases read.

use appstore::{App, Root, Verifier};
use base64::{Engine, prelude::BASE64_STANDARD};
use once::{Configured, Node, Problem, Settings, Timestamp};

/// Checks every setting of this subject. Having no app is allowed, and then the reason comes back.
pub fn check_settings(node: &Node) -> Result<Option<String>, Problem> {
    node.configured::<Rules>()?;
    node.configured::<ReceiptService>()?;
    match node.configured::<Apple>() {
        Err(problem) if problem.code == "setting_missing" => Ok(Some(problem.detail)),
        other => other.map(|_| None),
    }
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
