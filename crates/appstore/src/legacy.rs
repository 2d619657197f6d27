//! Apple's `verifyReceipt`, the only proof there is for a receipt from the original StoreKit.
//!
//! A reply that cannot be understood is never final: the caller keeps the receipt and asks again.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{Environment, ProductKind, Renewal, Transaction, fields::Fields};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// Genuine, but for any app: the caller must check [`Receipt::bundle_id`].
    Valid(Receipt),
    AskSandbox,
    AskProduction,
    Retry(String),
    /// Apple gives one status for a malformed receipt and for a passing fault, so this is worth only a few retries.
    Unreadable(String),
    /// Our own fault, and no verdict on the receipt.
    WrongSecret,
    /// Final.
    Invalid(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Receipt {
    pub bundle_id: String,
    pub environment: Environment,
    /// One for each transaction id, oldest purchase first. The absence of a revocation proves nothing here.
    pub transactions: Vec<Transaction>,
    pub renewals: Vec<Renewal>,
}

/// The JSON to post, for a receipt in base64.
pub fn request_body(receipt: &str, secret: Option<&str>) -> Vec<u8> {
    let body = match secret {
        Some(secret) => json!({ "receipt-data": receipt, "password": secret }),
        None => json!({ "receipt-data": receipt }),
    };
    body.to_string().into_bytes()
}

/// Reads the body of an HTTP 200. `now_ms` dates the snapshots if Apple does not.
pub fn read_reply(body: &[u8], now_ms: i64) -> Verdict {
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    let fields = Fields(&reply);
    let Some(status) = fields.lenient::<i64>("status") else {
        return Verdict::Retry("Apple's reply is not JSON with a status.".into());
    };
    let because = |why: &str| format!("{why} (status {status}).");
    // Apple's documentation and its servers spell this differently.
    let retryable = fields.lenient("is-retryable").or_else(|| fields.lenient("is_retryable"));
    match status {
        0 | 21006 if reply.pointer("/receipt/bid").is_some() => {
            Verdict::Invalid("This is a transaction receipt from iOS 6; send the app receipt instead.".into())
        }
        0 => read_receipt(&reply, now_ms)
            .map_or_else(|why| Verdict::Retry(format!("Apple's reply could not be read. {why}")), Verdict::Valid),
        21002 => Verdict::Unreadable(because("Apple could not read the receipt")),
        21003 => Verdict::Invalid(because("Apple could not authenticate the receipt")),
        21004 => Verdict::WrongSecret,
        21007 => Verdict::AskSandbox,
        21008 => Verdict::AskProduction,
        21010 => Verdict::Invalid(because("The Apple Account behind the receipt is gone")),
        21100..=21199 if retryable == Some(false) => Verdict::Invalid(because("Apple refused the receipt for good")),
        21005 | 21009 | 21100..=21199 => Verdict::Retry(because("Apple could not check the receipt just now")),
        _ => Verdict::Retry(because("Apple gave an unexpected answer")),
    }
}

fn read_receipt(reply: &Value, now_ms: i64) -> Result<Receipt, String> {
    let receipt = Fields(reply.get("receipt").ok_or("The payload has no receipt.")?);
    let reply = Fields(reply);
    let bundle_id: &str = receipt.required("bundle_id")?;
    let environment = reply.required("environment")?;
    let signed_ms = receipt.optional_ms("request_date_ms")?.unwrap_or(now_ms);

    // The lists overlap. The second is Apple's present view and so wins, except that it never clears a revocation.
    let mut by_id = BTreeMap::<String, Transaction>::new();
    for entry in entries(receipt, "in_app")?.chain(entries(reply, "latest_receipt_info")?) {
        let mut transaction = read_transaction(entry, bundle_id, environment, signed_ms)?;
        transaction.revoked_ms = transaction.revoked_ms.or_else(|| by_id.get(&transaction.id)?.revoked_ms);
        by_id.insert(transaction.id.clone(), transaction);
    }
    let mut transactions: Vec<_> = by_id.into_values().collect();
    transactions.sort_by_key(|transaction| transaction.purchased_ms);

    let renewals = entries(reply, "pending_renewal_info")?.map(|entry| read_renewal(entry, signed_ms));
    Ok(Receipt {
        bundle_id: bundle_id.into(),
        environment,
        transactions,
        renewals: renewals.collect::<Result<_, _>>()?,
    })
}

fn entries<'a>(parent: Fields<'a>, name: &str) -> Result<impl Iterator<Item = Fields<'a>>, String> {
    Ok(parent.optional::<&[Value]>(name)?.unwrap_or_default().iter().map(Fields))
}

fn read_transaction(
    entry: Fields,
    bundle_id: &str,
    environment: Environment,
    signed_ms: i64,
) -> Result<Transaction, String> {
    let flag = |name| entry.lenient(name) == Some(true);
    let expires_ms = entry.optional_ms("expires_date_ms")?;
    let free_trial = flag("is_trial_period");
    let (offer_type, offer_id) = match (entry.lenient("offer_code_ref_name"), entry.lenient("promotional_offer_id")) {
        (Some(code), _) => (Some(3), Some(code)),
        (None, Some(promotion)) => (Some(2), Some(promotion)),
        (None, None) => ((free_trial || flag("is_in_intro_offer_period")).then_some(1), None),
    };
    // An upgrade can also leave a cancellation date on the plan it replaced, but only a refund gives a reason.
    let only_upgraded = flag("is_upgraded") && entry.lenient::<u32>("cancellation_reason").is_none();
    Ok(Transaction {
        bundle_id: bundle_id.into(),
        environment,
        id: entry.required("transaction_id")?,
        original_id: entry.required("original_transaction_id")?,
        web_order_line_item_id: entry.optional("web_order_line_item_id")?,
        product_id: entry.required("product_id")?,
        kind: if expires_ms.is_some() { ProductKind::AutoRenewing } else { ProductKind::Unknown },
        quantity: entry.optional("quantity")?.unwrap_or(1),
        app_account_token: entry.optional("app_account_token")?.map(str::to_ascii_lowercase),
        purchased_ms: entry.required_ms("purchase_date_ms")?,
        expires_ms,
        signed_ms,
        revoked_ms: entry.optional_ms("cancellation_date_ms")?.filter(|_| !only_upgraded),
        revocation_percentage: None,
        is_renewal: None,
        ownership: entry.lenient("in_app_ownership_type"),
        offer_type,
        offer_id,
        free_trial,
        price: None,
        currency: None,
    })
}

fn read_renewal(entry: Fields, signed_ms: i64) -> Result<Renewal, String> {
    Ok(Renewal {
        original_id: entry.required("original_transaction_id")?,
        signed_ms,
        auto_renew: entry.lenient("auto_renew_status").unwrap_or(false),
        auto_renew_product_id: entry.lenient("auto_renew_product_id"),
        in_billing_retry: entry.optional("is_in_billing_retry_period")?.unwrap_or(false),
        grace_until_ms: entry.optional_ms("grace_period_expires_date_ms")?,
    })
}
