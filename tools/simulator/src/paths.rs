//! The rare paths of the core, the ledger and purchases, as a run's history shows them.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    history::{History, Step},
    message::{Reply, items, text},
    world::World,
};

/// A heading, and the words that must each be seen under it.
pub type Signs = (&'static str, &'static str);

/// What any run may reach.
const CORE: Signs = ("core: logs", "lease_lost task_failed drain_failed");

pub const LEDGER: &[Signs] = &[
    (
        "ledger: refuses as",
        "account_exists account_frozen already_committed already_rolled_back asset_mismatch exceeds_hold \
         exceeds_original hold_expired idempotency_key_missing idempotency_key_reused insufficient_funds not_committed \
         overflow reserved_account unknown_account version_mismatch",
    ),
    ("ledger: tells", "account.frozen account.unfrozen transfer.rolled_back"),
    ("purchases: refuses as", "invalid_signature owned_by_another_customer token_in_use wrong_app"),
    ("purchases: tells", "purchase.renewal_turned_on"),
];

pub const PURCHASES: Signs = (
    "purchases: tells",
    "purchase.renewed purchase.renewal_turned_off purchase.expired purchase.refunded purchase.refund_reversed \
     purchase.transferred",
);

pub const LIVES: &[Signs] = &[
    (
        "purchases: tells",
        "purchase.offer_redeemed purchase.product_changed purchase.billing_issue purchase.grace_started \
         customer.merged customer.erased customer.override_ended",
    ),
    ("reconciliation: tells", "reconciliation.failed import.done"),
    (
        "reconciliation: finds",
        "missing_purchase missing_period missing_refund reversed_refund stale_renewal unreadable_page \
         unreadable_payload unanswered",
    ),
];

/// To be called when the run has ended.
pub fn note<'a>(world: &World, signs: impl IntoIterator<Item = &'a Signs>) {
    let history = world.history.borrow();
    let seen = words(&history);
    for (heading, words) in signs.into_iter().chain([&CORE]) {
        words.split(' ').for_each(|word| world.reach(&format!("{heading} {word}"), seen.contains(word)));
    }
    note_retries(world, &history);
    world.reach("ledger: a hold expires", history.feed.iter().any(|event| event["data"]["expired"] == true));
}

/// Every refusal's code, event's type, kind of difference and event in the log.
fn words(history: &History) -> BTreeSet<&str> {
    let bodies = history.deliveries.iter().filter_map(|delivery| Some(&delivery.reply.as_ref()?.body));
    let answers = bodies.flat_map(|body| items(&body["results"]).iter().map(|item| &item["body"]).chain([body]));
    let said = answers.flat_map(|it| items(&it["differences"]).iter().map(|found| &found["kind"]).chain([&it["code"]]));
    let logged = history.moments.iter().filter_map(|moment| match &moment.step {
        Step::Note(note) => note.split_once(r#""event":""#)?.1.split('"').next(),
        _ => None,
    });
    said.chain(history.feed.iter().map(|event| &event["type"])).map(text).chain(logged).collect()
}

fn note_retries(world: &World, history: &History) {
    let mut replies = BTreeMap::<_, Vec<_>>::new();
    for delivery in &history.deliveries {
        delivery.request.key.iter().for_each(|key| replies.entry(key).or_default().push(delivery.reply.as_deref()));
    }
    // No copy was answered afresh, so the one that took effect did not learn so.
    let unheard = || {
        let is_unheard = |copies: &&Vec<Option<&Reply>>| {
            let mut definite = copies.iter().flatten().filter(|reply| reply.is_definite()).peekable();
            definite.peek().is_some() && definite.all(|reply| reply.replayed)
        };
        replies.values().filter(is_unheard)
    };
    let got_no_503 = |copies: &Vec<Option<&Reply>>| copies.iter().flatten().all(|reply| reply.is_definite());
    world.reach("core: a crash between a commit and its reply", unheard().any(got_no_503));
    world.reach("core: a commit lands and its reply is a 503", unheard().any(|it| it.iter().all(Option::is_some)));
}
