//! The server API's requests, and its replies as Apple's models give them.

use appstore::{
    Environment::{Production, Sandbox},
    api::{Answer, Failure, Query},
};
use proptest::prelude::*;
use serde_json::json;

use crate::apple_data::Data;

const NOW_MS: i64 = 1_700_000_000_000;

fn queries(text: &str) -> [Query; 6] {
    [
        Query::History { transaction_id: text.into(), revision: Some(text.into()) },
        Query::Statuses { transaction_id: text.into() },
        Query::Notifications { start_ms: 1, end_ms: 2, page_token: Some(text.into()) },
        Query::Order { order_id: text.into() },
        Query::SendTest,
        Query::TestStatus { token: text.into() },
    ]
}

#[test]
fn requests_are_encoded_and_know_their_limits() {
    let line =
        |it: Query| format!("{} {} {}/{}", it.method(), it.path(), it.per_second(Production), it.per_second(Sandbox));
    let expected = [
        "GET /inApps/v2/history/%2F%26%C3%A9?sort=ASCENDING&revision=%2F%26%C3%A9 50/5",
        "GET /inApps/v1/subscriptions/%2F%26%C3%A9 50/5",
        "POST /inApps/v1/notifications/history?paginationToken=%2F%26%C3%A9 50/5",
        "GET /inApps/v1/lookup/%2F%26%C3%A9 10/1",
        "POST /inApps/v1/notifications/test 1/1",
        "GET /inApps/v1/notifications/test/%2F%26%C3%A9 1/1",
    ];
    assert_eq!(queries("/&é").map(line), expected);
}

#[test]
fn apples_answers_are_read() {
    let Some(data) = Data::find() else { return };
    let read = |query: &Query, name| query.read(200, None, data.model(name).to_string().as_bytes(), NOW_MS);
    let [history, statuses, notifications, order, send_test, test_status] = &queries("1");

    let page = Answer {
        transactions: vec!["signed_transaction_value".into(), "signed_transaction_value2".into()],
        cursor: Some("revision_output".into()),
        has_more: true,
        ..Answer::default()
    };
    assert_eq!(read(history, "transactionHistoryResponse"), Ok(page.clone()));
    assert_eq!(read(history, "transactionHistoryResponseWithMalformedEnvironment"), Ok(page.clone()));
    // Apple's library refuses this one, over a field that is of no use here.
    assert_eq!(read(history, "transactionHistoryResponseWithMalformedAppAppleId"), Ok(page));

    let answer = read(statuses, "getAllSubscriptionStatusesResponse").unwrap();
    assert_eq!(answer.transactions, ["signed_transaction_one", "signed_transaction_two", "signed_transaction_three"]);
    assert_eq!(answer.renewals, ["signed_renewal_one", "signed_renewal_two", "signed_renewal_three"]);
    let answer = read(notifications, "getNotificationHistoryResponse").unwrap();
    assert_eq!(answer.notifications, ["signed_payload_one", "signed_payload_two"]);
    assert_eq!((answer.has_more, answer.cursor.as_deref()), (true, Some("57715481-805a-4283-8499-1c19b5d6b20a")));
    // The model lists transactions, but its status says that the order id is invalid.
    assert_eq!(read(order, "lookupOrderIdResponse"), Err(Failure::NotFound));
    let answer = read(send_test, "requestTestNotificationResponse").unwrap();
    assert_eq!(answer.cursor.unwrap(), "ce3af791-365e-4c60-841b-1674b43c1609");
    assert_eq!(
        read(test_status, "getTestNotificationStatusResponse").unwrap().send_results,
        ["NO_RESPONSE", "SUCCESS"]
    );
}

#[test]
fn apples_errors_are_sorted() {
    let Some(data) = Data::find() else { return };
    let read =
        |status, name| Query::SendTest.read(status, None, data.model(name).to_string().as_bytes(), 0).unwrap_err();
    assert!(matches!(read(500, "apiException"), Failure::Retry(why) if why.contains("5000000")));
    assert!(matches!(read(400, "apiUnknownError"), Failure::Refused(why) if why.contains("9990000")));
    assert_eq!(read(429, "apiTooManyRequestsException"), Failure::RateLimited { until_ms: 1000 });
    assert_eq!(read(404, "transactionIdNotFoundError"), Failure::NotFound);
    assert_eq!(read(404, "appTransactionDoesNotExistError"), Failure::NotFound);
    assert_eq!(read(400, "invalidTransactionIdError"), Failure::NotFound);
}

#[test]
fn the_code_decides_and_not_the_status() {
    let read = |status, code: u32| {
        Query::SendTest.read(status, None, json!({ "errorCode": code }).to_string().as_bytes(), 0).unwrap_err()
    };
    for code in [4040002, 4040004, 4040006] {
        assert!(matches!(read(404, code), Failure::Retry(_)));
    }
    for code in [4000005, 4000014, 4000017] {
        assert_eq!(read(400, code), Failure::StaleCursor);
    }
    // A wrong URL must not look like a customer whom Apple does not know.
    assert!(matches!(Query::SendTest.read(404, None, b"<html>", 0), Err(Failure::Refused(_))));
}

#[test]
fn a_wait_is_absolute_and_bounded() {
    for (header, wait_ms) in [("1700000005000", 5000), ("30", 1000), ("soon", 1000), ("9900000000000", 3_600_000)] {
        let until_ms = NOW_MS + wait_ms;
        assert_eq!(Query::SendTest.read(429, Some(header), b"", NOW_MS), Err(Failure::RateLimited { until_ms }));
    }
}

#[test]
fn nonsense_is_never_an_empty_answer() {
    for query in queries("1") {
        for body in ["", "{}", "null", r#"{"hasMore":fal"#, r#"{"hasMore":true}"#, r#"{"hasMore":true,"revision":""}"#]
        {
            assert!(
                matches!(query.read(200, None, body.as_bytes(), 0), Err(Failure::Unreadable(_))),
                "{query:?} {body}"
            );
        }
    }
}

proptest! {
    #[test]
    fn no_input_panics(text: String, status in prop_oneof![Just(200), Just(429), any::<u16>()], now_ms: i64) {
        prop_assert!(appstore::api::Credentials::new("issuer", "key", &text).is_err());
        for query in queries(&text) {
            prop_assert!(query.path().is_ascii());
            let _ = query.read(status, Some(&text), text.as_bytes(), now_ms);
        }
    }
}
