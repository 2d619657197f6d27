//! The task that asks Apple about a legacy receipt, and grants what it holds.

use std::{collections::BTreeMap, rc::Rc};

use appstore::{
    ProductKind, Transaction,
    legacy::{self, Verdict},
};
use once::{
    Fault, Json, Node, Problem, Stop, Tx,
    outbox::{Next, Setback, Task},
};
use serde::{Deserialize, Serialize};

use crate::{
    customer::{self, CustomerNumber},
    history::Source,
    purchase::{Purchase, purchase_id, purchase_id_of},
    receipt::{Receipt, State, owned_by_another},
    record::{self, Recording},
    settings::{Apple, ReceiptService, Rules},
};

/// Apple gives one status both for a passing fault of its own and for data that is no receipt.
const UNREADABLE_ATTEMPTS: i64 = 4;

#[derive(Serialize, Deserialize)]
pub struct VerifyReceipt {
    pub receipt_id: String,
}

pub enum Outcome {
    Valid(legacy::Receipt, Rules),
    Rejected(Problem),
}

impl Task for VerifyReceipt {
    const KIND: &'static str = "verify_receipt";
    const MAX_IN_FLIGHT: i64 = 32;
    /// About a day at the default back-off.
    const MAX_ATTEMPTS: i64 = 140;
    type Outcome = Outcome;

    fn name(&self) -> String {
        self.receipt_id.clone()
    }

    async fn call(&self, node: &Rc<Node>, attempt: i64) -> Result<Outcome, Setback> {
        let park = |problem: Problem| Setback::Park(problem.detail);
        let (apple, rules) = (node.configured::<Apple>().map_err(park)?, node.configured::<Rules>().map_err(park)?);
        let service = node.configured::<ReceiptService>().map_err(park)?;
        let receipt = node.read(|tx| Ok(tx.require::<Receipt>(&self.receipt_id)?)).await?;
        let body = legacy::request_body(&receipt.proof.unwrap_or_default(), service.shared_secret.as_deref());
        let verdict = match ask(node, &service.production, &body).await? {
            Verdict::AskSandbox => ask(node, &service.sandbox, &body).await?,
            verdict => verdict,
        };
        match verdict {
            Verdict::Valid(receipt) if apple.bundle_ids.contains(&receipt.bundle_id) => {
                Ok(Outcome::Valid(receipt, *rules))
            }
            Verdict::Valid(receipt) => {
                let cause = format!("The receipt is for {}, which is not in `bundle_id`.", receipt.bundle_id);
                Ok(Outcome::Rejected(Problem::new(422, "wrong_app", cause)))
            }
            Verdict::Unreadable(cause) if attempt < UNREADABLE_ATTEMPTS => Err(Setback::Retry(cause)),
            Verdict::Unreadable(cause) | Verdict::Invalid(cause) => {
                Ok(Outcome::Rejected(Problem::new(422, "invalid_receipt", cause)))
            }
            Verdict::Retry(cause) => Err(Setback::Retry(cause)),
            Verdict::AskSandbox | Verdict::AskProduction => {
                Err(Setback::Retry("Apple's environments each refer the receipt to the other".into()))
            }
            Verdict::WrongSecret => {
                Err(Setback::Park("Apple refused `apple_shared_secret` (status 21004). Correct it, then retry".into()))
            }
        }
    }

    fn settle(&self, outcome: &Outcome, tx: &mut Tx) -> Result<Next, Stop> {
        let receipt: Receipt = tx.require(&self.receipt_id)?;
        let state = match outcome {
            Outcome::Valid(contents, rules) => grant(tx, contents, receipt.customer, *rules)?,
            Outcome::Rejected(problem) => problem.clone().into(),
        };
        let proof = receipt.proof.clone().filter(|_| state != State::Confirmed);
        tx.put(Receipt { state: Json(state), proof, pending_digest: None, ..receipt });
        Ok(Next::Done)
    }
}

async fn ask(node: &Node, url: &http::Uri, body: &[u8]) -> Result<Verdict, Setback> {
    let request = http::Request::post(url).header("content-type", "application/json").body(body.to_vec());
    let response = node.call(request.map_err(|cause| Setback::Park(cause.to_string()))?).await?;
    if response.status() != 200 {
        return Err(Setback::Retry(format!("Apple answered HTTP {}", response.status())));
    }
    Ok(legacy::read_reply(response.body(), node.now().ms()))
}

/// A receipt covers a whole Apple Account. It is rejected only if all that it holds is another customer's.
fn grant(tx: &mut Tx, contents: &legacy::Receipt, customer: CustomerNumber, rules: Rules) -> Result<State, Stop> {
    contents.transactions.iter().for_each(|transaction| record::prefetch(tx, transaction));
    let customer = customer::resolve(tx, customer)?;
    let mut purchases = BTreeMap::<String, Vec<&Transaction>>::new();
    for transaction in &contents.transactions {
        purchases.entry(legacy_purchase_id(tx, transaction)?).or_default().push(transaction);
    }
    let mut has_some = purchases.is_empty();
    for (id, transactions) in purchases {
        let mut recording = Recording::open(tx, id, &rules)?;
        recording.add_all(tx, &transactions, &contents.renewals, Source::LegacyReceipt)?;
        has_some |= recording.claim(tx, &transactions, customer, rules.restore_takes())?;
        recording.save(tx)?;
    }
    Ok(if has_some { State::Confirmed } else { owned_by_another().into() })
}

/// A receipt does not say which purchases are consumables, but a signed copy that came earlier does.
fn legacy_purchase_id(tx: &mut Tx, transaction: &Transaction) -> Result<String, Fault> {
    let as_consumable = purchase_id(&transaction.bundle_id, transaction.environment, &transaction.id);
    let known = transaction.kind == ProductKind::Unknown && tx.get::<Purchase>(&as_consumable)?.is_some();
    Ok(if known { as_consumable } else { purchase_id_of(transaction) })
}
