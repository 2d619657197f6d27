//! The app submits a proof of purchase.

use appstore::Transaction;
use once::{
    Command, Id, Json, Problem, Stop, Tx,
    web::{Access, Call, Reply, Route},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    customer::{self, Customer, CustomerId},
    history::Source,
    legacy::VerifyReceipt,
    purchase::purchase_id_of,
    receipt::{Receipt, ReceiptView, State, digest, owned_by_another},
    record::{self, Recording},
    settings::{Apple, Rules},
    verify, view as shown,
};

/// A legacy receipt grows with every renewal.
const BODY_BYTES: usize = 4 << 20;
const WAIT: &str = "`wait=N` holds the reply for up to N seconds, until the receipt is no longer pending.";

pub const ROUTES: &[Route] = &[
    Route::post(
        "/v1/receipts",
        Access::Device,
        |call| Box::pin(submit(call)),
        |doc| {
            doc.summary("submit_receipt", "Submit a proof of purchase").body::<Submission>().prefer(WAIT);
            doc.reply::<ReceiptView>(200, "It is final")
                .reply::<ReceiptView>(202, "It is stored, and Apple will be asked");
            doc.refusals(409, &["owned_by_another_customer"]);
            doc.refusals(422, &["invalid_signature", "wrong_app", "incomplete_transaction"]);
        },
    )
    .body_limit(BODY_BYTES),
    Route::get(
        "/v1/receipts/{id}",
        Access::Device,
        |call| Box::pin(get(call)),
        |doc| {
            doc.summary("get_receipt", "Read a receipt").prefer(WAIT);
            doc.reply::<ReceiptView>(200, "The receipt").refusals(404, &["not_found"]);
        },
    ),
];

/// It has either `signed_transaction` or `receipt`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Submission {
    customer_id: Id,
    /// StoreKit 2's `jwsRepresentation`.
    signed_transaction: Option<String>,
    /// A legacy app receipt, in base64.
    receipt: Option<String>,
}

async fn submit(call: Call) -> Result<Reply, Stop> {
    let Submission { customer_id, signed_transaction, receipt } = call.json()?;
    call.node.configured::<Apple>()?;
    match (signed_transaction, receipt) {
        (Some(jws), None) => submit_signed(call, customer_id, &jws).await,
        (None, Some(receipt)) => submit_legacy(call, customer_id, &receipt).await,
        _ => Err(Problem::malformed("Send either `signed_transaction` or `receipt`, and not both.").into()),
    }
}

async fn submit_signed(call: Call, customer_id: Id, jws: &str) -> Result<Reply, Stop> {
    let signed = verify::transaction(&call.node, jws).await?;
    let transaction = signed.fields.map_err(|cause| {
        Problem::new(422, "incomplete_transaction", format!("The signature is good, but it is no purchase: {cause}"))
    })?;
    // Apple signs one transaction again and again, so the bytes cannot be what makes it the same.
    let id = digest(&[&customer_id, &purchase_id_of(&transaction), &transaction.id]);
    let rules = *call.node.configured()?;
    call.commit(GrantSigned { id, customer_id, by_device: call.by_device(), transaction, payload: signed.json, rules })
        .await
}

struct GrantSigned {
    id: String,
    customer_id: Id,
    by_device: bool,
    transaction: Transaction,
    payload: String,
    rules: Rules,
}

impl Command for GrantSigned {
    type Output = Reply;

    fn token(&self) -> Option<String> {
        Some(format!("receipt:{}", self.id))
    }

    fn prefetch(&self, tx: &mut Tx) {
        shown::prefetch(tx, &self.customer_id);
        tx.want::<Receipt>(&self.id);
        record::prefetch(tx, &self.transaction);
    }

    fn decide(&self, tx: &mut Tx) -> Result<Reply, Stop> {
        let customer = customer::submitter(tx, &self.customer_id, self.by_device)?;
        let mut recording = Recording::open(tx, purchase_id_of(&self.transaction), &self.rules)?;
        recording.add(tx, &self.transaction, Source::Signed)?;
        let is_theirs = recording.claim(tx, &[&self.transaction], customer, self.rules.restore_takes())?;
        recording.save(tx)?;
        if !is_theirs {
            // As a reply and not a refusal, it keeps what Apple signed, which may be news to the owner.
            return Ok(owned_by_another().into());
        }
        if tx.get::<Receipt>(&self.id)?.is_none() {
            let (id, state, proof) = (self.id.clone(), Json(State::Confirmed), Some(self.payload.clone()));
            tx.put(Receipt { id, customer, state, proof, pending_digest: None, created_at: tx.now() });
        }
        Ok(Reply::json(200, &view(tx, &self.id)?))
    }
}

async fn submit_legacy(call: Call, customer_id: Id, receipt: &str) -> Result<Reply, Stop> {
    // Base64 is often wrapped in lines, which Apple refuses.
    let proof: String = receipt.split_ascii_whitespace().collect();
    if proof.is_empty() || proof.contains('\0') {
        return Err(
            Problem::malformed("`receipt` is empty or has a NUL. Send the app's receipt file in base64.").into()
        );
    }
    let digest = digest(&[&customer_id, &proof]);
    let reply = call.commit(StoreLegacy { customer_id, by_device: call.by_device(), proof, digest }).await?;
    let Some(id) = call.resource_to_follow(&reply)? else { return Ok(reply) };
    let receipt = call.wait_for(|tx| view_for(&call, tx, &id), is_final).await?;
    Ok(reply.updated(if is_final(&receipt) { 200 } else { 202 }, &receipt))
}

struct StoreLegacy {
    customer_id: Id,
    by_device: bool,
    proof: String,
    digest: String,
}

impl Command for StoreLegacy {
    type Output = Reply;

    fn token(&self) -> Option<String> {
        Some(format!("receipt:{}", self.digest))
    }

    fn prefetch(&self, tx: &mut Tx) {
        tx.want::<CustomerId>(&self.customer_id);
        tx.want_found::<Receipt>(&self.digest);
    }

    fn decide(&self, tx: &mut Tx) -> Result<Reply, Stop> {
        let customer = customer::submitter(tx, &self.customer_id, self.by_device)?;
        // A receipt that is final is asked about afresh, since Apple may know of renewals since.
        let id = match tx.find::<Receipt>(&self.digest)?.pop() {
            Some(pending) => pending.id,
            None => {
                let id = tx.random_uuid().to_string();
                tx.put(Receipt {
                    id: id.clone(),
                    customer,
                    state: Json(State::Pending),
                    proof: Some(self.proof.clone()),
                    pending_digest: Some(self.digest.clone()),
                    created_at: tx.now(),
                });
                id
            }
        };
        tx.schedule(&VerifyReceipt { receipt_id: id.clone() }, tx.now())?;
        Ok(Reply::json(202, &view(tx, &id)?))
    }
}

async fn get(call: Call) -> Result<Reply, Stop> {
    let id = call.parsed::<Id>("id")?;
    Ok(Reply::json(200, &call.wait_for(|tx| view_for(&call, tx, &id), is_final).await?))
}

fn view_for(call: &Call, tx: &mut Tx, id: &String) -> Result<ReceiptView, Stop> {
    if let Some(receipt) = tx.get::<Receipt>(id)?.filter(|_| call.by_device())
        && !tx.require::<Customer>(&receipt.customer)?.anonymous
    {
        return Err(customer::not_anonymous().into());
    }
    view(tx, id)
}

fn view(tx: &mut Tx, id: &String) -> Result<ReceiptView, Stop> {
    Ok(tx.get::<Receipt>(id)?.ok_or_else(|| Problem::not_found("No receipt has this id."))?.view(tx)?)
}

fn is_final(receipt: &ReceiptView) -> bool {
    receipt.state != State::Pending
}
