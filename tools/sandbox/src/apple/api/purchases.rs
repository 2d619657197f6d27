//! The endpoints that tell of purchases: the history, the subscription statuses and the order look-up.

use std::{
    collections::BTreeMap,
    ops::Bound::{Excluded, Unbounded},
};

use serde_json::{Value, json};

use super::{
    ApiReply, Call, Outcome, PAGE_SIZE, ServerApi,
    accounts::{Account, original_id},
    signing_date,
};
use crate::APP_APPLE_ID;

impl ServerApi {
    pub(super) fn history(&self, call: &Call, transaction_id: &str) -> Outcome {
        let account = self.owner(call, transaction_id)?;
        // Apple can also descend. Refusing is better than serving the wrong order in silence.
        if call.target.parameter("sort").is_some_and(|sort| sort != "ASCENDING") {
            return Err(ApiReply::error(4000021, "Invalid request. The sort parameter is invalid."));
        }
        // A revision names its account, so that it is good for no other.
        let prefix = format!("{}_", account.number);
        let seen = call.target.parameter("revision").map_or(Some(0), |it| it.strip_prefix(&prefix)?.parse().ok());
        let seen: u64 = seen.ok_or_else(|| ApiReply::error(4000005, "Invalid request revision."))?;
        let mut later = account.transactions.range((Excluded(seen), Unbounded));
        let page: Vec<_> = later.by_ref().take(PAGE_SIZE).collect();
        let mut body = identity(call);
        body["revision"] = format!("{prefix}{}", page.last().map_or(seen, |(change, _)| **change)).into();
        body["hasMore"] = later.next().is_some().into();
        body["signedTransactions"] = page.iter().map(|(_, transaction)| self.sign(call, transaction)).collect();
        let mut reply = ApiReply::ok(body);
        if call.behaviour.garbled_account.as_ref() == Some(&account.name) {
            reply.body.truncate(reply.body.len() / 2);
        }
        Ok(reply)
    }

    pub(super) fn statuses(&self, call: &Call, transaction_id: &str) -> Outcome {
        let transactions = self.owner(call, transaction_id)?.transactions.values();
        let mut periods: Vec<_> = transactions.filter(|it| it["type"] == "Auto-Renewable Subscription").collect();
        // By purchase and not by change: refunding an old period does not make it the latest.
        periods.sort_by_key(|period| period["purchaseDate"].as_i64());
        let latest: BTreeMap<_, _> = periods.into_iter().map(|period| (original_id(period), period)).collect();

        let mut groups = BTreeMap::<_, Vec<Value>>::new();
        for (original_id, period) in latest {
            let renewal = self.accounts.renewal(&call.scope, original_id);
            let mut item = json!({
                "originalTransactionId": original_id,
                "status": status(period, renewal.unwrap_or(&Value::Null), call.now_ms),
                "signedTransactionInfo": self.sign(call, period),
            });
            if let Some(renewal) = renewal {
                item["signedRenewalInfo"] = self.sign(call, renewal).into();
            }
            groups.entry(period["subscriptionGroupIdentifier"].as_str().unwrap_or_default()).or_default().push(item);
        }
        let group = |(id, items)| json!({ "subscriptionGroupIdentifier": id, "lastTransactions": items });
        let mut body = identity(call);
        body["data"] = groups.into_iter().map(group).collect();
        Ok(ApiReply::ok(body))
    }

    /// Apple reports an unknown order inside an HTTP 200.
    pub(super) fn look_up_order(&self, call: &Call, order_id: &str) -> ApiReply {
        let signed: Vec<_> = self.accounts.ordered(&call.scope, order_id).map(|it| self.sign(call, it)).collect();
        let found = !signed.is_empty();
        ApiReply::ok(if found { json!({ "status": 0, "signedTransactions": signed }) } else { json!({ "status": 1 }) })
    }

    fn owner(&self, call: &Call, transaction_id: &str) -> Result<&Account, ApiReply> {
        let account = self.accounts.owner(&call.scope, transaction_id);
        account.ok_or_else(|| ApiReply::error(4040010, "Transaction id not found."))
    }

    /// Apple signs anew for every reply, so no two copies of a payload need be equal.
    fn sign(&self, call: &Call, stored: &Value) -> String {
        let mut payload = stored.clone();
        payload["signedDate"] = signing_date(stored, call.now_ms).into();
        let signer = if call.forges(stored["transactionId"].as_str()) { &self.forger } else { &self.signer };
        signer.sign(&payload)
    }
}

fn identity(call: &Call) -> Value {
    json!({ "appAppleId": APP_APPLE_ID, "bundleId": call.scope.bundle_id, "environment": call.scope.environment })
}

/// 1 is active, 2 expired, 3 in billing retry, 4 in the grace period and 5 revoked.
fn status(period: &Value, renewal: &Value, now_ms: i64) -> u8 {
    let is_ahead = |date: &Value| date.as_i64().is_some_and(|ms| ms > now_ms);
    if !period["revocationDate"].is_null() {
        5
    } else if is_ahead(&period["expiresDate"]) {
        1
    } else if is_ahead(&renewal["gracePeriodExpiresDate"]) {
        4
    } else if renewal["isInBillingRetryPeriod"] == true {
        3
    } else {
        2
    }
}
