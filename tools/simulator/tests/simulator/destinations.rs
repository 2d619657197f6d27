//! What an operator may register, and the calls that go to it. The rig answers none.

use std::collections::BTreeMap;

use futures::future::join_all;
use http::Method;
use once::{
    DAY_MS,
    destination::{Address, Destination, Message},
};
use serde_json::json;

use crate::rig::{Rig, rig};

const URL: &str = "https://away.invalid/hook";

fn address(url: &str) -> Address {
    Address { url: url.into(), headers: None, timeout_ms: None, max_in_flight: None, paused: None }
}

async fn register(rig: &Rig, address: Address) -> Destination {
    let checked = address.check().unwrap();
    rig.read(|tx| Ok(checked.succeeding(None, tx))).await
}

#[test]
fn a_url_is_whole_plain_and_not_one_of_our_own_components() {
    let of_length = |bytes: usize| format!("{URL}{}", "x".repeat(bytes - URL.len()));
    for url in [URL, "http://away.invalid:8080", &of_length(2_000)] {
        assert_eq!(address(url).check().unwrap().url(), url);
    }
    let partial = ["/hook", "ftp://away.invalid", "http://:80", "http://away.invalid:99999"];
    let odd = ["http://a:b@away.invalid", "http://away.invalid/#top", "http://away.invalid/é"];
    let ours = ["http://drainer.Spin.internal", "http://self"];
    for url in [&partial[..], &odd, &ours, &[&of_length(2_001), &of_length(2_002)]].concat() {
        assert!(address(url).check().is_err(), "{url}");
    }
}

#[test]
fn headers_are_sound_not_ours_and_at_most_8_kib() {
    let is_taken = |name: &str, value: &str| {
        Address { headers: Some(BTreeMap::from([(name.into(), value.into())])), ..address(URL) }.check().is_ok()
    };
    assert_eq!([8_187, 8_188, 8_189].map(|bytes| is_taken("x-key", &"v".repeat(bytes))), [true, false, false]);
    assert!(!is_taken("Webhook-Id", "1") && !is_taken("two words", "1") && !is_taken("x-key", "a\nb"));
}

#[test]
fn a_time_out_and_a_limit_are_in_range_and_the_lease_outlasts_the_time_out() {
    let terms = |timeout_ms, max_in_flight| {
        let terms = Address { timeout_ms, max_in_flight, ..address(URL) }.check().ok()?.terms();
        Some((terms.lease_ms, terms.max_in_flight))
    };
    assert_eq!([terms(None, None), terms(Some(60_000), Some(1_000))], [Some((18_000, 100)), Some((68_000, 1_000))]);
    assert_eq!([terms(Some(0), None), terms(Some(60_001), None), terms(None, Some(1_001))], [None; 3]);
}

#[test]
fn registering_again_keeps_the_secret_and_the_old_one_counts_for_a_day_after_a_rotation() {
    rig(async |rig| {
        let mut first = register(rig, address(URL)).await;
        let old = first.secret().secret;
        let (again, rotated_at) = rig
            .read(|tx| {
                first.rotate(tx);
                Ok((address(URL).check().unwrap().succeeding(Some(&first), tx), tx.now()))
            })
            .await;
        let new = first.secret().secret;
        let known = |ms| [&*new, &old, "other"].map(|secret| again.has_secret(secret, rotated_at.plus_ms(ms)));
        assert_eq!(known(DAY_MS - 1), [true, true, false]);
        assert_eq!([known(DAY_MS), known(DAY_MS + 1)], [[true, false, false]; 2]);
    });
}

#[test]
fn a_call_bears_the_time_in_seconds_and_ends_at_its_destinations_time_out() {
    rig(async |rig| {
        let destination = register(rig, Address { timeout_ms: Some(300), ..address(&format!("{URL}/")) }).await;
        let message = Message { method: Method::POST, target: "/x", id: "1", headers: &[], body: "{}", reply_bytes: 0 };
        assert!(destination.send(&rig.node, message).await.is_err());
        let sent = rig.host.sent.take().remove(0);
        assert_eq!((sent.uri().path(), rig.elapsed_ms()), ("/hook/x", 300));
        assert_eq!(sent.headers()["webhook-timestamp"], "1893456000");
    });
}

#[test]
fn webhooks_that_are_registered_in_one_commit_count_against_the_limit() {
    rig(async |rig| {
        let register = async |name| rig.ask(&format!("PUT /v1/admin/webhooks/w{name}"), json!({"url": URL})).await;
        let replies = join_all((0..103).map(register)).await;
        assert_eq!(replies.iter().filter(|reply| reply["code"] == "too_many_webhooks").count(), 3);
    });
}
