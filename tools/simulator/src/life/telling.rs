//! What the events must have said. Which ones come depends on what was heard when, but the last word does not.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    payment::Offer,
    plan::{Life, Moment},
    verdict::{Ending, Verdict, expect},
};
use crate::message::text;

pub fn check(ending: &Ending, feed: &[Value], at: Moment) -> Verdict {
    nothing_is_doubled(&ending.lives, feed)?;
    for life in &ending.lives {
        payments_are_told(life, feed)?;
        standing_is_told(life, feed, at)?;
    }
    let kinds = feed.iter().map(|event| text(&event["type"]));
    let told = kinds.filter(|kind| kind.starts_with("customer.") || *kind == "purchase.transferred");
    let sorted = |mut kinds: Vec<&str>| {
        kinds.sort_unstable();
        json!(kinds)
    };
    expect("the events about customers", sorted(told.collect()), sorted(ending.events.clone()))
}

fn told(feed: &[Value], id: usize) -> Vec<&str> {
    let about = feed.iter().filter(|event| text(&event["data"]["transaction_id"]).parse() == Ok(id));
    about.map(|event| text(&event["type"]).trim_start_matches("purchase.")).collect()
}

/// Only access that has come back can expire again: through a late grace period, or a newer signature in Sandbox. A flow
/// can be stuck on one call and later on another.
fn nothing_is_doubled(lives: &[Life], feed: &[Value]) -> Verdict {
    let may_come_back = lives.iter().filter(|life| life.billing_ever_fails() || life.environment == "Sandbox");
    let may_come_back: Vec<_> = may_come_back.map(|life| json!(life.changes[0].payment.id.to_string())).collect();
    let mut seen = BTreeSet::new();
    let mut is_new = |event: &Value| {
        let data = &event["data"];
        seen.insert(json!([event["type"], data["id"], data["transaction_id"], data["entitlement"]]).to_string())
            || text(&event["type"]).ends_with(".stuck")
            || (event["type"] == "purchase.expired" && may_come_back.contains(&data["original_transaction_id"]))
    };
    feed.iter().find(|event| !is_new(event)).map_or(Ok(()), |event| Err(format!("this event came twice: {event}")))
}

fn payments_are_told(life: &Life, feed: &[Value]) -> Verdict {
    for payment in life.payments() {
        let (id, told) = (payment.id, told(feed, payment.id));
        let last_word = told.iter().rev().find_map(|kind| match *kind {
            "granted" | "renewed" | "refund_reversed" => Some("paid"),
            "refunded" => Some("refunded"),
            _ => None,
        });
        let expected = (!payment.is_old()).then_some(if payment.refunded_share > 0 { "refunded" } else { "paid" });
        expect(&format!("the last word on transaction {id}"), json!(last_word), json!(expected))?;
        let is_redeemed = matches!(payment.offer, Some(Offer::Code | Offer::Promotional));
        expect(
            &format!("whether {id} was told as an offer"),
            json!(told.contains(&"offer_redeemed")),
            json!(is_redeemed),
        )?;
        if told.contains(&"billing_issue") && !life.billing_ever_fails() {
            return Err(format!("a billing issue was told of {id}, which had none"));
        }
    }
    Ok(())
}

fn standing_is_told(life: &Life, feed: &[Value], at: Moment) -> Verdict {
    let Some((period, state)) = life.latest_period().zip(life.state(at)) else { return Ok(()) };
    let told = told(feed, period.id);
    let expected = match state {
        "revoked" => return Ok(()),
        "active" => None,
        "grace_period" => Some("grace_started"),
        _ => Some("expired"),
    };
    let last_word = told.iter().rfind(|kind| matches!(**kind, "grace_started" | "expired"));
    expect(&format!("the last word on the access that {} gives", period.id), json!(last_word), json!(expected))?;
    if matches!(state, "grace_period" | "billing_retry") && !told.contains(&"billing_issue") {
        return Err(format!("the billing issue of {} was not told", period.id));
    }
    Ok(())
}
